"""Choosing the next parent: guarded ε-lexicase over error and size, or one of its baselines.

Size comes first in half of all lexicase choices, so on its own the parent keeps collapsing to one
node. The guard admits only candidates near the best seen so far, which rules out a slow slide too.
"""

from collections.abc import Sequence

import numpy as np

from cgplex.selection import lexicase
from cgplex.settings import Settings


def choose(
    merits: Sequence[float],
    sizes: Sequence[int],
    floor: float,
    settings: Settings,
    rng: np.random.Generator,
    by_image: Sequence[Sequence[float]] = (),
) -> int:
    """The next parent's index, from scores after the size penalty. The present one comes first."""
    if settings.selection == "best":
        # Children win ties, so that the search can drift across plateaus.
        return max(reversed(range(len(merits))), key=merits.__getitem__)
    guarded = settings.selection == "lexicase"
    admitted = np.flatnonzero((np.array(merits) >= min(floor, max(merits))) | (not guarded))
    if len(admitted) == 1:
        return int(admitted[0])
    errors = np.column_stack([np.negative(merits), sizes])
    if settings.cases == "images" and by_image:
        errors = np.hstack([errors, np.negative(by_image)])
    ties = errors[admitted, 1] if guarded else None
    chosen = lexicase(errors[admitted], 1, rng, epsilon="semi_dynamic", sizes=ties)
    return int(admitted[chosen.indices[0]])
