"""Drawn annotations of any tool, and painting them into a label image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cgplex.dataset.orientation import upright_patch
from cgplex.dataset.polygons import Patch, fill_nonzero, fill_polygon
from cgplex.io.orientation import upright_size
from cgplex.labels import IGNORE
from cgplex.messages import printable

UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Shape:
    """One object, or one region to ignore or to clear."""

    name: str = UNCLASSIFIED
    polygons: tuple[Sequence[np.ndarray], ...] = ()
    """Its parts, each a list of rings."""
    patches: tuple[Patch, ...] = ()
    """Its parts that are given as pixels."""
    role: Literal["object", "ignore", "background", "guide"] = "object"
    """A guide only served the drawing, and is not painted."""
    place: dict[str, int] = field(default_factory=dict)
    """Where it lies in a stack, counted from 0: by "Z" and "T", or by ImageJ's "page"."""
    nonzero: bool = False
    """Whether a ring that crosses itself is solid where it winds twice."""
    as_stored: bool = False
    """Whether its polygons were drawn in a tool that does not turn images by their tag."""

    def fill(self, size: tuple[int, int], orientation: int = 1) -> Iterator[Patch]:
        """Its pixels in an upright image of `size`."""
        fill = fill_nonzero if self.nonzero else fill_polygon
        turn = orientation if self.as_stored else 1
        for rings in self.polygons:
            yield upright_patch(fill(rings, upright_size(*size, turn)), size, turn)
        yield from (patch.clipped(size) for patch in self.patches)


@dataclass(frozen=True)
class Drawing:
    """All that one file says about one image."""

    shapes: tuple[Shape, ...]
    without_area: int = 0
    """How many points and lines were left out."""
    size: tuple[int, int] | None = None
    """The height and width of the image that was annotated, where the file records them."""
    by_class: bool = True
    """False where the file is meant to tell objects apart, more than classes."""
    remarks: tuple[str, ...] = ()
    """Sentences for the user; "{}" in one stands for how often it is listed."""


def class_name(written: object) -> str:
    """A class's name on one line, with plain spaces."""
    return printable(" ".join(str(written or "").split())) or UNCLASSIFIED


def paint(shapes: Sequence[Shape], size: tuple[int, int], orientation: int = 1) -> np.ndarray:
    """An int32 image in which shape n has the value n + 1.

    Later shapes cover earlier ones, except that an object stays visible inside a larger one.
    """
    labels = np.zeros(size, np.int32)
    areas = np.zeros(len(shapes) + 1, np.int64)
    for number, shape in enumerate(shapes, 1):
        if shape.role == "guide":
            continue
        value = {"object": number, "ignore": IGNORE, "background": 0}[shape.role]
        for patch in shape.fill(size, orientation):
            window, inside = labels[patch.window], patch.inside
            areas[number] += np.count_nonzero(inside)
            below = window[inside]
            if shape.role == "object" and below.any():
                others, covered = np.unique(below[below > 0], return_counts=True)
                enclosed = (covered >= 0.9 * areas[others]) & (areas[others] < areas[number])
                inside = inside & ~np.isin(window, others[enclosed])
            window[inside] = value
    return labels
