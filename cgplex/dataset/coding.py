"""From the user's values to the labels of one task, the same way for every mask of a split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cgplex.dataset.classes import class_numbers
from cgplex.dataset.legend import Legend
from cgplex.dataset.rle import COLOUR, WHITE, Histogram, RleMask, runs, spell_value
from cgplex.errors import CgplexError
from cgplex.labels import IGNORE, Class, Task
from cgplex.messages import some


@dataclass(frozen=True)
class Coding:
    task: Task
    legend: Legend
    classes: tuple[Class, ...] = ()
    is_binary: bool = False
    """No mask numbers its objects."""

    @property
    def background(self) -> int:
        """The value that predictions give to background: the user's own, unless it is a colour."""
        value = self.legend.background[0]
        is_colour = value >= COLOUR or any(entry.name.startswith("#") for entry in self.classes)
        return 0 if is_colour else max(value, 0)

    def labels(self, mask: RleMask) -> np.ndarray:
        """A plane as `Sample.load` returns it."""
        labels = mask.expand(self.table(mask.histogram))
        if not self.splits(mask.histogram):
            return labels
        _, objects = cv2.connectedComponents((labels > 0).view(np.uint8))
        return np.where(labels > 0, objects, labels)

    def label_runs(self, mask: RleMask) -> tuple[np.ndarray, np.ndarray]:
        """`runs(self.labels(mask))`, without making the image unless it must be split."""
        if self.splits(mask.histogram):
            return runs(self.labels(mask))
        labels, joined = runs(self.table(mask.histogram)[mask.codes])
        return labels, np.add.reduceat(mask.lengths, np.cumsum(joined) - joined)

    def table(self, histogram: Histogram) -> np.ndarray:
        """The label of each value."""
        table = self.legend.roles(histogram)
        drawn = table > 0
        if self.task == "instance":
            table[drawn] = (
                np.unique(self.legend.values(histogram)[drawn], return_inverse=True)[1] + 1
            )
        elif self.task == "multiclass":
            table[drawn] = class_numbers(histogram, self.legend, self.classes)[drawn]
        return table

    def splits(self, histogram: Histogram) -> bool:
        """Whether a plane is binary where objects are wanted."""
        if self.task != "instance" or histogram.is_outlines:
            return False
        values = self.legend.real_values(histogram)
        return len(values) == 1 and (self.is_binary or values <= {WHITE, 65535})

    def unknown(self, histogram: Histogram) -> dict[str, int]:
        """The foreground values that are no class, with their pixel counts."""
        lost = np.flatnonzero(
            (self.legend.roles(histogram) > 0) & (self.table(histogram) == IGNORE)
        )
        values = self.legend.values(histogram)
        return {
            histogram.names[at] if histogram.names else spell_value(int(values[at])): int(
                histogram.counts[at]
            )
            for at in lost
        }


def for_full_masks(
    coding: Coding, histograms: Sequence[Histogram], notes: list[str], from_strokes: bool
) -> Coding:
    """Match the classes of scribbles to full masks that number them otherwise.

    Classes that count from 2 are taken for those of scribbles even without `from_strokes`.
    """
    strokes = [entry.value for entry in coding.classes]
    masks = [histogram for histogram in histograms if histogram.names is None]
    values = sorted(set().union(*map(coding.legend.real_values, masks)))
    background = set(range(1, len(strokes) + 2)) - set(strokes)
    if not strokes or len(background) > 1 or not (from_strokes or background == {1}):
        return coding
    if not values or (background.isdisjoint(values) and set(values) & set(strokes)):
        return coding
    if len(values) != len(strokes):
        raise CgplexError(
            f"The classes are {some(strokes)}, but the full masks hold "
            f"{some(map(spell_value, values))}. Give each class the same value in both."
        )
    matches = (f"{spell_value(v)} is class {s}" for v, s in zip(values, strokes, strict=True))
    notes.append(f"Values of the full masks are matched in order: {some(matches)}.")
    return replace(coding, classes=tuple(Class(value, "") for value in values))
