"""Deciding, from the masks that may steer a run, how every mask becomes labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from cgplex.dataset.classes import find_classes
from cgplex.dataset.coding import Coding, for_full_masks
from cgplex.dataset.legend import Legend, check_names, make_legend
from cgplex.dataset.marks import Inventory, parse_value
from cgplex.dataset.model import Class, Task
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.survey import Plane, Surveyed, planes_of
from cgplex.dataset.task import choose_task
from cgplex.errors import CgplexError
from cgplex.messages import some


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
    deciding = planes_of(steering(surveyed, options))
    stocks = [plane.stock for plane in deciding]
    shades = [parse_value(c.name) if c.name.startswith("#") else c.value for c in classes or ()]
    legend = make_legend(stocks, options, names, notes, list(filter(None, shades)))
    if not classes:
        drawn = set().union(*(item.classes for item in surveyed))
        check_names(options, legend, (plane.stock for plane in planes_of(surveyed)), drawn)
    task = "multiclass" if classes else _task(deciding, legend, options, notes)
    coding = Coding(task, legend, is_binary=all(len(legend.foreground(s)) <= 1 for s in stocks))
    if classes:
        coding = for_full_masks(replace(coding, classes=tuple(classes)), stocks, notes)
        _require_known_classes(coding, stocks, classes)
    elif task == "multiclass":
        coding = replace(coding, classes=find_classes(stocks, legend))
    codings = {"train": coding}
    for split in ("val", "test"):
        held = planes_of(item for item in surveyed if item.pair.split == split)
        codings[split] = coding
        if not (options.scribbles and held):
            continue
        if _are_scribbles(held, deciding):
            notes.append(f"The {split} masks are read as scribbles too.")
        else:
            notes.append(f"The {split} masks are read as full masks, in which 0 is background.")
            codings[split] = _without_scribbles(coding, held, options, notes)
    return codings


def _task(
    deciding: Sequence[Plane], legend: Legend, options: ReadOptions, notes: list[str]
) -> Task:
    if options.task != "auto":
        return cast(Task, options.task)
    if not options.scribbles:
        task, reason = choose_task(deciding, legend)
    elif len(find_classes([plane.stock for plane in deciding], legend)) > 1:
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


def _without_scribbles(
    coding: Coding, held: Sequence[Plane], options: ReadOptions, notes: list[str]
) -> Coding:
    stocks = [plane.stock for plane in held]
    full = make_legend(stocks, replace(options, scribbles=False), coding.legend.names, notes)
    return for_full_masks(replace(coding, legend=full), stocks, notes)


def _are_scribbles(held: Sequence[Plane], training: Sequence[Plane]) -> bool:
    """Whether masks have the strokes' values, and are as thin as those or have no 0 at all."""
    values, known = ({v for p in ps for v in p.stock.values.tolist()} for ps in (held, training))
    if any(plane.stock.names for plane in held) or 1 not in values or not values <= known | {0}:
        return False
    if 0 not in values:
        return True
    return max(values) > 1 and _thickness(held) <= 1.5 * _thickness(training) + 1


def _thickness(planes: Sequence[Plane]) -> float:
    """The radius of the largest disc that fits into what is labelled, in the first few masks."""
    radii = []
    for plane in planes[:8]:
        marks = plane.marks()
        labelled = np.pad(marks.expand(marks.inventory.values > 0), 1).view(np.uint8)
        radii.append(cv2.distanceTransform(labelled, cv2.DIST_C, 3).max())
    return float(max(radii))
