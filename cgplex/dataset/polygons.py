"""Turning outlines into pixels, by pixel centres."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MAX_CROSSINGS = 50_000_000


@dataclass(frozen=True)
class Patch:
    """Some pixels of an image: a boolean array, and the row and column of its first pixel."""

    top: int
    left: int
    inside: np.ndarray

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.inside.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    def clipped(self, size: tuple[int, int]) -> "Patch":
        top, left = max(self.top, 0), max(self.left, 0)
        inside = self.inside[top - self.top :, left - self.left :]
        return Patch(top, left, inside[: max(size[0] - top, 0), : max(size[1] - left, 0)])


_NOTHING = Patch(0, 0, np.zeros((0, 0), bool))


def fill_polygon(rings: Sequence[np.ndarray], size: tuple[int, int]) -> Patch:
    """The pixels whose centres lie inside an odd number of rings, so that holes stay open.

    Each ring is (n, 2) as x, y. Pixel (0, 0) spans 0 to 1 on both axes, so the square from
    (0, 0) to (10, 10) has 100 pixels. As in ImageJ, a centre exactly on an edge belongs to the
    shape on its left or above it. Whatever lies outside an image of `size` is cut off.
    """
    return _fill(rings, size, nonzero=False)


def fill_nonzero(rings: Sequence[np.ndarray], size: tuple[int, int]) -> Patch:
    """The same, but a ring that crosses itself holds every pixel that it winds around.

    Rings still cut holes in each other, whichever way they run.
    """
    parts = [part for ring in rings if (part := _fill([ring], size, nonzero=True)).inside.size]
    if len(parts) < 2:
        return parts[0] if parts else _NOTHING
    top, left = min(part.top for part in parts), min(part.left for part in parts)
    bottom, right = (max(part.window[axis].stop for part in parts) for axis in (0, 1))
    inside = np.zeros((bottom - top, right - left), bool)
    for part in parts:
        inside[Patch(part.top - top, part.left - left, part.inside).window] ^= part.inside
    return Patch(top, left, inside)


def _fill(rings: Sequence[np.ndarray], size: tuple[int, int], nonzero: bool) -> Patch:
    height, width = size
    starts = np.concatenate([np.empty((0, 2)), *rings])
    ends = np.concatenate([np.empty((0, 2)), *(np.roll(ring, -1, axis=0) for ring in rings)])
    downward = (starts[:, 1] <= ends[:, 1])[:, None]
    (x0, y0), (x1, y1) = np.where(downward, starts, ends).T, np.where(downward, ends, starts).T
    first_row = _next_pixel(y0, height)
    spans = _next_pixel(y1, height) - first_row
    if spans.sum() > _MAX_CROSSINGS:
        raise ValueError("an outline is far too long to be real")
    edge = np.repeat(np.arange(len(spans)), spans)
    if not edge.size:
        return _NOTHING
    rows = np.arange(edge.size) + (first_row - np.cumsum(spans) + spans)[edge]
    x = x0[edge] + (rows + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = _next_pixel(x, width)
    top, left = int(rows.min()), int(columns.min())
    flips = np.zeros((rows.max() - top + 1, columns.max() - left + 1), bool)
    if nonzero:
        # Only a crossing from or to a winding number of 0 counts. Each row ends at 0 again.
        order = np.lexsort((columns, rows))
        is_inside = np.where(downward[edge[order], 0], 1, -1).cumsum() != 0
        counted = order[np.diff(is_inside, prepend=False)]
        rows, columns = rows[counted], columns[counted]
    np.logical_xor.at(flips, (rows - top, columns - left), True)
    return Patch(top, left, np.logical_xor.accumulate(flips, axis=1)[:, :-1])


def _next_pixel(coordinates: np.ndarray, limit: int) -> np.ndarray:
    """The first pixel whose centre lies beyond each coordinate."""
    return np.floor(coordinates + 0.5).clip(0, limit).astype(np.intp)


def as_ring(points: object) -> np.ndarray:
    """Checked (n, 2) coordinates from a list of x, y or x, y, z points."""
    ring = np.asarray(points, dtype=float)
    if not ring.size:
        return np.empty((0, 2))
    if ring.ndim != 2 or ring.shape[1] < 2 or not (np.abs(ring) < 1e12).all():
        raise ValueError("an outline is not a list of x, y points")
    return ring[:, :2]


def box_ring(left: float, top: float, right: float, bottom: float, radius: float = 0) -> np.ndarray:
    """A rectangle, with its corners rounded by `radius`."""
    if not radius:
        return as_ring([(left, top), (right, top), (right, bottom), (left, bottom)])
    return _rounded(left, top, right, bottom, radius, radius)


def oval_ring(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """The ellipse that fits a box."""
    return _rounded(left, top, right, bottom, np.inf, np.inf)


def _rounded(
    left: float, top: float, right: float, bottom: float, radius_x: float, radius_y: float
) -> np.ndarray:
    low, high = as_ring([(left, top), (right, bottom)])
    half = np.abs(high - low) / 2
    radii = np.minimum((radius_x, radius_y), half)
    angles = (np.arange(2048) + 0.5) * (2 * np.pi / 2048)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return (low + high) / 2 + np.sign(circle) * (half - radii) + circle * radii
