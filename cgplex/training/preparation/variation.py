"""Copies of the training images as another day or microscope might have given them.

They keep the search from leaning on the exact greys, colours and sizes of a few images.
"""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import cv2
import numpy as np

from cgplex.labels import IGNORE
from cgplex.pipeline.planes import channel
from cgplex.training.preparation import sampling
from cgplex.training.preparation.sampling import Crop

CASES = 48
LEAST_SIDE = 128
"""A copy's sides are from this to twice this, at the working size."""
# Standard deviations of the logarithm of each factor.
GAIN, CAST, GAMMA, CONTRAST, COLOUR, ZOOM = 0.1, 0.04, 0.1, 0.15, 0.25, 0.1


def with_variations(crops: Sequence[Crop], shrink: int, seed: int) -> Iterator[Crop]:
    """The crops, then copies while there is room. With little, every other crop is varied."""
    rng = np.random.default_rng(seed)
    budget = sampling.PIXELS * shrink**2
    room = budget - sum(crop.labels.size for crop in crops)
    for number, crop in enumerate(crops):
        yield _varied(crop, rng) if number % 2 and room < budget / 3 else crop
    for crop in islice(cycle(crops), max(CASES - len(crops), 0)):
        part = _cropped(crop, LEAST_SIDE * shrink, rng)
        room -= part.labels.size
        if room < 0:
            break
        yield _varied(part, rng)


def _cropped(crop: Crop, least: int, rng: np.random.Generator) -> Crop:
    """A part of the image: cheaper to score, and with objects now denser and now sparser."""
    shape = crop.labels.shape
    sides = tuple(int(rng.integers(min(least, n), min(2 * least, n) + 1)) for n in shape)
    corner = rng.integers(np.subtract(shape, sides) + 1)
    window = tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
    if sides == shape or (crop.labels[window] == IGNORE).all():
        return crop
    return Crop(np.ascontiguousarray(crop.image[window]), crop.labels[window], True)


def _varied(crop: Crop, rng: np.random.Generator) -> Crop:
    def factor(deviation: float) -> float:
        return float(np.exp(rng.uniform(-1, 1) * 3**0.5 * deviation))

    gain, gamma, contrast, colour, zoom = map(factor, (GAIN, GAMMA, CONTRAST, COLOUR, ZOOM))
    size = tuple(max(1, round(n * zoom)) for n in crop.labels.shape[::-1])
    planes = [
        cv2.resize(channel(crop.image, index), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for index in range(crop.image.shape[2])
    ]
    medians = np.median(crop.image[::4, ::4], axis=(0, 1))
    if len(planes) == 3:
        # Scale each pixel's departure from the image's usual colour, and keep its brightness.
        grey = cv2.cvtColor(cv2.merge(planes), cv2.COLOR_RGB2GRAY)
        tints = (medians - np.median(grey[::4, ::4])) * (1 - colour)
        planes = [
            cv2.addWeighted(p, colour, grey, 1 - colour, t)
            for p, t in zip(planes, tints, strict=True)
        ]
    for index, median in enumerate(medians):
        greys = (median + contrast * (np.arange(256) - median)).clip(0, 255)
        table = 255 * gain * factor(CAST) * (greys / 255) ** gamma
        planes[index] = cv2.LUT(planes[index], np.rint(table).clip(0, 255).astype(np.uint8))
    labels = cv2.resize(crop.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Crop(np.dstack(planes), labels, crop.is_tile)
