"""The cases that a search scores on: a bounded sample of the training images, and variations.

However large the training set, the search sees at most `PIXELS` pixels. The front is scored on
the whole images afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import cv2
import numpy as np

from cgplex.dataset.model import IGNORE, Sample
from cgplex.pipeline.planes import Input
from cgplex.pipeline.scaling import Scaling, spread

PIXELS = 3_000_000
MAX_CASES = 48
WHOLE_PIXELS = 200_000
"""Larger images are cut into tiles, so that racing can drop a poor child cheaply."""
TILE_SIDE = 320
VARIED_CASES = 24
GAIN, CAST, GAMMA, ZOOM = 0.1, 0.03, 0.1, 0.1


@dataclass(frozen=True)
class Piece:
    """A scaled image, or a tile of one, with its labels, at full size."""

    image: np.ndarray
    labels: np.ndarray
    is_tile: bool


@dataclass(frozen=True)
class Case:
    """Input planes and labels at the working size."""

    planes: tuple[np.ndarray, ...]
    labels: np.ndarray
    is_tile: bool


def choose_samples(samples: Sequence[Sample], most: int) -> list[Sample]:
    """At most `most` samples, of which empty ones make up no more than needed, or a quarter."""
    full = [sample for sample in samples if sample.foreground_pixels]
    empty = [sample for sample in samples if not sample.foreground_pixels]
    n_empty = min(len(empty), max(most // 4, most - len(full)))
    return spread(full, most - n_empty) + spread(empty, n_empty)


def cut_pieces(
    samples: Sequence[Sample], scaling: Scaling, shrink: int, rng: np.random.Generator
) -> list[Piece]:
    """Whole images or tiles, within the budget of pixels."""
    areas = [sample.height * sample.width / shrink**2 for sample in samples]
    usual = np.mean([area if area <= WHOLE_PIXELS else TILE_SIDE**2 for area in areas])
    room = min(MAX_CASES, int(PIXELS / usual))
    samples = choose_samples(samples, room)
    pieces = []
    for number, sample in enumerate(samples):
        image, labels = sample.load()
        if labels.size <= WHOLE_PIXELS * shrink**2:
            pieces.append(Piece(scaling.apply(image), labels, False))
            continue
        quota = (room + number) // len(samples)
        for tile in _choose_tiles(labels, TILE_SIDE * shrink, quota, rng):
            pieces.append(Piece(scaling.apply(image[tile]), labels[tile].copy(), True))
    return pieces


def _choose_tiles(
    labels: np.ndarray, side: int, quota: int, rng: np.random.Generator
) -> list[tuple[slice, ...]]:
    """Tiles with more foreground are likelier, but any labelled one can come."""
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
    return [tiles[index] for index in sorted(chosen)]


def vary(pieces: Sequence[Piece], shrink: int, rng: np.random.Generator) -> list[Piece]:
    """Copies with another exposure, colour cast and magnification, as far as there is room.

    They keep the search from leaning on the exact greys and sizes of a few images.
    """
    pixels = sum(piece.labels.size for piece in pieces) / shrink**2
    rounds = min(VARIED_CASES // len(pieces), int(PIXELS / pixels)) - 1
    return [_varied(piece, rng) for _ in range(rounds) for piece in pieces]


def _varied(piece: Piece, rng: np.random.Generator) -> Piece:
    gain, gamma, zoom = np.exp(rng.uniform(-1.7, 1.7, 3) * (GAIN, GAMMA, ZOOM))
    gains = gain * np.exp(rng.uniform(-1.7, 1.7, piece.image.shape[2]) * CAST)
    size = tuple(max(1, round(n * zoom)) for n in piece.labels.shape[::-1])
    planes = []
    for plane, factor in zip(cv2.split(piece.image), gains, strict=True):
        table = np.rint(255 * factor * (np.arange(256) / 255) ** gamma).clip(0, 255)
        plane = cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT)
        planes.append(cv2.LUT(plane, table.astype(np.uint8)))
    labels = cv2.resize(piece.labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return Piece(np.dstack(planes), labels, piece.is_tile)


def make_case(piece: Piece, inputs: Sequence[Input], shrink: int) -> Case:
    planes = tuple(plane.make(piece.image, shrink) for plane in inputs)
    rows, columns = (
        np.minimum(np.arange(0, n, shrink) + shrink // 2, n - 1) for n in piece.labels.shape
    )
    return Case(planes, piece.labels[np.ix_(rows, columns)], piece.is_tile)
