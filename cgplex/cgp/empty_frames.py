"""Frames of bare background, in which a pipeline must find nothing.

Every training image may hold objects. Nothing then tells against a pipeline that evens out
exposure until it finds objects in noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cgplex.cgp.cases import Piece
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.planes import Input

PENALTY = 0.25
"""The largest share of its score that a pipeline can lose by marking an empty frame."""

MARGIN = 1.3
"""A frame's grain and slope are amplified, so that one which is a little worse stays empty too."""

PATCH_SIDE = 8
"""At the working size."""
_PATCHES_ACROSS, _LEAST_PATCHES = 12, 8


@dataclass(frozen=True)
class EmptyFrames:
    """Scaled images at full size, and the share of a training image that is usually foreground."""

    images: tuple[np.ndarray, ...] = ()
    usual_share: float = 1.0
    planes: tuple[tuple[np.ndarray, ...], ...] = ()
    """Each frame's input planes, at the working size."""

    def discount(self, shares: ArrayLike) -> np.ndarray:
        """The factor for a score, given the share of each frame that was marked."""
        worst = np.max(shares, axis=0, initial=0.0)
        return 1 - PENALTY * worst / (worst + self.usual_share)

    def discount_for(self, pipeline: Pipeline) -> float:
        # Before it is finished, a result is 0 on the background whatever the task.
        results = [list(pipeline.walk(image))[-1][1] for image in self.images]
        return float(self.discount([np.mean(result > 0) for result in results]))


def make_empty_frames(
    pieces: Sequence[Piece], inputs: Sequence[Input], shrink: int, rng: np.random.Generator
) -> EmptyFrames:
    """From the darkest, the brightest and the noisiest of the pieces' backgrounds."""
    backgrounds = (_background_patches(piece, PATCH_SIDE * shrink) for piece in pieces)
    made = [_frame(patches, rng) for patches in backgrounds if len(patches) >= _LEAST_PATCHES]
    found = sum(np.count_nonzero(piece.labels > 0) for piece in pieces)
    if not (made and found):
        return EmptyFrames()
    means, noises = np.array([(frame.mean(), frame.std(axis=0).mean()) for frame in made]).T
    frames = tuple(made[i] for i in sorted({means.argmin(), means.argmax(), noises.argmax()}))
    return EmptyFrames(
        frames,
        found / sum(np.count_nonzero(piece.labels >= 0) for piece in pieces),
        tuple(tuple(plane.make(frame, shrink) for plane in inputs) for frame in frames),
    )


def _background_patches(piece: Piece, side: int) -> np.ndarray:
    """The (n, side, side, channels) patches without objects. A stroke of background is enough."""
    rows, columns = (length // side for length in piece.labels.shape)
    whole, grid = np.s_[: rows * side, : columns * side], (rows, side, columns, side)
    patches = piece.image[whole].reshape(*grid, piece.image.shape[2]).swapaxes(1, 2)
    return patches[piece.labels[whole].reshape(grid).max(axis=(1, 3)) == 0]


def _frame(patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The grain of the flatter patches, laid over a slope through their usual colours.

    Rough patches and odd colours are left out: they may be objects that nobody marked.
    """
    roughness = patches.std(axis=(1, 2), dtype=np.float32).sum(axis=1)
    flat = patches[roughness.argsort(kind="stable")[: len(patches) // 2]]
    colours = flat.mean(axis=(1, 2))
    usual = colours[colours.sum(axis=1).argsort(kind="stable")[len(colours) // 2]]
    reach = 2 * np.median(np.abs(colours - usual), axis=0)  # Half the range of an even slope.
    side = _PATCHES_ACROSS * patches.shape[1]
    lighting = np.linspace(usual - reach, usual + reach, side).clip(colours.min(0), colours.max(0))

    chosen = rng.integers(len(flat) // 2, size=(_PATCHES_ACROSS, _PATCHES_ACROSS))
    grain = (flat[chosen] - colours[chosen][:, :, None, None]).swapaxes(1, 2)
    frame = usual + MARGIN * (lighting - usual + grain.reshape(side, side, -1))
    return np.rint(frame).clip(0, 255).astype(np.uint8)
