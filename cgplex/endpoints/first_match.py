"""Joining a mask for each class into one class map."""

import numpy as np

from cgplex.endpoints.registry import endpoint


@endpoint(
    cost=1,
    reach=0,
    gives_objects=False,
    serves_as="ordered classes",
    phrase="the first class that claims each pixel",
)
def first_match(*masks: np.ndarray) -> np.ndarray:
    """Each pixel goes to the first class whose mask holds it."""
    positions = np.zeros(masks[0].shape, np.min_scalar_type(len(masks)))
    for position in range(len(masks), 0, -1):
        np.copyto(positions, position, where=masks[position - 1] > 0)
    return positions
