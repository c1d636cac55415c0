"""Lexicase on pass/fail cases, with the pool as a set of bits.

A case that has been applied can never split the pool again. So, in place of a shuffle, it is
exact to draw at each step uniformly among the cases that do split the pool.
"""

import numpy as np

from cgplex.selection.bits import count_bits, lowest_bit, nth_bit, transpose
from cgplex.selection.groups import merge
from cgplex.selection.stream import below, kernel
from cgplex.selection.ties import settle_groups, ties_for

_BLIND_DRAWS = 12  # after so many idle cases in a row, listing the splitting ones is cheaper


@kernel
def select_binary(
    failed: np.ndarray, cases: int, count: int, sizes: np.ndarray, stream: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen rows of a packed (candidates, cases) matrix, and the tally of deciding steps."""
    groups, ties = merge(failed, sizes), ties_for(sizes)
    chosen = _surviving_groups(failed[groups.first], cases, count, stream)
    for i in range(count):
        chosen[i] = settle_groups(ties, groups, chosen[i : i + 1], stream)
    return chosen, ties.tally


@kernel
def _surviving_groups(rows: np.ndarray, cases: int, count: int, stream: np.ndarray) -> np.ndarray:
    columns = transpose(rows)
    pool = np.empty(columns.shape[1], np.uint64)
    splitting = np.empty(rows.shape[1], np.uint64)
    survivors = np.empty(count, np.int64)
    for i in range(count):
        pool[:] = ~np.uint64(0)
        pool[-1] >>= np.uint64(64 * len(pool) - len(rows))
        left, idle = len(rows), 0
        while left > 1:
            if idle < _BLIND_DRAWS:
                case = below(stream, cases)
            else:
                case = nth_bit(splitting, below(stream, _list_splitting(rows, pool, splitting)))
            passing = 0
            for word in range(len(pool)):
                passing += count_bits(pool[word] & ~columns[case, word])
            idle += 1
            if 0 < passing < left:
                for word in range(len(pool)):
                    pool[word] &= ~columns[case, word]
                left, idle = passing, 0
        survivors[i] = nth_bit(pool, 0)
    return survivors


@kernel
def _list_splitting(rows: np.ndarray, pool: np.ndarray, splitting: np.ndarray) -> int:
    """Mark the cases on which the pool's members differ, and count them."""
    first = nth_bit(pool, 0)
    splitting[:] = 0
    for band in range(len(pool)):
        members = pool[band]
        while members:
            member = 64 * band + lowest_bit(members)
            members &= members - np.uint64(1)
            for word in range(len(splitting)):
                splitting[word] |= rows[member, word] ^ rows[first, word]
    total = 0
    for word in splitting:
        total += count_bits(word)
    return total
