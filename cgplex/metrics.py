"""Every reported score, from counts of pixels or from one table of overlaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cgplex.dataset.model import IGNORE, Class, Task

MATCH_THRESHOLDS = tuple(range(50, 100, 5))
"""IoU in per cent, above which two objects match. From 50 up, a match is unique."""


def headline(task: Task) -> str:
    """The score that stands for a task."""
    return "ap50" if task == "instance" else "iou"


def _share(part: float, whole: float) -> float:
    """Finding nothing where there is nothing scores 1."""
    return part / whole if whole else 1.0


def mask_scores(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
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

    def average_precision(self, percent: int) -> float:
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


def object_scores(truth: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """AP at 0.5, mean AP from 0.5 to 0.95, F1, panoptic quality and the error in the count."""
    table = overlaps(truth, found)
    matched, objects = table.matches(50), table.n_true + table.n_found
    return {
        "ap50": table.average_precision(50),
        "mean_ap": float(np.mean([table.average_precision(t) for t in MATCH_THRESHOLDS])),
        "f1": _share(2 * int(matched.sum()), objects),
        "pq": _share(2 * float((table.intersection / table.union)[matched].sum()), objects),
        "count_error": abs(table.n_found - table.n_true),
    }


def score_image(
    task: Task, truth: np.ndarray, found: np.ndarray, classes: Sequence[Class] = ()
) -> dict[str, float]:
    """All scores of one prediction against a sample's labels.

    A multiclass task adds "iou:NAME" for each class; its "iou" and "dice" are means over classes.
    """
    counted = truth != IGNORE
    if task == "multiclass":
        each = {
            f"iou:{c.name}": mask_scores(truth == position, (found == c.value) & counted)
            for position, c in enumerate(classes, 1)
        }
        return mean_scores(list(each.values())) | {key: s["iou"] for key, s in each.items()}
    scores = mask_scores(truth > 0, (found > 0) & counted)
    return scores | object_scores(truth, found) if task == "instance" else scores


def mean_scores(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """The mean of each score."""
    return {key: float(np.mean([each[key] for each in scores])) for key in scores[0]}
