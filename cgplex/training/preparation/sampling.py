"""A bounded sample of the training images, from which the search's cases are made.

However large the training set, it holds at most `PIXELS` pixels. The front is scored on the whole
images afterwards.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import numpy as np

from cgplex.dataset.dataset import Sample, spread
from cgplex.errors import CgplexError
from cgplex.labels import IGNORE
from cgplex.pipeline.scaling import Scaling

PIXELS = 5_000_000
"""The budget at the working size, and `HELD_PIXELS` that at full size."""
HELD_PIXELS = 40_000_000
MAX_CASES = 48
WHOLE_PIXELS = 300_000
"""Larger images are cut into tiles."""
TILE_SIDE = 320
_MOST_GROWTH = 5
_LEAST_PER_CLASS = 3


@dataclass(frozen=True)
class Crop:
    """A scaled image, or a tile of one, with its labels, at full size."""

    image: np.ndarray
    labels: np.ndarray
    is_tile: bool
    source: int = 0
    """The number of the image that it comes from."""


def choose_samples(samples: Sequence[Sample], most: int) -> list[Sample]:
    """At most `most` samples, of which empty ones make up no more than needed, or a quarter.

    A rare class gets a few samples besides.
    """
    full = [sample for sample in samples if sample.foreground_pixels]
    empty = [sample for sample in samples if not sample.foreground_pixels]
    n_empty = min(len(empty), max(most // 4, most - len(full)))
    chosen = spread(full, most - n_empty) + spread(empty, n_empty)
    for label in sorted({label for sample in full for label in sample.classes}):
        lacking = _LEAST_PER_CLASS - sum(label in sample.classes for sample in chosen)
        chosen += spread([s for s in full if label in s.classes and s not in chosen], lacking)
    return chosen


def cut_crops(
    samples: Sequence[Sample], scaling: Scaling, shrink: int, rng: np.random.Generator
) -> list[Crop]:
    """Whole images or tiles, within the budget of pixels."""
    growth = min(shrink, _MOST_GROWTH)
    whole, side = WHOLE_PIXELS * growth**2, TILE_SIDE * growth
    areas = [sample.height * sample.width for sample in samples]
    usual = np.mean([area if area <= whole else side**2 for area in areas])
    room = min(MAX_CASES, int(min(PIXELS * shrink**2, HELD_PIXELS) / usual))
    samples = choose_samples(samples, room)
    crops = []
    covered: Counter[int] = Counter()
    for number, sample in enumerate(samples):
        image, labels = sample.load()
        try:
            scale = scaling.converter(image)
        except CgplexError as error:  # Only a scaling that was fitted on other images refuses.
            cause = error.__cause__
            raise CgplexError(
                f"{sample.image}: does not fit the model of `start`: {cause}. Train without it."
            ) from error
        if labels.size <= whole:
            crops.append(Crop(scale(image), labels, False, number))
            continue
        quota = max((room + number) // len(samples), 1)
        wanted = [label for label in sample.classes if covered[label] < _LEAST_PER_CLASS]
        covered.update(wanted)
        for tile in _choose_tiles(labels, side, quota, wanted, rng):
            crops.append(Crop(scale(image[tile].copy()), labels[tile].copy(), True, number))
    return crops


def _choose_tiles(
    labels: np.ndarray, side: int, quota: int, classes: Sequence[int], rng: np.random.Generator
) -> list[tuple[slice, ...]]:
    """Tiles with more foreground are likelier, but any labelled one can come.

    For each of `classes`, the tile with the most of it comes too.
    """
    edges = [np.linspace(0, n, ceil(n / side - 0.25) + 1 if n > side else 2) for n in labels.shape]
    spans = [[slice(a, b) for a, b in pairwise(each.astype(int).tolist())] for each in edges]
    tiles = [tile for tile in product(*spans) if (labels[tile] != IGNORE).any()]
    if len(tiles) <= quota:
        return tiles
    amounts = np.array([np.count_nonzero(labels[tile] > 0) for tile in tiles])
    weights = np.sqrt(amounts / max(amounts.max(), 1))
    weights += weights.mean() / 3 + 1e-9
    chosen = rng.choice(len(tiles), quota, replace=False, p=weights / weights.sum())
    fullest = int(amounts.argmax())
    if not amounts[chosen].any():
        chosen[0] = fullest if amounts[fullest] else chosen[0]
    richest = [
        np.argmax([np.count_nonzero(labels[t] == label) for t in tiles]) for label in classes
    ]
    return [tiles[index] for index in sorted({*chosen, *richest})]
