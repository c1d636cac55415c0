"""Finding, on the training images, the values that become 0 and 255."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cgplex.dataset.dataset import Sample, spread
from cgplex.errors import CgplexError
from cgplex.pipeline.intensity import Ranges, noise, ordered, sampled_rows, without_no_data
from cgplex.pipeline.scaling import MEASURED_PIXELS, Scaling

MAX_FITTED_IMAGES, MAX_CHANNELS = 48, 512
SHARED_FACTOR = 5
"""If the range of all images is this many times that of one, their scales differ."""


class _Levels(NamedTuple):
    """Of one channel or of several, without no-data values. NaN where nothing is known."""

    low: Any
    high: Any
    darkest: Any
    """With `brightest`, the range of the background."""
    brightest: Any
    ground: Any
    """The background's median."""
    noise: Any


def fit_scaling(
    samples: Sequence[Sample], accepts_grey: bool = False, mode: str = "auto"
) -> Scaling:
    """One range for all training images or, if their scales differ, each image's own."""
    if (channels := samples[0].channels) > MAX_CHANNELS:
        raise CgplexError(
            f"{samples[0].image}: has {channels:,} channels; the limit is {MAX_CHANNELS}. "
            "Pick some with `channels`."
        )
    by_dtype: dict[str, dict[Sample, np.ndarray]] = defaultdict(dict)
    for sample in _fitted_samples([s for s in samples if s.split == "train"] or samples):
        image, labels = sample.load()
        by_dtype[image.dtype.name][sample] = _measure(image, labels)
    if mode == "each" or (mode == "auto" and any(map(_scales_differ, by_dtype.values()))):
        filled = [v for found in by_dtype.values() for s, v in found.items() if s.foreground_pixels]
        return Scaling(channels, {}, accepts_grey, blanks=_blanks(np.array(filled)))
    ranges, backgrounds = {}, {}
    for dtype, found in sorted(by_dtype.items()):
        levels = list(found.values())
        least, most = (_Levels(*np.nan_to_num(f.reduce(levels))) for f in (np.fmin, np.fmax))
        ranges[dtype] = _pairs(*_with_room(least.low, most.high, dtype, len(by_dtype) == 1))
        backgrounds[dtype] = _pairs(least.darkest, most.brightest)
    return Scaling(channels, ranges, accepts_grey, backgrounds)


def _fitted_samples(samples: Sequence[Sample]) -> list[Sample]:
    """An even spread, one of each dtype and class, and the brightest and the dimmest."""
    one_of_each = {kind: s for s in samples for kind in (s.dtype, *s.classes)}.values()
    filled = [sample for sample in samples if sample.foreground_pixels] or samples
    by_file: dict[str, Sample] = {}
    for sample in sorted(filled, key=lambda sample: sample.value_range[1]):
        by_file[sample.image] = sample
    peaks = sorted(by_file.values(), key=lambda sample: sample.value_range[1])
    chosen = spread(samples, MAX_FITTED_IMAGES)
    files = {sample.image for sample in chosen}
    brightest_planes = [sample for sample in peaks if sample.image in files]
    return list(dict.fromkeys((*chosen, *one_of_each, *brightest_planes, peaks[0], peaks[-1])))


def _measure(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`_Levels` for each channel, as (levels, channels)."""
    is_object = sampled_rows(labels[..., None], MEASURED_PIXELS)[0] > 0
    inside = np.flatnonzero(labels > 0)
    inside = inside[:: len(inside) // MEASURED_PIXELS | 1]
    objects = image.reshape(-1, image.shape[2]).take(inside, axis=0).T
    channels = zip(sampled_rows(image, MEASURED_PIXELS), objects, strict=True)
    return np.array([_levels(rows, is_object, ordered(own)) for rows, own in channels]).T


def _levels(rows: np.ndarray, is_object: np.ndarray, objects: np.ndarray) -> _Levels:
    """Hot pixels do not set the range, but rare objects do."""
    values, background = ordered(rows), ordered(rows[~is_object])
    if not values.size:
        return _Levels(*[np.nan] * len(_Levels._fields))
    low, high = without_no_data(values)[[0, -1]]
    grain = noise(np.where(is_object, np.nan, rows))
    # A lone value is no gap in the data if it is the objects' own, or all the background there is.
    if _between(background, low, high).size < _between(values, low, high).size / 5:
        low, high = values[[0, -1]]
    if 2 * is_object[rows < low].sum() > (rows < low).sum():
        low = values[0]
    if 2 * is_object[rows > high].sum() > (rows > high).sum():
        high = values[-1]
    gaps = [value for value in values[[0, -1]] if not low <= value <= high]
    values, background, objects = (v[~np.isin(v, gaps)] for v in (values, background, objects))
    background = background if background.size else values
    ends = np.percentile(values, (0.05, 99.95)).tolist()
    ends += np.percentile(objects, (1, 99)).tolist() if objects.size else []
    darkest, ground, brightest = np.percentile(background, (5, 50, 95))
    darkest = min(darkest, values[len(values) // 20])
    return _Levels(min(ends), max(ends), darkest, brightest, ground, grain)


def _between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return values[values.searchsorted(low) : values.searchsorted(high, "right")]


def _scales_differ(found: dict[Sample, np.ndarray]) -> bool:
    """Whether one range would leave some file with objects only a few greys in every channel."""
    by_file = defaultdict(list)
    for sample, levels in found.items():
        by_file[sample.image].append(levels)

    def span(levels: Sequence[np.ndarray]) -> np.ndarray:
        return np.fmax.reduce(levels)[1] - np.fmin.reduce(levels)[0]

    whole = span(list(found.values()))
    filled = {sample.image for sample in found if sample.foreground_pixels}
    return any(
        whole.any() and (SHARED_FACTOR * span(by_file[file]) <= whole).all() for file in filled
    )


def _blanks(levels: np.ndarray) -> Ranges:
    """A blank image is scaled to look like the background of the noisiest training image."""
    each = _Levels(*levels.swapaxes(0, 1))
    with np.errstate(all="ignore"):
        spans = np.subtract(each.high, each.low)
        grounds = np.ma.masked_invalid(np.subtract(each.ground, each.low) / spans)
        contrasts = np.ma.masked_invalid(spans / each.noise)
    ground, contrast = np.ma.median(grounds, axis=0).filled(0), contrasts.min(axis=0).filled(1)
    return _pairs(ground.round(3), np.maximum(contrast, 1).round(1))


def _with_room(low: np.ndarray, high: np.ndarray, dtype: str, alone: bool) -> Sequence[np.ndarray]:
    """Leave room for brighter and darker images."""
    if dtype == "uint8" and alone and (high - low).max() >= 128:
        return np.zeros_like(low), np.full_like(high, 255)
    room = 0.05 * (high - low)
    low, high = np.where(low >= 0, np.maximum(low - room, 0), low - room), high + room
    if np.dtype(dtype).kind != "f":  # Steps too coarse would turn a blank channel to noise.
        low = np.floor(low)
        high = np.maximum(np.ceil(high), low + 16)
    return low, np.where(high > low, high, low + 1)


def _pairs(first: np.ndarray, second: np.ndarray) -> Ranges:
    return tuple(zip(first.tolist(), second.tolist(), strict=True))
