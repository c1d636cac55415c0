"""Tracing objects along the sides of their pixels, so that the outlines fill back exactly."""

from collections.abc import Iterator

import numpy as np

from cgplex.prediction.objects import Objects, Runs, regions

Point = tuple[int, int]
"""x and y of a corner. The first pixel spans (0, 0) to (1, 1)."""
Ring = list[Point]
Polygon = list[Ring]
"""The outer ring, then the holes."""


def trace(objects: Objects) -> Iterator[list[Polygon]]:
    """For each object in turn, a polygon for each of its 4-connected parts.

    No ring touches itself, and outer rings have a positive area and holes a negative one, as
    GeoJSON and geometry libraries demand.
    """
    for runs in objects.batches():
        runs = runs[np.lexsort((runs.start, runs.row))]
        part, firsts = regions(runs, diagonal=False)
        polygons: list[Polygon] = [[] for _ in firsts]
        for number, ring in _rings(Runs(runs.row, runs.start, runs.stop, part)):
            polygons[number] += _without_touches(ring)
        owned: list[list[Polygon]] = [[] for _ in range(runs.owner.max() + 1)]
        for owner, polygon in zip(runs.owner[firsts].tolist(), polygons, strict=True):
            # Only the outer ring passes through the part's leftmost corner.
            owned[owner].append(sorted(polygon, key=min) if len(polygon) > 1 else polygon)
        yield from owned


def _rings(runs: Runs) -> Iterator[tuple[int, Ring]]:
    """Each closed walk, with its owner. It goes up a run's left end and down its right end."""
    x, owner = np.concatenate([runs.start, runs.stop]), np.tile(runs.owner, 2)
    tail_y = np.concatenate([runs.row + 1, runs.row])
    head_y = np.concatenate([runs.row, runs.row + 1])
    # Along one line, heads and tails pair up from left to right. Where two pixels meet only at a
    # corner, the right end comes first, which keeps them apart.
    is_left = np.arange(len(x)) < len(runs)
    heads, tails = (np.lexsort((is_left, x, y, owner)) for y in (head_y, tail_y))
    following = np.empty(len(x), np.intp)
    following[heads] = tails

    successors, xs, ys, owners = (column.tolist() for column in (following, x, head_y, owner))
    for first in range(len(runs)):
        ring: Ring = []
        edge = first
        while (successor := successors[edge]) >= 0:
            if xs[successor] != xs[edge]:
                ring += (xs[edge], ys[edge]), (xs[successor], ys[edge])
            successors[edge] = -1
            edge = successor
        if ring:
            yield owners[first], ring


def _without_touches(ring: Ring) -> list[Ring]:
    """Cut a ring apart wherever it passes a corner twice."""
    if len(set(ring)) == len(ring):
        return [ring]
    loops: list[Ring] = []
    path: Ring = []
    places: dict[Point, int] = {}
    for point in ring:
        if (place := places.get(point)) is None:
            places[point] = len(path)
            path.append(point)
        else:
            loops.append(path[place:])
            for passed in path[place + 1 :]:
                del places[passed]
            del path[place + 1 :]
    return [*loops, path]
