"""Choosing the values of one image that become 0 and 255. Exported scripts copy these functions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Ranges = Sequence[tuple[float, float]]
"""A low and a high value for each channel."""

SCALE_FACTOR = 8
"""An image this many times brighter or dimmer than all training images is on another scale."""


def sampled_rows(image: Any, pixels: int) -> np.ndarray:
    """About this many pixels, as (channels, rows, length). Neighbours in a row stay neighbours."""
    height, width, channels = image.shape
    if width < 16:  # Then neighbours lie down the columns.
        return image[:pixels].T
    count = min(height, max(pixels // width, 32))
    rows = [(2 * number + 1) * height // (2 * count) for number in range(count)]
    is_array = isinstance(image, np.ndarray)
    sample = image[rows] if is_array else np.concatenate([image[r : r + 1] for r in rows])
    runs = sample[:, : width - width % 8].reshape(-1, 8, channels)
    return np.moveaxis(runs[:: len(runs) * 8 // pixels | 1], 2, 0)


def ordered(rows: np.ndarray) -> np.ndarray:
    """The finite values, from the lowest up."""
    return np.sort(rows[np.isfinite(rows)].astype(np.float64))


def without_no_data(values: np.ndarray) -> np.ndarray:
    """Ordered values, less a lowest or highest that stands far from the rest, as -9999 does."""
    first, last = values.searchsorted(values[0], "right"), values.searchsorted(values[-1])
    if first >= last:
        return values
    gap = (values[last - 1] - values[first]) / 2
    start = first if values[first] - values[0] > gap else 0
    return values[start : last if values[-1] - values[last - 1] > gap else None]


def noise(rows: np.ndarray) -> float:
    """The usual step between neighbouring pixels that differ."""
    with np.errstate(all="ignore"):
        steps = ordered(np.abs(np.diff(rows.astype(np.float64))))
    steps = steps[steps.searchsorted(0, "right") :]
    return float(steps[len(steps) // 2]) if steps.size else 0.0


def own_ranges(sample: np.ndarray, blanks: Ranges, any_range: bool) -> Ranges:
    """Each channel's own range, but no less than its noise calls for, so that a blank stays blank.

    `blanks` has, for each channel, where the background usually lies from 0 to 1, and how many
    times its noise the range is at least.
    """
    ranges = []
    for rows, (ground, contrast) in zip(sample, blanks, strict=True):
        values = ordered(rows)
        if not (values.size or any_range):
            raise ValueError("it holds no numbers, only NaN")
        values = without_no_data(values) if values.size else np.zeros(1)
        clip, middle = len(values) // 2000, values[len(values) // 2]
        least = contrast * noise(rows) or max(abs(middle), 1)
        low = min(values[clip], middle - ground * least)
        ranges.append((float(low), float(max(values[-1 - clip], low + least))))
    return ranges


def trained_ranges(
    sample: np.ndarray,
    ranges: Mapping[str, Ranges],
    backgrounds: Mapping[str, Ranges],
    any_range: bool,
) -> Ranges:
    """The ranges of the training images of this dtype, or of another on the same scale."""
    dtypes = [sample.dtype.name] if sample.dtype.name in ranges else list(ranges)
    channels = list(map(ordered, sample))
    if all(values.size for values in channels):
        for dtype in dtypes:
            if on_scale(sample, channels, dtype, ranges[dtype], backgrounds[dtype]):
                return ranges[dtype]
        values = without_no_data(np.sort(np.concatenate(channels)))
        low, high = values[len(values) // 100], values[-1 - len(values) // 100]
        found = f"{sample.dtype} values from {low:g} to {high:g}"
    else:
        found = "no numbers, only NaN"
    if any_range:
        return ranges[dtypes[0]]
    raise ValueError(
        f"it holds {found}, and the model was trained on {dtypes[0]} values from "
        f"{np.min(ranges[dtypes[0]]):g} to {np.max(ranges[dtypes[0]]):g}"
    )


def on_scale(
    sample: np.ndarray, channels: list[np.ndarray], dtype: str, ranges: Ranges, backgrounds: Ranges
) -> bool:
    """Whether the bulk of the pixels could be a training image's, under more or less light."""
    dim, blank, tops = [], [], []
    for rows, values, (low, high), (darkest, brightest) in zip(
        sample, channels, ranges, backgrounds, strict=True
    ):
        bulk = without_no_data(values)
        floor, top = bulk[len(bulk) // 20], bulk[-1 - len(bulk) // 100]
        lifted = values[len(values) // 20] > max(SCALE_FACTOR * brightest, (3 * low + high) / 4)
        if lifted or top > SCALE_FACTOR * max(high, high - low):
            return False
        # An empty frame is dim too, but it keeps its background's level, or shows only noise.
        if darkest >= 0:
            dim.append(floor < darkest / SCALE_FACTOR and top < max(high / SCALE_FACTOR, low))
        else:
            faded = max(-floor, top) < -darkest / SCALE_FACTOR
            dim.append(faded or top < SCALE_FACTOR * darkest)
        blank.append(dim[-1] and floor >= min(low, 0) and top - floor <= 6 * noise(rows))
        tops.append(bulk[-1 - len(bulk) // 1000])
    if all(dim) and not all(blank):
        return False
    if sample.dtype == dtype:
        return True
    # Between dtypes a smaller factor tells: 8 bits are not 12, and 0 to 1 is neither.
    top, high = max(tops), np.max(ranges)
    too_bright = top > 255 if dtype == "uint8" else high <= 2 < top / 4
    is_fraction = 0 < max(values[-1] for values in channels) <= 1 < high / 8
    return not (too_bright or (high > 255 if sample.dtype == np.uint8 else is_fraction))
