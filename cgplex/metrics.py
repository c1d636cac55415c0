"""Every reported score, from counts of pixels or from one table of overlaps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from cgplex.labels import IGNORE, Class, Task

Scores = dict[str, float | None]
"""By name. Those of one class are named as in "iou:nucleus"."""

COUNTS = "objects_found", "objects_missed", "objects_false", "empty_images", "empty_images_flagged"
"""These add up over images, where all other scores are averaged."""

MATCH_THRESHOLDS = tuple(range(50, 100, 5))
"""IoU in per cent, above which two objects match. From 50 up, a match is unique."""


def headline(task: Task) -> str:
    """The score that stands for a task."""
    return "ap50" if task == "instance" else "iou"


def _share(part: float, whole: float) -> float | None:
    """Where there is nothing and nothing was found, there is no score."""
    return part / whole if whole else None


def mask_scores(truth: np.ndarray, found: np.ndarray) -> Scores:
    """IoU and Dice of two Boolean masks."""
    both = int(np.count_nonzero(truth & found))
    total = int(np.count_nonzero(truth) + np.count_nonzero(found))
    return {"iou": _share(both, total - both), "dice": _share(2 * both, total)}


@dataclass(frozen=True)
class Overlaps:
    """The pixels in the intersection and union of each pair of objects that overlap."""

    n_true: int
    n_found: int
    intersection: np.ndarray
    union: np.ndarray

    def matches(self, percent: int) -> np.ndarray:
        return 100 * self.intersection > percent * self.union

    def average_precision(self, percent: int) -> float | None:
        hits = int(self.matches(percent).sum())
        return _share(hits, self.n_true + self.n_found - hits)


def overlaps(truth: np.ndarray, found: np.ndarray) -> Overlaps:
    """Tabulate two label images. An unmatched object found mostly on IGNORE does not count."""
    # Sorting runs of equal pixels, of which there are few, costs far less than sorting pixels.
    begins = np.ones(truth.shape, bool)
    np.not_equal(truth[:, 1:], truth[:, :-1], out=begins[:, 1:])
    begins[:, 1:] |= found[:, 1:] != found[:, :-1]
    starts = np.flatnonzero(begins)
    true_runs, found_runs = truth.flat[starts].astype(np.int64), found.flat[starts]
    width = int(found_runs.max()) + 1
    codes, pair_of_run = np.unique((true_runs - IGNORE) * width + found_runs, return_inverse=True)
    pixels = np.bincount(pair_of_run, np.diff(starts, append=truth.size))
    true_ids, found_ids = codes // width + IGNORE, codes % width
    counted = true_ids != IGNORE
    true_areas = np.bincount(true_ids[counted], pixels[counted], minlength=1)
    found_areas = np.bincount(found_ids[counted], pixels[counted], minlength=width)
    ignored = np.bincount(found_ids[~counted], pixels[~counted], minlength=width)
    pair = (true_ids > 0) & (found_ids > 0)
    union = true_areas[true_ids[pair]] + found_areas[found_ids[pair]] - pixels[pair]
    is_object = (found_areas > 0) & (found_areas >= ignored)
    is_object[found_ids[pair][2 * pixels[pair] > union]] = True
    return Overlaps(
        int(np.count_nonzero(true_areas[1:])), int(is_object[1:].sum()), pixels[pair], union
    )


def object_scores(table: Overlaps) -> Scores:
    """AP at 0.5, mean AP from 0.5 to 0.95, F1, panoptic quality and the error in the count."""
    matched, objects = table.matches(50), table.n_true + table.n_found
    return {
        "ap50": table.average_precision(50),
        "mean_ap": _mean(map(table.average_precision, MATCH_THRESHOLDS)),
        "f1": _share(2 * int(matched.sum()), objects),
        "pq": _share(2 * float((table.intersection / table.union)[matched].sum()), objects),
        "count_error": abs(table.n_found - table.n_true),
    }


def count_regions(truth: np.ndarray, found: np.ndarray, counted: np.ndarray) -> tuple[int, ...]:
    """The true regions with any pixel marked, those with none, and the marks that touch none."""
    both = np.flatnonzero(truth & found)
    n_true, regions = cv2.connectedComponents(truth.view(np.uint8))
    hits = int(np.count_nonzero(np.bincount(regions.flat[both])))
    n_marked, regions = cv2.connectedComponents(found.view(np.uint8))
    is_false = np.arange(n_marked) > 0
    is_false[regions.flat[both]] = False
    if not counted.all():
        known, unknown = (
            np.bincount(regions[found & w], None, n_marked) for w in (counted, ~counted)
        )
        is_false &= known >= unknown
    return hits, n_true - 1 - hits, int(is_false.sum())


def score_image(
    task: Task,
    truth: np.ndarray,
    found: np.ndarray,
    classes: Sequence[Class] = (),
    with_counts: bool = True,
) -> Scores:
    """All scores of one prediction against a sample's labels.

    A multiclass task adds those of each class; its "iou" and "dice" are means over the classes.
    """
    counted = truth != IGNORE
    masks = {"": (truth > 0, found > 0)}
    if task == "multiclass":
        masks = {f":{c.name}": (truth == n, found == c.value) for n, c in enumerate(classes, 1)}
    each = {name: mask_scores(true, marked & counted) for name, (true, marked) in masks.items()}
    scores = {key: _mean(own[key] for own in each.values()) for key in ("iou", "dice")}
    scores |= {key + name: own[key] for key in ("iou", "dice") for name, own in each.items()}
    if task == "instance":
        table = overlaps(truth, found)
        scores |= object_scores(table)
    if not with_counts:
        return scores
    if task == "instance":
        hits = int(table.matches(50).sum())
        counts = [hits, table.n_true - hits, table.n_found - hits]
    else:
        counts = np.sum([count_regions(*pair, counted) for pair in masks.values()], 0).tolist()
    is_empty = not any(true.any() for true, _ in masks.values())
    counts += int(is_empty), int(is_empty and scores["iou"] is not None)
    return scores | dict(zip(COUNTS, counts, strict=True))


def combine(images: Sequence[Scores]) -> Scores:
    """The scores of a set: each a mean over the images that have it, and the counts' sums.

    Classes weigh equally, so that a rare one which is never found shows in full.
    """
    whole = {key: _mean(each[key] for each in images) for key in images[0]}
    for key in ("iou", "dice"):
        if classes := [value for name, value in whole.items() if name.startswith(f"{key}:")]:
            whole[key] = _mean(classes)
    return whole | {key: sum(each[key] or 0 for each in images) for key in COUNTS if key in whole}


def describe_counts(scores: Mapping[str, Any]) -> str:
    found, missed, false, empty, flagged = (scores[key] for key in COUNTS)
    objects = f"Objects: {found:,} found, {missed:,} missed, {false:,} false."
    return objects + (f" Empty images: {flagged:,} of {empty:,} flagged." if empty else "")


def spell_score(value: float | None) -> str:
    return "none" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
