"""The convex hulls of many objects at once, in exact whole numbers."""

import numpy as np

from cgplex.prediction.objects import Runs, group_starts, joined_ranges


def convex_areas(runs: Runs) -> np.ndarray:
    """For each object of a batch, the pixel centres in or on its convex hull.

    As in scikit-image, the hull passes through the middles of the pixels' sides.
    """
    left = _first_columns(runs.owner, runs.row, runs.start)
    right = -_first_columns(runs.owner, runs.row, 1 - runs.stop)
    firsts = group_starts(runs.owner)
    return right - left + np.maximum.reduceat(runs.row, firsts) - runs.row[firsts] + 1


def _first_columns(owner: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """For each object, the sum over its hull's rows of the first column within the hull."""
    owner, row, column = _left_side(owner, row, column)
    # From here on, lengths count half pixels: each corner gives its top, left and bottom.
    owner, y, x = _left_side(
        owner.repeat(3),
        (2 * row[:, None] + (-1, 0, 1)).ravel(),
        (2 * column[:, None] + (0, -1, 0)).ravel(),
    )
    rows_above = (y + 1) // 2
    edge, rows = joined_ranges(rows_above[:-1], np.diff(rows_above) * (owner[1:] == owner[:-1]))
    down, across = np.diff(y)[edge], np.diff(x)[edge]
    columns = -(-(x[edge] * down + (2 * rows - y[edge]) * across) // (2 * down))
    return np.bincount(owner[edge], columns)


def _left_side(owner: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The corners on the left of each owner's hull, from points sorted by owner and y."""
    firsts = group_starts(owner, y)
    points = np.array([owner[firsts], y[firsts], np.minimum.reduceat(x, firsts)], np.int64)
    while True:
        same, down, across = np.diff(points)
        dent = across[:-1] * down[1:] >= across[1:] * down[:-1]
        dent &= (same[:-1] == 0) & (same[1:] == 0)
        if not dent.any():
            return points
        points = points.compress(np.concatenate([[True], ~dent, [True]]), axis=1)
