"""From the user's values to the labels of one task, the same way for every mask of a split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cgplex.dataset.classes import class_numbers
from cgplex.dataset.legend import Legend
from cgplex.dataset.marks import COLOUR, WHITE, Inventory, Marks, runs, spell_value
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

    def labels(self, marks: Marks) -> np.ndarray:
        """A plane as `Sample.load` returns it."""
        labels = marks.expand(self.table(marks.inventory))
        if not self.splits(marks.inventory):
            return labels
        _, objects = cv2.connectedComponents((labels > 0).view(np.uint8))
        return np.where(labels > 0, objects, labels)

    def label_runs(self, marks: Marks) -> tuple[np.ndarray, np.ndarray]:
        """`runs(self.labels(marks))`, without making the image unless it must be split."""
        if self.splits(marks.inventory):
            return runs(self.labels(marks))
        labels, joined = runs(self.table(marks.inventory)[marks.codes])
        return labels, np.add.reduceat(marks.lengths, np.cumsum(joined) - joined)

    def table(self, stock: Inventory) -> np.ndarray:
        """The label of each value."""
        table = self.legend.roles(stock)
        drawn = table > 0
        if self.task == "instance":
            table[drawn] = np.unique(self.legend.values(stock)[drawn], return_inverse=True)[1] + 1
        elif self.task == "multiclass":
            table[drawn] = class_numbers(stock, self.legend, self.classes)[drawn]
        return table

    def splits(self, stock: Inventory) -> bool:
        """Whether a plane is binary where objects are wanted."""
        if self.task != "instance" or stock.is_outlines:
            return False
        values = self.legend.real_values(stock)
        return len(values) == 1 and (self.is_binary or values <= {WHITE, 65535})

    def unknown(self, stock: Inventory) -> dict[str, int]:
        """The foreground values that are no class, with their pixel counts."""
        lost = np.flatnonzero((self.legend.roles(stock) > 0) & (self.table(stock) == IGNORE))
        values = self.legend.values(stock)
        return {
            stock.names[at] if stock.names else spell_value(int(values[at])): int(stock.counts[at])
            for at in lost
        }


def for_full_masks(
    coding: Coding, stocks: Sequence[Inventory], notes: list[str], from_strokes: bool
) -> Coding:
    """Match the classes of scribbles to full masks that number them otherwise.

    Classes that count from 2 are taken for those of scribbles even without `from_strokes`.
    """
    strokes = [entry.value for entry in coding.classes]
    masks = [stock for stock in stocks if stock.names is None]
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
