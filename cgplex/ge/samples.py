"""Boolean inputs with a class for each row, and making them from a user's table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.ge.expressions import ARITIES
from cgplex.tables import Table, fold, read_table

MAX_CATEGORIES = 100
_TRUTHS = dict.fromkeys(["1", "true", "yes", "y", "t"], 1)
_TRUTHS |= dict.fromkeys(["0", "false", "no", "n", "f"], 0)
_DECIMAL = re.compile(r"[-+]?[0-9]*[.,][0-9]+(?:e[-+]?[0-9]{1,2})?")
_SIGNS = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt", r"\+": "plus", r"(?<![^\W_])-": "minus"}


@dataclass(frozen=True, eq=False)
class Samples:
    """`inputs` is Boolean, (rows, inputs). `target` holds class numbers, named by `classes`."""

    inputs: np.ndarray = field(repr=False)
    target: np.ndarray = field(repr=False)
    names: tuple[str, ...] = ()
    classes: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        inputs, target = np.asarray(self.inputs), np.asarray(self.target)
        if inputs.ndim != 2 or inputs.size == 0 or target.shape != inputs.shape[:1]:
            raise CgplexError(
                "Inputs and target must have shapes (rows, inputs) and (rows,), "
                f"not {inputs.shape} and {target.shape}."
            )
        if inputs.dtype != bool and not np.isin(inputs, (0, 1)).all():
            raise CgplexError("Inputs must be 0 or 1. Give each category a column of its own.")
        if target.dtype.kind not in "biu" or target.min() < 0:
            raise CgplexError("The target must hold whole numbers from 0 up. Number the classes.")
        names = tuple(self.names) or tuple(f"x[{i}]" for i in range(inputs.shape[1]))
        if len(names) != inputs.shape[1]:
            raise CgplexError(f"There are {len(names)} names for {inputs.shape[1]} inputs.")
        object.__setattr__(self, "inputs", inputs.astype(bool))
        object.__setattr__(self, "target", target.astype(np.int64))
        object.__setattr__(self, "names", names)


def read_samples(path: PathLike, target: str, ignore: Sequence[str] = ()) -> Samples:
    """A yes/no column gives one input, and any other gives one for each of its values."""
    table = read_table(path, [target, *ignore])
    goal = table.column(target)
    skipped = {goal, *map(table.column, ignore)}
    # A first column without a name is the row number that pandas and R write.
    columns = [i for i, name in enumerate(table.header) if i not in skipped and (name or i)]
    if not table.rows or not columns:
        raise CgplexError(f"{path}: needs rows below its header, and a column beside '{target}'.")
    inputs = [pair for column in columns for pair in _inputs(table, column)]
    numbers, labels = _target(table, goal)
    names = _identifiers([name for name, _ in inputs], labels)
    classes = {name: number for number, name in enumerate(names[len(inputs) :])}
    flags = np.column_stack([flags for _, flags in inputs])
    return Samples(flags, numbers, tuple(names[: len(inputs)]), classes)


def _inputs(table: Table, column: int) -> list[tuple[str, np.ndarray]]:
    name = table.header[column] or f"column{column + 1}"
    way_out = f"Group its values into categories, or leave it out with `ignore='{name}'`."
    values, codes = _categories(table, column, way_out)
    if _is_yes_no(values):
        return [(name, np.array([_TRUTHS[value] for value in values], bool)[codes])]
    if len(values) == len(codes) > 10:
        raise CgplexError(f"{table.path}: column '{name}' differs in every row. {way_out}")
    return [(f"{name}_{value}", codes == code) for code, value in enumerate(values)]


def _target(table: Table, column: int) -> tuple[np.ndarray, list[str]]:
    """Each row's class number, and the classes' labels if they are not numbers already."""
    values, codes = _categories(table, column, "Group its values into classes.")
    if len(values) < 2:
        name = table.header[column]
        raise CgplexError(f"{table.path}: '{name}' is always {values[0]}. Choose another `target`.")
    if _is_yes_no(values):
        return np.array([_TRUTHS[value] for value in values])[codes], []
    if all(re.fullmatch("[0-9]{1,9}", value) for value in values):
        return np.array([int(value) for value in values])[codes], []
    return codes, values


def _is_yes_no(values: list[str]) -> bool:
    """Letters count only if both answers occur, since "n" and "f" may be other things' initials."""
    is_clear = len({_TRUTHS.get(value) for value in values}) == 2 or values in (["0"], ["1"])
    return is_clear and _TRUTHS.keys() >= set(values)


def _categories(table: Table, column: int, way_out: str) -> tuple[list[str], np.ndarray]:
    """A column's distinct values in order, and each row's among them."""
    name, cells = table.header[column], list(map(itemgetter(column), table.rows))
    if "" in cells:
        raise CgplexError(
            f"{table.path}, line {table.lines[cells.index('')]}: '{name}' is empty. "
            "Fill it in, with a word such as 'unknown' if need be, or remove the row."
        )
    plain = {cell: _plain(cell) for cell in dict.fromkeys(cells)}
    for cell, value in plain.items():
        if _DECIMAL.fullmatch(value):
            place = f"{table.path}, line {table.lines[cells.index(cell)]}"
            raise CgplexError(f"{place}: '{name}' holds a measurement, {cell}. {way_out}")
    if not _is_yes_no(sorted(set(plain.values()))):
        plain = _cases_apart(plain)
    values = sorted(
        set(plain.values()), key=lambda v: (len(v) if v.isdigit() else np.inf, fold(v), v)
    )
    if len(values) > MAX_CATEGORIES:
        raise CgplexError(
            f"{table.path}: column '{name}' has {len(values)} different values, "
            f"and the limit is {MAX_CATEGORIES}. {way_out}"
        )
    code = {cell: values.index(value) for cell, value in plain.items()}
    return values, np.fromiter(map(code.__getitem__, cells), np.int64)


def _cases_apart(plain: dict[str, str]) -> dict[str, str]:
    """Give back their letter case to values that differ in nothing else, as AA and Aa do."""
    cased = {
        cell: " ".join(unicodedata.normalize("NFKC", cell).split())
        for cell, value in plain.items()
        if not re.fullmatch("-?[0-9]+", value)
    }
    spellings = Counter(map(fold, set(cased.values())))
    return plain | {cell: text for cell, text in cased.items() if spellings[fold(text)] > 1}


def _plain(cell: str) -> str:
    """A cell's folded text, with 1.0 and 1.0e+00 as 1. "1,000" could be either, so it stays."""
    text = fold(cell)
    if _DECIMAL.fullmatch(text) and not text.endswith(",000"):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


def _identifiers(*groups: Iterable[str]) -> list[str]:
    """Names that a grammar can hold: one word each, all different, none a number or an operator."""
    names, taken = [], {*ARITIES, "true", "false"}
    for labels in groups:
        stems = list(map(_stem, labels))
        spellings = Counter(map(fold, set(stems)))
        for stem in stems:
            # Grammars ignore case, so none of AA, Aa and aa may keep the name that all three fit.
            name, copy = stem if spellings[fold(stem)] == 1 else f"{stem}_1", 1
            while fold(name) in taken:
                copy += 1
                name = f"{stem}_{copy}"
            taken.add(fold(name))
            names.append(name)
    return names


def _stem(label: str) -> str:
    stem = unicodedata.normalize("NFKC", label)
    for sign, word in _SIGNS.items():
        stem = re.sub(sign, f"_{word}_", stem)
    stem = re.sub(r"[\W_]+", "_", stem).strip("_")
    return stem if stem and not stem.isdigit() else f"_{stem}"
