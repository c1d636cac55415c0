"""A sum of evidence: each input plane passes through a curve to log odds, and these add up."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from cgplex.operators.declaration import Operator
from cgplex.operators.registry import Plane

Curve = tuple[tuple[int, int], ...]
"""Knots of a grey level and a height. It is straight between them, and flat beyond."""

EVEN_ODDS = 128
"""The grey of evidence that says nothing either way."""
GREYS_PER_LOGIT = 24
"""The greys of evidence in one unit of log odds."""
UNITS_PER_GREY = 16
"""Heights and biases are whole numbers of this fraction of a grey level."""
MAX_UNITS, MAX_TERMS = 8000, 32


@lru_cache(maxsize=1024)
def curve_table(curve: Curve) -> np.ndarray:
    """A curve's height at each of the 256 greys, rounded in whole numbers."""
    greys, heights = np.array(curve).T
    at = np.arange(256).clip(greys[0], greys[-1])
    left = np.searchsorted(greys[1:-1], at)
    rise, run = np.diff(heights)[left], np.diff(greys)[left]
    return (heights[left] + (2 * rise * (at - greys[left]) + run) // (2 * run)).astype(np.int16)


def add_curves(*planes: Plane, curves: Sequence[Curve], bias: int) -> Plane:
    """Evidence: the sum of a curve of each plane, with even odds at 128."""
    total = cv2.LUT(planes[0], curve_table(curves[0]) + np.int16(bias + EVEN_ODDS * UNITS_PER_GREY))
    for plane, curve in zip(planes[1:], curves[1:], strict=True):
        cv2.add(total, cv2.LUT(plane, curve_table(curve)), dst=total)
    cv2.threshold(total, 0, 0, cv2.THRESH_TOZERO, dst=total)
    return cv2.convertScaleAbs(total, alpha=1 / UNITS_PER_GREY)


SUM = Operator(add_curves, (), {}, cost=lambda curves: 0.4 * len(curves), reach=0)
"""It takes any number of planes, and its curves are solved, so no function set lists it."""
vars(add_curves)["declaration"] = SUM
