"""What a search scores on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.lowering import SCALED, lower, walk

PENALTY = 0.25
"""The largest share of its score that a pipeline can lose by marking an empty frame."""

ALLOWANCE = 0.02
"""Specks up to this share of the usual foreground are ordinary false alarms, and cost nothing."""


@dataclass(frozen=True)
class Case:
    """Input planes and labels at the working size."""

    planes: tuple[np.ndarray, ...]
    labels: np.ndarray
    is_tile: bool


@dataclass(frozen=True)
class EmptyFrames:
    """Scaled images at full size, and the share of a training image that is usually foreground."""

    images: tuple[np.ndarray, ...] = ()
    usual_share: float = 1.0
    planes: tuple[tuple[np.ndarray, ...], ...] = ()
    """Each frame's input planes, at the working size."""

    def discount(self, shares: ArrayLike) -> np.ndarray:
        """The factor for a score, given the share of each frame that was marked."""
        excess = np.maximum(np.max(shares, axis=0, initial=0.0) / self.usual_share - ALLOWANCE, 0)
        return 1 - PENALTY * excess / (excess + 1)

    def discount_for(self, pipeline: Pipeline) -> float:
        # Before it is finished, a result is 0 on the background whatever the task.
        calls = lower(pipeline)[:-1]
        results = [list(walk(calls, {SCALED: x}, x.shape[:2]))[-1][1] for x in self.images]
        return float(self.discount([np.mean(result > 0) for result in results]))
