"""Joining several endpoints into one result, and giving that result its final form."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.operators.endpoints import watershed
from cgplex.operators.regions import strips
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
    return vote(*(as_mask(labels) for labels in results))


def vote_interiors(*results: np.ndarray) -> np.ndarray:
    """1 where most results have the interior of an object."""
    return vote(*(interior(labels) for labels in results))


def grow_interiors(foreground: np.ndarray, interiors: np.ndarray) -> np.ndarray:
    """Divide the foreground among the interiors."""
    # Within the foreground, only the interiors stand out from what is 8 pixels around them.
    return watershed(foreground, interiors, level=0, spacing=8, depth=0)


def as_mask(result: np.ndarray) -> np.ndarray:
    """255 on the foreground and 0 elsewhere."""
    mask = (result > 0).view(np.uint8)
    return np.multiply(mask, 255, out=mask)


def as_classes(positions: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """The user's own value for the background and for each class."""
    table = np.array(values, np.min_scalar_type(max(values)) if min(values) >= 0 else np.int32)
    classes = np.empty(positions.shape, table.dtype)
    for rows in strips(positions):
        classes[rows] = table.take(positions[rows], mode="clip")
    return classes


def as_objects(labels: np.ndarray) -> np.ndarray:
    """Int32 labels from 1 up without gaps, in their old order. May reuse the array."""
    labels = labels.astype(np.int32, copy=False)
    used = np.zeros(max(int(labels.max()), 0) + 1, bool)
    for rows in strips(labels):
        used[labels[rows][labels[rows] > 0]] = True
    if not used[1:].all() or labels.min() < 0:
        table = used.cumsum(dtype=np.int32)
        for rows in strips(labels):
            labels[rows] = table.take(labels[rows], mode="clip")
    return labels


JOINS = {
    function.__name__: Operator(function, (), {}, cost=1, reach=reach, is_endpoint=True)
    for function, reach in ((first_match, 0), (vote, 0), (vote_objects, None))
}
"""Endpoints that take any number of earlier endpoints' results. The search does not use them."""

ENDPOINTS.update(JOINS)
