"""PI Grow: trees of ramped depths, grown at random holes so that no side is favoured."""

import numpy as np

from cgplex.ge.grammar import Grammar
from cgplex.ge.mapping import CODON, Ragged, RuleTable, genomes_of
from cgplex.selection.stream import below, kernel

_GROWTH_CODONS = 3000  # how far a tree may outgrow the smallest; only explosive grammars get there
_RULE, _DEPTH, _PRODUCTION, _FIRST_CHILD = range(4)


def pi_grow(grammar: Grammar, count: int, max_depth: int, stream: np.ndarray) -> Ragged:
    """`count` genomes, whose depths are spread evenly up to `max_depth`."""
    deepest = max(max_depth, grammar.min_depth)
    targets = np.resize(np.arange(deepest, min(grammar.min_depth, deepest - 1), -1), count)
    return genomes_of([_genome(grammar.table, target, stream) for target in targets.tolist()])


@kernel
def _genome(table: RuleTable, target: int, stream: np.ndarray) -> np.ndarray:
    """The codons of a new tree in the order that mapping reads them, then a random tail."""
    tree = _grow(table, target, stream)
    genome = np.empty(len(tree) + len(tree) // 2, CODON)
    pending = [0]
    for used in range(len(tree)):
        rule, _, production, first_child = tree[pending.pop()]
        choices, choice = table.first[rule + 1] - table.first[rule], production - table.first[rule]
        turns = (table.codon_values - 1 - choice) // choices + 1
        genome[used] = choice + choices * below(stream, turns)
        for j in range(table.hole_start[production + 1] - table.hole_start[production]):
            pending.append(first_child + j)
    for unused in range(len(tree), len(genome)):
        genome[unused] = below(stream, table.codon_values)
    return genome


@kernel
def _grow(table: RuleTable, target: int, stream: np.ndarray) -> np.ndarray:
    """A row for each expansion. A node's children are adjacent, last one first."""
    tree = np.empty((table.min_codons + _GROWTH_CODONS, 4), np.int64)
    tree[0, _RULE], tree[0, _DEPTH] = 0, 1
    size, spare, reached, open_nodes = 1, _GROWTH_CODONS, False, [0]
    while open_nodes:
        at = below(stream, len(open_nodes))
        node, open_nodes[at] = open_nodes[at], open_nodes[-1]
        open_nodes.pop()
        rule, depth = tree[node, _RULE], tree[node, _DEPTH]
        production = _choose(table, rule, target - depth + 1, spare, not reached, stream)
        tree[node, _PRODUCTION], tree[node, _FIRST_CHILD] = production, size
        spare -= table.extra_codons[production]
        reached |= depth - 1 + table.min_depth[production] >= target
        for hole in range(table.hole_start[production], table.hole_start[production + 1]):
            tree[size, _RULE], tree[size, _DEPTH] = table.holes[hole], depth + 1
            open_nodes.append(size)
            size += 1
    return tree[:size]


@kernel
def _choose(
    table: RuleTable, rule: int, levels: int, spare: int, deepen: bool, stream: np.ndarray
) -> int:
    """One of the most fitting productions: affordable, then shallow enough, then recursive."""
    chosen, best, equals = -1, -1, 0
    for production in range(table.first[rule], table.first[rule + 1]):
        if table.extra_codons[production] > spare:
            continue
        fits = table.min_depth[production] <= levels
        merit = int(fits) + int(fits and deepen and table.recursive[production])
        if merit > best:
            best, equals = merit, 0
        if merit == best:
            equals += 1
            if below(stream, equals) == 0:
                chosen = production
    return chosen
