"""The best pipeline at each size, and the pick among them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from cgplex.cgp.genome import Genome

T = TypeVar("T")


class Solution(NamedTuple):
    """A genome with its score, and the entry of the threshold curve that gives that score."""

    score: float
    genome: Genome
    solved: int


Front = dict[int, Solution]


def record(front: Front, size: int, solution: Solution) -> None:
    if size not in front or solution.score > front[size].score:
        front[size] = solution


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


def pick_solution(front: Front, tolerance: float) -> Solution:
    """The pick from one search's front."""
    return pick([front[size] for size in sorted(front)], lambda solution: solution.score, tolerance)


def merged(fronts: Iterable[Front]) -> list[Solution]:
    """By rising size, the solutions that no solution of any of the fronts beats."""
    items = [item for front in fronts for item in front.items()]
    return [solution for _, solution in undominated(items, lambda i: i[0], lambda i: i[1].score)]
