"""Finding, once, on the training images, the values that become 0 and 255."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cgplex.dataset.model import Sample
from cgplex.pipeline.scaling import Scaling

MAX_FITTED_IMAGES = 48
_FITTED_PIXELS = 200_000


def fit_scaling(samples: Sequence[Sample], accepts_grey: bool = False) -> Scaling:
    """Fit ranges that hold nearly all pixels of every training image, and of its objects."""
    spans = defaultdict(list)
    training = [sample for sample in samples if sample.split == "train"] or samples
    one_of_each = {kind: s for s in training for kind in (s.dtype, *s.classes)}.values()
    for sample in dict.fromkeys((*spread(training, MAX_FITTED_IMAGES), *one_of_each)):
        image, labels = sample.load()
        spans[image.dtype.name].append(_span(image, labels))
    ranges = {}
    for dtype, found in sorted(spans.items()):
        low, high = np.fmin.reduce(found)[0], np.fmax.reduce(found)[1]
        low, high = np.nan_to_num(low), np.nan_to_num(high)
        if dtype == "uint8" and len(spans) == 1 and (high - low).max() >= 128:
            low, high = np.zeros_like(low), np.full_like(high, 255)
        else:
            # Leave room for brighter and darker images, and never amplify whole numbers into
            # steps so coarse that a blank channel turns to noise.
            room = 0.05 * (high - low)
            low, high = np.where(low >= 0, np.maximum(low - room, 0), low - room), high + room
            if np.dtype(dtype).kind != "f":
                low = np.floor(low)
                high = np.maximum(np.ceil(high), low + 16)
            high = np.where(high > low, high, low + 1)
        ranges[dtype] = tuple(zip(low.tolist(), high.tolist(), strict=True))
    return Scaling(samples[0].channels, ranges, accepts_grey)


def spread(samples: Sequence[Sample], most: int) -> list[Sample]:
    """At most `most` samples, evenly spaced."""
    count = min(most, len(samples))
    return [samples[i * len(samples) // count] for i in range(count)]


def _span(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Low and high for each channel, ignoring hot pixels but not rare objects."""
    pixels = image.reshape(-1, image.shape[2])
    span = np.full((2, image.shape[2]), np.nan)
    objects = pixels.take(_thinned(np.flatnonzero(labels > 0)), axis=0)
    for chosen, clip in ((_thinned(pixels), 0.05), (objects, 1)):
        for channel, values in enumerate(chosen.T.astype(np.float64, order="C")):
            if (values := values[np.isfinite(values)]).size:
                low, high = np.percentile(values, (clip, 100 - clip))
                span[:, channel] = np.fmin(span[0, channel], low), np.fmax(span[1, channel], high)
    return span


def _thinned(items: np.ndarray) -> np.ndarray:
    return items[:: len(items) // _FITTED_PIXELS | 1]
