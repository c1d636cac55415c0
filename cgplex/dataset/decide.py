"""Deciding, from the masks that may steer a run, how every mask becomes labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from cgplex.dataset.annotations import open_annotation
from cgplex.dataset.classes import find_classes
from cgplex.dataset.coding import Coding, for_full_masks
from cgplex.dataset.legend import Legend, check_names, make_legend
from cgplex.dataset.marks import Inventory, Marks, parse_value
from cgplex.dataset.model import Class, Task
from cgplex.dataset.names import some
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.survey import Surveyed
from cgplex.dataset.task import choose_task
from cgplex.errors import CgplexError


@dataclass(frozen=True)
class _Planes:
    """The annotated planes of some pairs, in one sequence."""

    surveyed: Sequence[Surveyed]
    options: ReadOptions

    @property
    def stocks(self) -> list[Inventory]:
        return [plane.stock for item in self.surveyed for plane in item.planes]

    def read(self, number: int) -> Marks:
        item, plane = [(item, plane) for item in self.surveyed for plane in item.planes][number]
        with open_annotation(item.pair, item.header, self.options) as annotation:
            return annotation.marks(plane.index)


def steering(surveyed: Sequence[Surveyed], options: ReadOptions) -> Sequence[Surveyed]:
    """The pairs that decide. Beside scribbles, validation masks may be of another kind."""
    splits = ("train",) if options.scribbles else ("train", "val")
    return [item for item in surveyed if item.pair.split in splits] or surveyed


def decide(
    surveyed: Sequence[Surveyed],
    options: ReadOptions,
    names: dict[int, str],
    classes: Sequence[Class] | None,
    notes: list[str],
) -> dict[str, Coding]:
    """The coding of each split. What was decided is added to `notes`."""
    deciding = _Planes(steering(surveyed, options), options)
    stocks = deciding.stocks
    shades = [parse_value(c.name) if c.name.startswith("#") else c.value for c in classes or ()]
    legend = make_legend(stocks, options, names, notes, list(filter(None, shades)))
    if not classes:
        drawn = set().union(*(item.classes for item in surveyed))
        check_names(options, legend, _Planes(surveyed, options).stocks, drawn)
    task = "multiclass" if classes else _task(deciding, legend, notes)
    coding = Coding(task, legend, is_binary=all(len(legend.foreground(s)) <= 1 for s in stocks))
    if classes:
        coding = for_full_masks(replace(coding, classes=tuple(classes)), stocks, notes)
        _require_known_classes(coding, stocks, classes)
    elif task == "multiclass":
        coding = replace(coding, classes=find_classes(stocks, legend))
    codings = {"train": coding}
    for split in ("val", "test"):
        held = _Planes([item for item in surveyed if item.pair.split == split], options)
        codings[split] = coding
        if options.scribbles and held.surveyed:
            codings[split] = _beside_scribbles(coding, deciding, held, notes)
    return codings


def _task(deciding: _Planes, legend: Legend, notes: list[str]) -> Task:
    if deciding.options.task != "auto":
        return cast(Task, deciding.options.task)
    if not deciding.options.scribbles:
        task, reason = choose_task(deciding.stocks, legend, deciding.read)
    elif len(find_classes(deciding.stocks, legend)) > 1:
        task, reason = "multiclass", "the strokes mark several classes"
    else:
        task, reason = "semantic", "the strokes mark one class"
    notes.insert(0, f"The task is {task}, because {reason}.")
    return task


def _require_known_classes(
    coding: Coding, stocks: Sequence[Inventory], classes: Sequence[Class]
) -> None:
    unknown = {name for stock in stocks for name in coding.unknown(stock)}
    if unknown and not any((coding.table(stock) > 0).any() for stock in stocks):
        raise CgplexError(
            f"The annotations hold {some(sorted(unknown))}, but the model's classes are "
            f"{some(entry.name for entry in classes)}. Label them as the training images were."
        )


def _beside_scribbles(coding: Coding, training: _Planes, held: _Planes, notes: list[str]) -> Coding:
    """The coding of a held-out split, which may hold strokes or full masks."""
    split = held.surveyed[0].pair.split
    if _are_scribbles(held, training):
        notes.append(f"The {split} masks are read as scribbles too.")
        return coding
    notes.append(f"The {split} masks are read as full masks, in which 0 is background.")
    options = replace(held.options, scribbles=False)
    full = make_legend(held.stocks, options, coding.legend.names, notes)
    return for_full_masks(replace(coding, legend=full), held.stocks, notes)


def _are_scribbles(held: _Planes, training: _Planes) -> bool:
    """Whether masks have the strokes' values, and are as thin as those or have no 0 at all."""
    values, known = ({v for s in p.stocks for v in s.values.tolist()} for p in (held, training))
    if any(stock.names for stock in held.stocks) or 1 not in values or not values <= known | {0}:
        return False
    if 0 not in values:
        return True
    return max(values) > 1 and _thickness(held) <= 1.5 * _thickness(training) + 1


def _thickness(planes: _Planes) -> float:
    """The radius of the largest disc that fits into what is labelled, in the first few masks."""
    radii = []
    for number in range(min(len(planes.stocks), 8)):
        marks = planes.read(number)
        labelled = np.pad(marks.expand(marks.inventory.values > 0), 1).view(np.uint8)
        radii.append(cv2.distanceTransform(labelled, cv2.DIST_C, 3).max())
    return float(max(radii))
