"""What can be known of a grammar's rules before any genome is mapped."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable

from cgplex.ge.bnf import Rules

HUGE = 10**9  # counts stop here, since a few rules can double them many times over


def height(parts: Iterable[int]) -> int:
    """The depth of a tree, from those of its subtrees. Terminals add a level."""
    return 1 + max(parts, default=1)


def weight(parts: Iterable[int]) -> int:
    """The codons that a tree uses, from those of its subtrees."""
    return min(1 + sum(parts), HUGE)


def least(rules: Rules, measure: Callable[[Iterable[int]], int]) -> dict[str, int]:
    """Each rule's smallest tree by `measure`. A rule that can never end is left out.

    This is Knuth's generalisation of Dijkstra's algorithm to grammars.
    """
    entries = [(name, p.holes) for name, productions in rules.items() for p in productions]
    users = _users(holes for _, holes in entries)
    waiting = [len(set(holes)) for _, holes in entries]
    queue = sorted((measure(()), name) for name, holes in entries if not holes)
    found: dict[str, int] = {}
    while queue:
        value, name = heapq.heappop(queue)
        if name in found:
            continue
        found[name] = value
        for user in users[name]:
            waiting[user] -= 1
            if not waiting[user]:
                owner, holes = entries[user]
                heapq.heappush(queue, (measure(found[hole] for hole in holes), owner))
    return found


def finite_rules(rules: Rules) -> list[str]:
    """The rules that lead to no recursion, each after those that it uses."""
    names = list(rules)
    uses = [{hole for production in rules[name] for hole in production.holes} for name in names]
    users, waiting = _users(uses), [len(holes) for holes in uses]
    finite = [name for name, holes in zip(names, uses, strict=True) if not holes]
    for name in finite:
        for user in users[name]:
            waiting[user] -= 1
            if not waiting[user]:
                finite.append(names[user])
    return finite


def _users(uses: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    users = defaultdict(list)
    for user, holes in enumerate(uses):
        for hole in set(holes):
            users[hole].append(user)
    return users
