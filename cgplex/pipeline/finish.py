"""Giving the last endpoint's result its final form."""

from collections.abc import Sequence

import numpy as np

from cgplex.operators.regions import strips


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
