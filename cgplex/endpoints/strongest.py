"""Classes from a plane of evidence for each."""

import cv2
import numpy as np

from cgplex.endpoints.registry import endpoint
from cgplex.operators.parameters import Level
from cgplex.operators.registry import Plane


@endpoint(
    cost=0.1,
    reach=0,
    level=Level(),
    gives_objects=False,
    serves_as="margin",
    phrase="how far {evidence} lies above grey {level}",
)
def margin(evidence: Plane, level: int) -> np.ndarray:
    """How far each pixel lies above the level, or 0."""
    return cv2.addWeighted(evidence, 1, evidence, 0, -level)


@endpoint(
    cost=1,
    reach=0,
    gives_objects=False,
    serves_as="classes",
    phrase="the class with the widest margin, if any has one",
)
def strongest(*margins: np.ndarray) -> np.ndarray:
    """Each pixel goes to the class with the widest margin, if any has one."""
    positions, widest = np.zeros(margins[0].shape, np.min_scalar_type(len(margins))), 0
    for position, own in enumerate(margins, 1):
        np.copyto(positions, position, where=own > widest)
        widest = np.maximum(widest, own)
    return positions
