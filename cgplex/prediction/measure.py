"""Sizes, shapes and intensities of all objects at once, as scikit-image defines them."""

import math
import re
from functools import cache

import numpy as np

from cgplex.io.rasters import Raster, widened
from cgplex.io.tiles import Tiling
from cgplex.prediction.hulls import convex_areas
from cgplex.prediction.objects import Objects, Runs, group_starts
from cgplex.prediction.options import PixelSize
from cgplex.prediction.tables import Table

_NEIGHBOURS = ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))
_DIAGONAL_SHARE = {
    **dict.fromkeys([(2, 0), (3, 0), (2, 1), (3, 1), (2, 2), (3, 2)], 0.0),
    **dict.fromkeys([(1, 1), (1, 2)], 0.5),
    **dict.fromkeys([(0, 2), (1, 3)], 1.0),
}
"""A border pixel with these numbers of straight and diagonal neighbours on the border is one step
of the perimeter, and this much of that step is diagonal (Benkrid and Crookes's rule)."""

_SHAPE = ("area", "x", "y", "xx", "yy", "xy", "left", "top", "right", "bottom", "convex_area")


def measure(
    objects: Objects, mask: Raster, image: Raster, pixel: PixelSize | None, tiling: Tiling
) -> Table:
    """A row for each object. Lengths count pixels, and are repeated in the unit of `pixel`."""
    batches = [np.empty((len(_SHAPE), 0)), *map(_shapes, objects.batches())]
    shape = dict(zip(_SHAPE, np.concatenate(batches, axis=1), strict=True))
    del batches
    steps = _perimeter_steps(objects, mask, tiling)
    sizes = _sizes(shape, steps, 1, 1)
    true_sizes = _sizes(shape, steps, pixel.width, pixel.height) if pixel else sizes
    major, minor = true_sizes["major_axis"], true_sizes["minor_axis"]
    ratio = np.divide(minor, major, out=np.ones_like(major), where=major > 0)
    table = sizes | {
        "area": shape["area"].astype(np.int64),
        "bbox_x": shape["left"].astype(np.int32),
        "bbox_y": shape["top"].astype(np.int32),
        "bbox_width": (shape["right"] - shape["left"]).astype(np.int32),
        "bbox_height": (shape["bottom"] - shape["top"]).astype(np.int32),
        "eccentricity": np.sqrt(1 - ratio**2),
        "solidity": shape["area"] / shape["convex_area"],
    }
    for channel, means in enumerate(_mean_intensities(objects, mask, image, tiling)):
        table[f"mean_intensity_{channel}"] = means
    if pixel:
        table |= {with_unit(name, pixel): column for name, column in true_sizes.items()}
    return table


def with_unit(name: str, pixel: PixelSize) -> str:
    """A column's name. It holds the unit, so that different units never share a column."""
    unit = re.sub(r"\W", "", re.sub("[µμ]", "u", pixel.unit).replace("Å", "angstrom")) or "unit"
    return f"{name}_{unit}{'2' * (name == 'area')}"


def _sizes(shape: Table, steps: np.ndarray, width: float, height: float) -> Table:
    """Whatever depends on the size of a pixel."""
    xx, yy, xy = shape["xx"] * width**2, shape["yy"] * height**2, shape["xy"] * width * height
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return {
        "area": shape["area"] * (width * height),
        "centroid_x": shape["x"] * width,
        "centroid_y": shape["y"] * height,
        "perimeter": steps[0] * width + steps[1] * height + steps[2] * math.hypot(width, height),
        "major_axis": 4 * np.sqrt(mean + spread),
        "minor_axis": 4 * np.sqrt(np.maximum(mean - spread, 0)),
    }


def _shapes(runs: Runs) -> np.ndarray:
    """The values named in `_SHAPE`, for each object of a batch."""
    firsts = group_starts(runs.owner)
    length = (runs.stop - runs.start).astype(np.float64)
    area = np.add.reduceat(length, firsts)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * length, firsts) / area

    middle = runs.start + (length - 1) / 2
    x, y = mean(middle), mean(runs.row)
    dx, dy = middle - x[runs.owner], runs.row - y[runs.owner]
    moments = mean(dx * dx + (length * length - 1) / 12), mean(dy * dy), mean(dx * dy)
    left, right = np.minimum.reduceat(runs.start, firsts), np.maximum.reduceat(runs.stop, firsts)
    top, bottom = runs.row[firsts], np.maximum.reduceat(runs.row, firsts) + 1
    return np.array([area, x, y, *moments, left, top, right, bottom, convex_areas(runs)])


def _perimeter_steps(objects: Objects, mask: Raster, tiling: Tiling) -> np.ndarray:
    """How many steps across, down and diagonally lead round each object, as (3, objects)."""

    def in_band(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        around = widened(rows, 2, mask.shape[0])
        above, below = 2 - (rows.start - around.start), 2 - (around.stop - rows.stop)
        band = np.pad(mask[around], ((above, below), (1, 1)), constant_values=objects.background)
        places, patterns = _border_patterns(band, objects.background)
        runs = objects.runs.within(rows)
        starts = (runs.row - (rows.start - 2)) * np.int64(band.shape[1]) + runs.start + 1
        return runs.owner[starts.searchsorted(places, side="right") - 1], patterns

    steps = np.zeros((3, len(objects)))
    for owners, patterns in tiling.map(in_band, tiling.bands(mask.shape)):
        for total, by_pattern in zip(steps, _steps_by_pattern(), strict=True):
            np.add.at(total, owners, by_pattern[patterns])
    return steps


def _border_patterns(band: np.ndarray, background: int) -> tuple[np.ndarray, np.ndarray]:
    """The border pixels of a band, but for two rows at either end, as positions in it.

    With each comes a bit for every one of `_NEIGHBOURS` that is on the same object's border.
    """
    row, flat = band.shape[1], band.ravel()
    inner = flat[row:-row]
    differs = (inner != flat[: -2 * row]) | (inner != flat[2 * row :])
    differs |= (inner != flat[row - 1 : -row - 1]) | (inner != flat[row + 1 : 1 - row])
    border = np.pad(differs & (inner != background), row)
    places = np.flatnonzero(border[2 * row : -2 * row]) + 2 * row
    values, patterns = flat[places], np.zeros(len(places), np.uint8)
    for bit, (down, across) in enumerate(_NEIGHBOURS):
        beside = places + (down * row + across)
        patterns |= (border[beside] & (flat[beside] == values)).view(np.uint8) << bit
    return places, patterns


@cache
def _steps_by_pattern() -> np.ndarray:
    steps = np.zeros((3, 256))
    for pattern in range(256):
        across, down, slanted = ((pattern & bits).bit_count() for bits in (0x03, 0x0C, 0xF0))
        if (diagonal := _DIAGONAL_SHARE.get((across + down, slanted))) is not None:
            straight = (1 - diagonal) / max(across + down, 1)
            steps[:, pattern] = straight * across, straight * down, diagonal
    return steps


def _mean_intensities(objects: Objects, mask: Raster, image: Raster, tiling: Tiling) -> np.ndarray:
    """(channels, objects). Pixels that hold NaN do not count."""

    def in_band(rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        runs, inside = objects.runs.within(rows), mask[rows] != objects.background
        pixels = image[rows].reshape(inside.size, -1).compress(inside.ravel(), axis=0)
        lengths = (runs.stop - runs.start).astype(np.float64)
        firsts = (lengths.cumsum() - lengths).astype(np.intp)
        counts = np.broadcast_to(lengths[:, None], (len(runs), pixels.shape[1]))
        if pixels.dtype.kind == "f" and (missing := np.isnan(pixels)).any():
            pixels[missing] = 0
            counts = np.add.reduceat(~missing, firsts, dtype=np.float64)
        return runs.owner, np.add.reduceat(pixels, firsts, dtype=np.float64), counts

    sums, sizes = np.zeros((2, image.shape[2], len(objects)))
    with np.errstate(invalid="ignore"):
        for owners, totals, counts in tiling.map(in_band, tiling.bands(mask.shape)):
            for channel in range(image.shape[2]):
                np.add.at(sums[channel], owners, totals[:, channel])
                np.add.at(sizes[channel], owners, counts[:, channel])
        return sums / sizes
