"""The mean IoU at every level and both polarities, from one histogram of each plane."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgplex.cgp.cases import Case
from cgplex.cgp.problem import Problem
from cgplex.compiling import compiled
from cgplex.operators.registry import Plane

SPECK = 3
"""An empty image with this many pixels marked counts as half flagged."""
LEVELS = range(255)
_CLAIMED = 256


class Threshold(NamedTuple):
    level: int
    bright: bool
    score: float
    by_image: tuple[float, ...]


def best_threshold(
    planes: Sequence[Plane],
    cases: Sequence[Case],
    target: int,
    problem: Problem,
    levels: Sequence[int] = LEVELS,
    polarities: Sequence[bool] = (True, False),
    claimed: Sequence[np.ndarray] | None = None,
) -> Threshold:
    """Pixels that are `claimed` by an earlier class cannot be marked."""
    images = problem.images
    counts = np.zeros((images + len(problem.empty_frames.images), 2, _CLAIMED + 1))
    for number, (plane, case) in enumerate(zip(planes, cases, strict=True)):
        taken = claimed[number] if claimed else np.empty((0, 0), bool)
        truth = case.targets[target]
        count_greys(np.ascontiguousarray(plane), truth, case.labels, taken, counts[case.image])
    totals, below = counts.sum(axis=2, keepdims=True), counts[..., :_CLAIMED].cumsum(axis=2)
    sides = {True: below[..., -1:] - below, False: below}
    marked = np.concatenate([sides[bright][..., levels] for bright in polarities], axis=2)
    hits, false, truth = marked[:images, 0], marked[:images, 1], totals[:images, 0]
    counted = np.where(truth > 0, 1, false / (false + SPECK)).sum(axis=0)
    each = hits / np.maximum(truth + false, 1)
    scores = each.sum(axis=0) / np.maximum(counted, 1)
    scores *= problem.empty_frames.discount(marked[images:, 1] / np.maximum(totals[images:, 1], 1))

    # The middle of the first plateau leaves the widest margin on both sides.
    first = last = int(scores.argmax())
    while (last + 1) % len(levels) and scores[last + 1] == scores[first]:
        last += 1
    best = (first + last) // 2
    by_image = tuple(each[truth[:, 0] > 0, best].tolist())
    side, place = divmod(best, len(levels))
    return Threshold(levels[place], polarities[side], float(scores[best]), by_image)


@compiled()
def count_greys(
    plane: np.ndarray,
    target: np.ndarray,
    labels: np.ndarray,
    claimed: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the pixels inside and outside the target, by grey."""
    # Neighbours are often equal. Separate tables let their increments overlap in the processor.
    inside, known = np.zeros((4, _CLAIMED + 1), np.int64), np.zeros((4, _CLAIMED + 1), np.int64)
    has_claims = claimed.size > 0
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            if labels[y, x] >= 0:
                grey = _CLAIMED if has_claims and claimed[y, x] else plane[y, x]
                inside[x & 3, grey] += target[y, x]
                known[x & 3, grey] += 255
    for lane in range(4):
        for grey in range(_CLAIMED + 1):
            counts[0, grey] += inside[lane, grey] / 255
            counts[1, grey] += (known[lane, grey] - inside[lane, grey]) / 255
