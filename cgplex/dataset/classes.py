"""The classes of a multiclass task."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cgplex.dataset.legend import Legend
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.rle import COLOUR, Histogram, spell_value
from cgplex.errors import CgplexError
from cgplex.labels import IGNORE, Class

MAX_CLASSES = 255


def value_names(folder: Path | None, options: ReadOptions) -> dict[int, str]:
    """Names for mask values: line n of class_names.txt names n, and `class_name` overrides."""
    names: dict[int, str] = {}
    if folder and (folder / "class_names.txt").is_file():
        from cgplex.tables import read_text

        lines = map(str.strip, read_text(folder / "class_names.txt").strip().splitlines())
        names = {value: name for value, name in enumerate(lines) if name}
        # Only a list that starts with the background surely counts from 0.
        names = names if "background" in names.get(0, "").casefold() else {}
    for entry in options.class_name:
        value, name = entry.split("=", 1)
        names[int(value)] = name
    return names


def find_classes(histograms: Sequence[Histogram], legend: Legend) -> tuple[Class, ...]:
    """Numbers keep their values. Colours and outlines' names are numbered from 1."""
    names = sorted({name for histogram in histograms for name in histogram.names or () if name})
    values = sorted(set().union(*(legend.real_values(s) for s in histograms if s.names is None)))
    if len(names) + len(values) > MAX_CLASSES:
        raise CgplexError(
            f"The annotations hold {len(names) + len(values):,} different labels; at most "
            f"{MAX_CLASSES} can be classes. If they are objects, pass `task='instance'`."
        )
    if names and values:
        raise CgplexError(
            "Some annotations name their classes and others number them. "
            "Give one kind, or pass `task='semantic'` or `task='instance'`."
        )
    if values and max(values) < COLOUR:
        return tuple(Class(value, legend.names.get(value, str(value))) for value in values)
    names = names or [spell_value(value, as_colour=True) for value in values]
    return tuple(Class(number, name) for number, name in enumerate(names, 1))


def class_numbers(histogram: Histogram, legend: Legend, classes: Sequence[Class]) -> np.ndarray:
    """Each value's position in `classes`, from 1; IGNORE where it is none of them."""
    by_name = {entry.name: number for number, entry in enumerate(classes, 1)}
    if histogram.names is not None:
        # A class that was learnt from a mask without a legend is named by its value.
        numbers = histogram.names if histogram.is_outlines else map(str, histogram.values)
        pairs = zip(histogram.names, numbers, strict=True)
        return np.array([by_name.get(name, by_name.get(number, IGNORE)) for name, number in pairs])
    by_value = {entry.value: number for number, entry in enumerate(classes, 1)}
    colours = {name: number for name, number in by_name.items() if name.startswith("#")}
    return np.array(
        [
            colours.get(spell_value(value, as_colour=True), by_value.get(value, IGNORE))
            for value in legend.values(histogram).tolist()
        ]
    )
