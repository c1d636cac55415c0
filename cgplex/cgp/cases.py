"""What a search scores on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cgplex.labels import IGNORE
from cgplex.operators.registry import Plane
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.lowering import SCALED, lower, walk

PENALTY = 0.25
"""The largest share of its score that a pipeline can lose by marking an empty frame."""

ALLOWANCE = 0.02
"""Specks up to this share of the usual foreground are ordinary false alarms, and cost nothing."""


@dataclass(frozen=True)
class Case:
    """An image, a tile, a varied crop or an empty frame, at the working size."""

    planes: tuple[Plane, ...]
    labels: np.ndarray
    """Objects count from 1, and so do classes, in the order of the targets."""
    targets: tuple[Plane, ...]
    """For each target of a sum, the share of each pixel that belongs to it, out of 255."""
    image: int
    """The number of its training image. Empty frames count on after those."""

    @cached_property
    def objects(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Flat indices of the ignored pixels and of the objects' pixels, and where each starts."""
        flat = self.labels.ravel()
        pixels = np.flatnonzero(flat > 0)
        pixels = pixels[np.argsort(flat[pixels], kind="stable")]
        starts = np.unique(flat[pixels], return_index=True)[1]
        return np.flatnonzero(flat == IGNORE), pixels, np.append(starts, pixels.size)


@dataclass(frozen=True)
class EmptyFrames:
    """Scaled images at full size, and the share of a training image that is usually foreground."""

    images: tuple[np.ndarray, ...] = ()
    usual_share: float = 1.0

    def discount(self, shares: ArrayLike) -> np.ndarray:
        """The factor for a score, given the share of each frame that was marked."""
        excess = np.maximum(np.max(shares, axis=0, initial=0.0) / self.usual_share - ALLOWANCE, 0)
        return 1 - PENALTY * excess / (excess + 1)

    def discount_for(self, pipeline: Pipeline) -> float:
        # Before it is finished, a result is 0 on the background whatever the task.
        calls = lower(pipeline)[:-1]
        results = [list(walk(calls, {SCALED: x}, x.shape[:2]))[-1][1] for x in self.images]
        return float(self.discount([np.mean(result > 0) for result in results]))
