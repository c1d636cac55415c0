"""Average precision, in which a match earns more the better it fits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cgplex.cgp.cases import Case
from cgplex.cgp.problem import Problem
from cgplex.compiling import compiled

SOFTNESS = 0.1
"""A match counts in part within this much of an IoU of 0.5, which evens out luck."""
OUTLINE_WEIGHT = 0.2
"""AP50 is blind to outlines, and on easy images nearly any pipeline reaches 1."""


class Filtered(NamedTuple):
    """The best place in each of two filters' values."""

    places: tuple[int, int]
    score: float
    by_image: tuple[float, ...]


def best_filters(
    found: Iterable[tuple[np.ndarray, Sequence[np.ndarray]]],
    limits: Sequence[Sequence[float]],
    cases: Sequence[Case],
    problem: Problem,
) -> Filtered:
    """The precision for all pairs of two rising limits, which each label's measures must reach.

    Without measures, every object is kept.
    """
    images, rows = problem.images, problem.images + len(problem.empty_frames.images)
    counts = np.zeros((3, rows, len(limits[0]) + 1, len(limits[1]) + 1))
    true = np.zeros((rows, 1, 1))
    for case, (labels, measures) in zip(cases, found, strict=True):
        credits, areas = match_objects(
            np.ascontiguousarray(labels, np.int32).ravel(), *case.objects
        )
        kept = np.flatnonzero(areas)
        at = [np.full(len(kept), len(each)) for each in limits]
        for axis, measure in enumerate(measures):
            at[axis] = np.searchsorted(limits[axis], measure[kept], "right")
        for kind, amounts in enumerate((credits[kept], 1, areas[kept] / labels.size)):
            np.add.at(counts[kind, case.image], tuple(at), amounts)
        true[case.image] += len(case.objects[-1]) - 1
    hits, objects, shares = counts[..., :0:-1, :0:-1].cumsum(2).cumsum(3)[..., ::-1, ::-1]
    each = (hits / np.maximum(true + objects - hits, 1))[:images]
    scores = each.sum(axis=0) / np.maximum(np.count_nonzero((true + objects)[:images], axis=0), 1)
    scores *= problem.empty_frames.discount(shares[images:])
    # A broad peak is likelier than a sharp one to hold on other images.
    first, second = divmod(int(cv2.blur(scores, (3, 3)).argmax()), scores.shape[1])
    by_image = tuple(each[:, first, second].tolist())
    return Filtered((first, second), float(scores[first, second]), by_image)


@compiled()
def match_objects(
    found: np.ndarray, ignored: np.ndarray, pixels: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each found label's credit, and its annotated area, which is 0 if most of it is ignored."""
    areas = np.zeros(max(found.max(), 0) + 1, np.int64)
    for label in found:
        if label > 0:
            areas[label] += 1
    shared, credits = np.zeros(len(areas), np.int64), np.zeros(len(areas))
    for at in ignored:
        if found[at] > 0:
            shared[found[at]] += 1
    for label in range(len(areas)):
        areas[label] = areas[label] - shared[label] if areas[label] >= 2 * shared[label] else 0
        shared[label] = 0
    for i in range(starts.size - 1):
        inside, best, partner = pixels[starts[i] : starts[i + 1]], 0.0, 0
        for at in inside:
            if found[at] > 0:
                shared[found[at]] += 1
        for at in inside:
            label = found[at]
            if label > 0 and shared[label]:
                iou = float(shared[label] / max(inside.size + areas[label] - shared[label], 1))
                if areas[label] and iou > best:
                    best, partner = iou, label
                shared[label] = 0
        matched = min(max((best - 0.5 + SOFTNESS) / (2 * SOFTNESS), 0.0), 1.0)
        credit = (1 - OUTLINE_WEIGHT) * matched + OUTLINE_WEIGHT * max(2 * best - 1, 0.0)
        credits[partner] = max(credits[partner], credit)
    return credits, areas
