"""Objects as circles."""

import cv2
import numpy as np

from cgplex.endpoints.registry import endpoint
from cgplex.operators.parameters import Range
from cgplex.operators.registry import Plane


@endpoint(
    cost=40,
    min_radius=Range(2, 500, steps=64, log=True),
    max_radius=Range(2, 500, steps=64, log=True),
    votes=Range(4, 100, log=True),
    first_guess=lambda radii: {
        "min_radius": 0.8 * radii.small,
        "max_radius": 1.2 * radii.large,
        "votes": 4 + radii.usual,
    },
    phrase="circles with a radius of {min_radius} to {max_radius:px}",
)
def hough(foreground: Plane, min_radius: int, max_radius: int, votes: int) -> np.ndarray:
    """Hough's circles among the plane's edges. Stronger circles cover weaker ones."""
    labels = np.zeros(foreground.shape, np.int32)
    if min_radius > max_radius or min(foreground.shape) < 3:
        return labels
    circles = cv2.HoughCircles(
        cv2.GaussianBlur(foreground, (5, 5), 0),
        cv2.HOUGH_GRADIENT,
        dp=1,
        minDist=2 * min_radius,
        param1=100,
        param2=votes,
        minRadius=min_radius,
        maxRadius=max_radius,
    )
    found = [] if circles is None else circles.reshape(-1, 3).tolist()
    for number, (x, y, radius) in reversed(list(enumerate(found, 1))):
        cv2.circle(labels, (int(x), int(y)), round(radius), number, cv2.FILLED)
    return labels
