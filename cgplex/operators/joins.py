"""Endpoints that join several others into one result: the classes, or an ensemble's members."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.operators.endpoints import watershed
from cgplex.operators.registry import ENDPOINTS, Operator


def first_match(*masks: np.ndarray) -> np.ndarray:
    """Each pixel goes to the first class whose mask holds it."""
    positions = np.zeros(masks[0].shape, np.min_scalar_type(len(masks)))
    for position in range(len(masks), 0, -1):
        np.copyto(positions, position, where=masks[position - 1] > 0)
    return positions


def agreement(result: np.ndarray, results: Sequence[np.ndarray]) -> np.ndarray:
    """For each pixel, how many of the results equal this one."""
    count = np.zeros(result.shape, np.uint8)
    for other in results:
        count += other == result
    return count


def vote(*results: np.ndarray) -> np.ndarray:
    """The most common answer at each pixel. A tie goes to the earlier pipeline."""
    winner, most = results[0].copy(), agreement(results[0], results)
    for result in results[1:]:
        count = agreement(result, results)
        np.copyto(winner, result, where=count > most)
        np.maximum(most, count, out=most)
    return winner


def interior(labels: np.ndarray) -> np.ndarray:
    """The pixels of objects that have no other object beside them."""
    inside = labels > 0
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        seam = (labels[here] != labels[there]) & (labels[here] > 0) & (labels[there] > 0)
        inside[here] &= ~seam
        inside[there] &= ~seam
    return cv2.erode(inside.view(np.uint8), np.ones((3, 3), np.uint8))


def vote_objects(*results: np.ndarray) -> np.ndarray:
    """Vote on the foreground and on the objects' interiors, then grow those to fill it."""
    return grow_interiors(vote_foreground(*results), vote_interiors(*results))


def vote_foreground(*results: np.ndarray) -> np.ndarray:
    """255 where most results have an object."""
    return vote(*((labels > 0) * np.uint8(255) for labels in results))


def vote_interiors(*results: np.ndarray) -> np.ndarray:
    """1 where most results have the interior of an object."""
    return vote(*(interior(labels) for labels in results))


def grow_interiors(foreground: np.ndarray, interiors: np.ndarray) -> np.ndarray:
    """Divide the foreground among the interiors."""
    # Within the foreground, only the interiors stand out from what is 8 pixels around them.
    return watershed(foreground, interiors, level=0, spacing=8, depth=0)


JOINS = {
    function.__name__: Operator(function, (), {}, cost=1, reach=reach, is_endpoint=True)
    for function, reach in ((first_match, 0), (vote, 0), (vote_objects, None))
}
"""Endpoints that take any number of earlier endpoints' results. The search does not use them."""

ENDPOINTS.update(JOINS)
