"""Lexicase, epsilon-lexicase and tournaments on real-valued errors."""

import numpy as np

from cgplex.selection.groups import Groups, merge
from cgplex.selection.stream import draw_next, kernel
from cgplex.selection.ties import keep_within, settle, settle_groups, ties_for

_ROUNDING = 4 * float(np.finfo(np.float64).eps)


@kernel
def select_graded(
    errors: np.ndarray,
    epsilons: np.ndarray,
    dynamic: bool,
    count: int,
    sizes: np.ndarray,
    stream: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen rows and the tally of deciding steps. `dynamic` overrides `epsilons`."""
    groups, ties = merge(errors.view(np.uint64), sizes), ties_for(sizes)
    by_case = errors[groups.first].T.copy()
    cases, chosen = np.arange(len(by_case)), np.empty(count, np.int64)
    for i in range(count):
        pool = np.arange(len(groups.first))
        for position in range(len(cases)):
            if len(pool) == 1:
                break
            case = draw_next(stream, cases, position)
            epsilon = _pool_epsilon(by_case[case], pool, groups) if dynamic else epsilons[case]
            pool = pool[: keep_within(pool, len(pool), by_case[case], epsilon)]
        chosen[i] = settle_groups(ties, groups, pool, stream)
    return chosen, ties.tally


@kernel
def select_tournament(
    means: np.ndarray, entrants: int, count: int, sizes: np.ndarray, stream: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The winners of `count` tournaments and the tally of deciding steps."""
    ties, everyone, chosen = ties_for(sizes), np.arange(len(means)), np.empty(count, np.int64)
    for i in range(count):
        for position in range(entrants):
            ties.tied[position] = draw_next(stream, everyone, position)
        left = keep_within(ties.tied, entrants, means, 0.0)
        chosen[i] = settle(ties, left, left == 1, stream)
    return chosen, ties.tally


@kernel
def population_epsilons(errors: np.ndarray) -> np.ndarray:
    """Each case's epsilon, from all candidates."""
    epsilons = np.empty(errors.shape[1])
    for case in range(len(epsilons)):
        epsilons[case] = _epsilon(errors[:, case].copy())
    return epsilons


@kernel
def _pool_epsilon(values: np.ndarray, pool: np.ndarray, groups: Groups) -> float:
    """Every member of a group counts towards the median, as it would without merging."""
    everyone, filled = np.empty(groups.size.sum()), 0
    for group in pool:
        everyone[filled : filled + groups.size[group]] = values[group]
        filled += groups.size[group]
    return _epsilon(everyone[:filled])


@kernel
def _epsilon(values: np.ndarray) -> float:
    """The median absolute deviation of the finite values. Overwrites `values`."""
    finite = 0
    for value in values:
        values[finite] = value
        finite += np.isfinite(value)
    if finite == 0:
        return 0.0
    values = values[:finite]
    median = float(np.median(values))
    for i in range(finite):
        values[i] = abs(values[i] - median)
    deviation = float(np.median(values))
    # An error often lies exactly at best + epsilon, where rounding must not decide.
    return deviation + _ROUNDING * (deviation + abs(median)) if deviation else 0.0
