"""Merging candidates with equal errors. No case can part them, so cases filter whole groups."""

from typing import NamedTuple

import numpy as np

from cgplex.selection.stream import kernel, mix


class Groups(NamedTuple):
    """Group g has `size[g]` members, of which `members[start[g]:start[g + 1]]` can win a tie."""

    first: np.ndarray
    size: np.ndarray
    start: np.ndarray
    members: np.ndarray


@kernel
def merge(rows: np.ndarray, sizes: np.ndarray) -> Groups:
    """Group equal rows of words."""
    label, first = _label_equal_rows(rows)
    contends = _smallest_on_some_criterion(label, len(first), sizes)
    size = np.zeros(len(first), np.int64)
    start = np.zeros(len(first) + 1, np.int64)
    for i, group in enumerate(label):
        size[group] += 1
        start[group] += contends[i]
    for group in range(len(first)):
        start[group + 1] += start[group]
    members = np.empty(start[-1], np.int64)
    for i, group in enumerate(label):
        if contends[i]:
            start[group] -= 1
            members[start[group]] = i
    return Groups(first, size, start, members)


@kernel
def _label_equal_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group and each group's first row, through a hash table with linear probing."""
    table = np.full(2 * len(rows), -1)
    label, first = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    found = 0
    for i in range(len(rows)):
        digest = np.uint64(0)
        for word in range(rows.shape[1]):
            digest += mix(rows[i, word] + mix(np.uint64(word)))
        slot = np.int64(digest % np.uint64(len(table)))
        while table[slot] >= 0 and _differ(rows, i, first[table[slot]]):
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot], first[found] = found, i
            found += 1
        label[i] = table[slot]
    return label, first[:found]


@kernel
def _differ(rows: np.ndarray, one: int, other: int) -> bool:
    difference = np.uint64(0)
    for word in range(rows.shape[1]):
        difference |= rows[one, word] ^ rows[other, word]
    return bool(difference)


@kernel
def _smallest_on_some_criterion(label: np.ndarray, groups: int, sizes: np.ndarray) -> np.ndarray:
    """Whichever criterion comes first, it removes every other member of the group."""
    contends = np.full(len(label), sizes.shape[1] == 0)
    for criterion in range(sizes.shape[1]):
        least = np.full(groups, np.inf)
        for i, group in enumerate(label):
            least[group] = min(least[group], sizes[i, criterion])
        for i, group in enumerate(label):
            contends[i] |= sizes[i, criterion] == least[group]
    return contends
