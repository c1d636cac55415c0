"""Statistics of the image under each value of a mask that has only a few."""

from dataclasses import dataclass

import numpy as np

from cgplex.dataset.rle import RleMask

_MOST_VALUES = 3
"""Background, foreground and ignored."""
_MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class RegionStats:
    counts: np.ndarray
    """How many pixels of each value were sampled."""
    sums: np.ndarray
    """(values, channels)"""
    squares: np.ndarray
    border: np.ndarray
    """Each value's share of the image's border."""

    def pooled(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Each channel's mean and variance under the chosen values; None if too few pixels."""
        if (count := self.counts[chosen].sum()) < 8:
            return None
        mean = self.sums[chosen].sum(axis=0) / count
        return mean, np.abs(self.squares[chosen].sum(axis=0) / count - mean**2)


def region_stats(pixels: np.ndarray, mask: RleMask) -> RegionStats | None:
    """Sample a (height, width, channels) image. None for outlines and masks of many values."""
    histogram, (height, width, channels) = mask.histogram, pixels.shape
    if histogram.names is not None or len(histogram.values) > _MOST_VALUES:
        return None
    ends, area = np.cumsum(mask.lengths), height * width

    def members(places: np.ndarray) -> np.ndarray:
        codes = mask.codes[np.searchsorted(ends, places, side="right")]
        return codes == np.arange(len(histogram.values))[:, None]

    places = np.linspace(0, area - 1, min(area, _MOST_SAMPLES)).astype(np.int64)
    samples = pixels.reshape(area, channels)[places].astype(np.float64)
    is_known = (np.abs(samples) < 1e30).all(axis=1)
    samples, member = samples[is_known], members(places[is_known])
    top, left = np.arange(width), np.arange(height) * width
    border = members(np.concatenate([top, area - 1 - top, left, left + width - 1])).mean(axis=1)
    sums = np.array([samples[own].sum(axis=0) for own in member])
    squares = np.array([(samples[own] ** 2).sum(axis=0) for own in member])
    return RegionStats(member.sum(axis=1), sums, squares, border)
