"""The objects of a mask as runs of pixels, which take far less memory than a plane of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cgplex.io.rasters import Raster, spans
from cgplex.io.tiles import Tiling

_BATCH_RUNS = 250_000


@dataclass(frozen=True)
class Runs:
    """Horizontal stretches of pixels. Each ends before its `stop`, and is part of its `owner`."""

    row: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    owner: np.ndarray

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: slice | np.ndarray) -> "Runs":
        return Runs(self.row[which], self.start[which], self.stop[which], self.owner[which])

    def within(self, rows: slice) -> "Runs":
        """Of runs in reading order, those in a band."""
        limits = np.array([rows.start, rows.stop], self.row.dtype)
        return self[slice(*self.row.searchsorted(limits))]


@dataclass(frozen=True)
class Objects:
    """Runs in reading order, owned by objects numbered from 0, and each object's mask value."""

    runs: Runs
    values: np.ndarray
    background: int

    def __len__(self) -> int:
        return len(self.values)

    def batches(self) -> Iterator[Runs]:
        """Whole objects in order, some at a time. In each batch, owners count from 0 again."""
        order = np.argsort(self.runs.owner, kind="stable")
        owners = self.runs.owner[order]
        cuts = np.unique(owners.searchsorted(owners[::_BATCH_RUNS])).tolist()
        for first, last in pairwise([*cuts, len(order)]):
            runs = self.runs[order[first:last]]
            yield Runs(runs.row, runs.start, runs.stop, runs.owner - owners[first])


def find_objects(mask: Raster, labelled: bool, background: int, tiling: Tiling) -> Objects:
    """Each label, if the mask is `labelled` from 1 without gaps; else each 8-connected region."""
    bands = tiling.map(
        lambda rows: _runs_of(mask[rows], rows.start, background), tiling.bands(mask.shape)
    )
    row, start, stop, value = np.concatenate(list(bands), axis=1)
    if labelled:
        values = np.arange(1, value.max(initial=0) + 1)
        return Objects(Runs(row, start, stop, value - 1), values, background)
    region, firsts = regions(Runs(row, start, stop, value), diagonal=True)
    return Objects(Runs(row, start, stop, region), value[firsts], background)


def regions(runs: Runs, diagonal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Join runs, given in reading order, that touch and have one owner.

    Returns each run's region, numbered in reading order, and each region's first run.
    """
    root = np.arange(len(runs), dtype=np.int32)
    upper, lower = _touching(runs, diagonal)
    while len(upper):
        np.minimum.at(root, np.maximum(upper, lower), np.minimum(upper, lower))
        while not np.array_equal(jumped := root[root], root):
            root = jumped
        upper, lower = root[upper], root[lower]
        apart = upper != lower
        upper, lower = upper[apart], lower[apart]
    is_first = root == np.arange(len(runs), dtype=np.int32)
    return (is_first.cumsum(dtype=np.int32) - 1)[root], np.flatnonzero(is_first)


def group_starts(*keys: np.ndarray) -> np.ndarray:
    """The positions at which a stretch of equal keys begins."""
    begins = np.zeros(len(keys[0]), bool)
    begins[:1] = True
    for key in keys:
        begins[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(begins)


def joined_ranges(firsts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All of `range(first, first + count)` in a row, after the position that each came from."""
    source = np.repeat(np.arange(len(counts)), counts)
    return source, np.arange(len(source)) + (firsts - counts.cumsum() + counts)[source]


def _runs_of(band: np.ndarray, top: int, background: int) -> np.ndarray:
    begins = np.ones(band.shape, bool)
    np.not_equal(band[:, 1:], band[:, :-1], out=begins[:, 1:])
    firsts = np.flatnonzero(begins)
    values = band.ravel()[firsts]
    kept = values != background
    row, start = np.divmod(firsts[kept], band.shape[1])
    length = np.diff(firsts, append=band.size)[kept]
    return np.array([row + top, start, start + length, values[kept]], np.int32)


def _touching(runs: Runs, diagonal: bool) -> np.ndarray:
    """Pairs of a run and one in the next row, as (2, pairs)."""
    next_row = 2**32
    starts, stops = (runs.row * np.int64(next_row) + column for column in (runs.start, runs.stop))
    pairs = [np.empty((2, 0), np.int32)]
    for some in spans(len(runs), _BATCH_RUNS):
        first = stops.searchsorted(starts[some] + (next_row - diagonal), side="right")
        last = starts.searchsorted(stops[some] + (next_row + diagonal))
        upper, lower = joined_ranges(first, last - first)
        same = runs.owner[some][upper] == runs.owner[lower]
        pairs.append(np.array([upper[same] + some.start, lower[same]], np.int32))
    return np.concatenate(pairs, axis=1)
