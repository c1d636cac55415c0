"""One plane of an annotation, run-length encoded, with its values still as the user wrote them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cgplex.labels import IGNORE

COLOUR = 1 << 62
"""Added to 0xRRGGBB, so that colours and numbers are values of one kind. Grey stays a number."""
WHITE = 255


@dataclass(frozen=True)
class Histogram:
    """The values in one plane. Small enough to keep for every image of a folder."""

    values: np.ndarray
    """int64, ascending. Negative ones are ignored."""
    counts: np.ndarray
    colours: np.ndarray | None = None
    """What each value looks like, where it is an index into a palette."""
    approximate: bool = False
    """The values were recovered from a JPEG, and may be a little off."""
    names: tuple[str, ...] | None = None
    """The class of each value, where the values number outlines or Labkit's labels."""
    by_class: bool = False
    """Whether the annotation is meant to tell classes apart, more than objects."""
    roles: np.ndarray | None = None
    """IGNORE, 0 or 1 for each value, where a Labkit legend says so."""
    unpainted: np.ndarray | None = None
    """Which values that legend gives no label."""
    is_strokes: bool = False
    """Background was painted, so what is unpainted is unknown."""

    @property
    def is_outlines(self) -> bool:
        return self.names is not None and self.roles is None


@dataclass(frozen=True)
class RleMask:
    """A plane as runs of equal pixels, row by row: masks have few, so relabelling is cheap."""

    size: tuple[int, int]
    lengths: np.ndarray
    codes: np.ndarray
    """Each run's position in `histogram.values`."""
    histogram: Histogram

    def expand(self, table: np.ndarray) -> np.ndarray:
        """The image in which `histogram.values[i]` has become `table[i]`."""
        return np.repeat(table[self.codes], self.lengths).reshape(self.size)

    def described(self, **fields: Any) -> "RleMask":
        """The same pixels, with these fields of the histogram set."""
        return replace(self, histogram=replace(self.histogram, **fields))


def runs(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and the length of each run of equal pixels."""
    flat = image.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return flat[starts], np.diff(starts, append=flat.size)


def encode(image: np.ndarray) -> RleMask:
    """Encode a (height, width) image of whole numbers."""
    run_values, lengths = runs(image)
    values, codes = np.unique(run_values, return_inverse=True)
    if image.dtype.kind != "i" and float(values[-1]) >= COLOUR:  # Such ids can only be objects.
        values = np.where(values < 0, IGNORE, np.cumsum(values > 0))
    counts = np.bincount(codes, lengths).astype(np.int64)
    size = image.shape[0], image.shape[1]
    return RleMask(size, lengths, codes, Histogram(values.astype(np.int64), counts))


def colour_values(rgb: np.ndarray) -> np.ndarray:
    """The values that stand for (..., 3) colours."""
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.int64)
    return np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)


def shade_distance(first: int, second: int) -> int:
    """The largest difference in red, green or blue between two colours or grey levels."""
    one, other = (bytes.fromhex(spell_value(v, as_colour=True)[1:]) for v in (first, second))
    return max(abs(a - b) for a, b in zip(one, other, strict=True))


def parse_value(text: str) -> int | None:
    """The value that "128" or "#ff0000" stands for; None for a name."""
    if re.fullmatch("#[0-9a-f]{6}", text, re.I):
        return int(colour_values(np.array(list(bytes.fromhex(text[1:])))))
    return int(text) if re.fullmatch(r"-?\d{1,18}", text) else None


def spell_value(value: int, as_colour: bool = False) -> str:
    if value >= COLOUR:
        return f"#{value - COLOUR:06x}"
    return "#" + f"{value:02x}" * 3 if as_colour and value <= WHITE else str(value)
