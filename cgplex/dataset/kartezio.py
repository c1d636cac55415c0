"""Kartezio's layout: a dataset.csv that lists each image, its label file and its set."""

from pathlib import Path

from cgplex.dataset.names import is_any_image, list_folder, masks_among, stem
from cgplex.dataset.pairs import Pair, Pairing
from cgplex.dataset.words import SPLITS, folder_role
from cgplex.errors import CgplexError, did_you_mean
from cgplex.messages import counted, some
from cgplex.tables import read_table

_COLUMNS = ("input", "label", "set")


def pair_table(path: Path) -> Pairing | None:
    """The pairs that a table lists. A blank label says that an image holds no objects."""
    folder = path.parent
    try:
        table = read_table(path, required=_COLUMNS)
    except CgplexError:
        # Without META.json, a table of other columns beside the usual folders is clutter.
        beside = [other.name.casefold() for other in folder.iterdir()]
        if "meta.json" in beside or not any(map(folder_role, beside)):
            raise
        return None
    columns = [table.column(name) for name in _COLUMNS]
    pairs, problems = [], []
    for line, row in zip(table.lines, table.rows, strict=True):
        try:
            pairs.append(_pair(folder, *(row[column] for column in columns)))
        except CgplexError as error:
            problems.append(f"{path}, line {line}: {error}")
    if not table.rows:
        problems.append(f"{path}: lists no images. Add a row for each.")
    notes = [f"The files are paired as {path.name} lists them."]
    listed = {file for pair in pairs for file in (pair.image, pair.annotation)}
    files = [file for file in list_folder(folder)[0] if is_any_image(file.path)]
    listed |= {mask.path for mask in masks_among(files)}
    if unlisted := [file.path.name for file in files if file.path not in listed]:
        notes.append(f"Left out {counted(len(unlisted), 'unlisted image')}: {some(unlisted)}.")
    return Pairing(tuple(pairs), tuple(problems), tuple(notes))


def _pair(folder: Path, image: str, label: str, split: str) -> Pair:
    if split.casefold() not in SPLITS:
        hint = did_you_mean(split.casefold(), SPLITS)
        raise CgplexError(f"the set is '{split}', not training, validation or testing.{hint}")
    if not image:
        raise CgplexError("the input is blank. Name an image, or remove the row.")
    path = _existing(folder, image)
    return Pair(
        stem(path), SPLITS[split.casefold()], path, _existing(folder, label) if label else ()
    )


def _existing(folder: Path, cell: str) -> Path:
    path = folder / cell.replace("\\", "/")
    try:
        if path.is_file():
            return path
        beside = [other.name for other in path.parent.iterdir()]
    except OSError:
        beside = []
    # A table made on Windows or macOS may differ from the files in letter case or accents.
    same = [name for name in beside if _folded(Path(name)) == _folded(path)]
    if len(same) == 1 and path.with_name(same[0]).is_file():
        return path.with_name(same[0])
    raise CgplexError(f"there is no file '{cell}'.{did_you_mean(path.name, beside)}")


def _folded(path: Path) -> str:
    return (stem(path) + path.suffix).casefold()
