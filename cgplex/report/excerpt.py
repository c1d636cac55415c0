"""A window of a sample that is too large to work on whole."""

from dataclasses import replace

import numpy as np

from cgplex.dataset.dataset import Sample

MOST_WHOLE_PIXELS = 4_000_000
"""Above this, work that needs the whole plane at every node is done on a window."""


def excerpt(sample: Sample, side_px: int) -> Sample:
    """At most this square, around the middle one of the annotated pixels, and held in memory."""
    image, labels = sample.load()
    row = _middle(labels.max(axis=1) > 0)
    column = _middle(labels[row] > 0)
    window = around(row, side_px, sample.height), around(column, side_px, sample.width)
    pair = image[window].copy(), labels[window].copy()
    return replace(sample, height=len(pair[1]), width=pair[1].shape[1], load=lambda: pair)


def _middle(marked: np.ndarray) -> int:
    places = np.flatnonzero(marked)
    return int(places[len(places) // 2]) if places.size else len(marked) // 2


def around(centre: int, side: int, length: int) -> slice:
    start = max(min(centre - side // 2, length - side), 0)
    return slice(start, min(start + side, length))
