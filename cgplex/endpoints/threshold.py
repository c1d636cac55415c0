"""Cutting a plane at a level."""

import cv2
import numpy as np

from cgplex.endpoints.registry import endpoint
from cgplex.operators.parameters import Choice, Level
from cgplex.operators.regions import label_regions
from cgplex.operators.registry import Plane


@endpoint(
    cost=0.05,
    reach=0,
    level=Level(),
    bright=Choice(True, False),
    gives_objects=False,
    serves_as="cut",
    scaled_lengths=(),
    phrase=lambda bright: (
        "where {foreground} is " + ("above" if bright else "at most") + " grey {level}"
    ),
)
def threshold(foreground: Plane, level: int, bright: bool) -> np.ndarray:
    """255 above the level if the objects are bright, and elsewhere if they are not."""
    mode = cv2.THRESH_BINARY if bright else cv2.THRESH_BINARY_INV
    return cv2.threshold(foreground, level, 255, mode)[1]


@endpoint(
    cost=0.6,
    level=Level(),
    serves_as="cut",
    scaled_lengths=(),
    phrase="each connected region above grey {level}",
)
def components(foreground: Plane, level: int) -> np.ndarray:
    """Each connected region above the level is one object."""
    return label_regions(foreground > level)[1]
