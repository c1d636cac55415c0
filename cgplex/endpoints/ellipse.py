"""Objects as fitted ellipses."""

import cv2
import numpy as np

from cgplex.endpoints.registry import endpoint
from cgplex.operators.parameters import Level, Range
from cgplex.operators.registry import Plane

AXIS = Range(2, 2000, steps=128, log=True)


@endpoint(
    cost=3,
    level=Level(),
    min_axis=AXIS,
    max_axis=AXIS,
    first_guess=lambda radii: {"min_axis": radii.small, "max_axis": 4 * radii.large},
    phrase="ellipses with axes of {min_axis} to {max_axis:px}",
)
def ellipse(foreground: Plane, level: int, min_axis: int, max_axis: int) -> np.ndarray:
    """Fit an ellipse to each region above the level; keep those with both axes in range."""
    inside = (foreground > level).view(np.uint8)
    labels, count = np.zeros(foreground.shape, np.int32), 0
    for contour in cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) < max(5, min_axis):
            continue
        extent = max(cv2.boundingRect(contour)[2:])
        if not (0.7 * min_axis <= extent <= 1.5 * max_axis and is_curved(contour)):
            continue
        fitted = cv2.fitEllipse(contour)
        if min_axis <= min(fitted[1]) and max(fitted[1]) <= max_axis:
            count += 1
            cv2.ellipse(labels, fitted, count, cv2.FILLED)
    return labels


def is_curved(contour: np.ndarray) -> bool:
    """Whether the points fix one ellipse. Where they do not, OpenCV jitters them at random."""
    return len(cv2.convexHull(contour)) >= 4
