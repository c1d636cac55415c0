"""The best graph at each size, and the pick among pipelines."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def undominated(
    items: Iterable[T], size: Callable[[T], int], score: Callable[[T], float]
) -> list[T]:
    """By rising size, the items that score higher than everything no larger."""
    kept: list[T] = []
    for item in sorted(items, key=lambda item: (size(item), -score(item))):
        if not kept or score(item) > score(kept[-1]):
            kept.append(item)
    return kept


def pick(front: list[T], score: Callable[[T], float], tolerance: float) -> T:
    """The smallest item of a front that is within the tolerance of the best."""
    best = max(map(score, front))
    return next(item for item in front if score(item) >= best - tolerance)
