"""What follows when errors leave several candidates: size criteria, then a random draw."""

from typing import NamedTuple

import numpy as np

from cgplex.selection.groups import Groups
from cgplex.selection.stream import below, draw_next, kernel


class Ties(NamedTuple):
    """`tally` counts the choices made by error, by each tie-breaker's position and at random."""

    sizes: np.ndarray
    order: np.ndarray
    tied: np.ndarray
    tally: np.ndarray


@kernel
def ties_for(sizes: np.ndarray) -> Ties:
    """Working space for one round of selection."""
    candidates, criteria = sizes.shape
    tally = np.zeros(criteria + 2, np.int64)
    return Ties(sizes, np.arange(criteria), np.empty(candidates, np.int64), tally)


@kernel
def keep_within(pool: np.ndarray, left: int, values: np.ndarray, epsilon: float) -> int:
    """Move to the front those of `pool[:left]` within epsilon of their least value; count them."""
    least = np.inf
    for i in range(left):
        least = min(least, values[pool[i]])
    kept = 0
    for i in range(left):
        pool[kept] = pool[i]
        kept += values[pool[i]] <= least + epsilon
    return kept


@kernel
def settle(ties: Ties, left: int, by_error: bool, stream: np.ndarray) -> int:
    """Choose one of `ties.tied[:left]`, and record which step decided."""
    sizes, order, tied, tally = ties
    if by_error:
        tally[0] += 1
        return tied[0]
    for position in range(len(order)):
        left = keep_within(tied, left, sizes[:, draw_next(stream, order, position)], 0.0)
        if left == 1:
            tally[1 + position] += 1
            return tied[0]
    tally[-1] += 1
    return tied[below(stream, left)]


@kernel
def settle_groups(ties: Ties, groups: Groups, pool: np.ndarray, stream: np.ndarray) -> int:
    """Choose one member of the groups that the cases left."""
    tied, members = ties.tied, groups.members
    begin, end = groups.start[pool[0]], groups.start[pool[0] + 1]
    if len(pool) == 1 and len(ties.order) <= 1 and end - begin > 1:
        # These are all of one size, and in a converged population they are most of it.
        for position in range(len(ties.order)):  # Draw as `settle` does.
            draw_next(stream, ties.order, position)
        ties.tally[-1] += 1
        return members[begin + below(stream, end - begin)]
    left = 0
    for group in pool:
        for at in range(np.uint64(groups.start[group]), np.uint64(groups.start[group + 1])):
            tied[np.uint64(left)] = members[at]
            left += 1
    return settle(ties, left, len(pool) == 1 and groups.size[pool[0]] == 1, stream)
