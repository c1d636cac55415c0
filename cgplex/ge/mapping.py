"""From genomes to derivations: each codon, modulo a rule's choices, expands the leftmost hole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgplex.selection.stream import kernel, mix

CODON = np.uint16
BURST = 3  # holes pushed whether a production has them or not, which spares a branch


class RuleTable(NamedTuple):
    """A grammar as arrays. Rule 0 is the start.

    Rule r owns the productions `first[r]:first[r + 1]`. The holes of production p, last one first,
    are the rules `holes[hole_start[p]:hole_start[p + 1]]`; `BURST` spare entries follow the last.
    """

    first: np.ndarray
    hole_start: np.ndarray
    holes: np.ndarray
    moves: np.ndarray  # see `moves_of`
    min_depth: np.ndarray  # per production, of the tree that it starts
    extra_codons: np.ndarray  # per production, beyond the fewest that its rule needs
    recursive: np.ndarray  # per production
    min_codons: int
    codon_values: int


class Ragged(NamedTuple):
    """Rows of different lengths: row i is `values[start[i]:start[i + 1]]`."""

    values: np.ndarray
    start: np.ndarray

    def row(self, index: int) -> np.ndarray:
        return self.values[self.start[index] : self.start[index + 1]]


class Population(NamedTuple):
    """Genomes with what they map to. An invalid one has an empty derivation and zero sizes."""

    genomes: Ragged
    derivations: Ragged  # the production of each expansion
    codons: np.ndarray  # used ones
    nodes: np.ndarray
    depth: np.ndarray
    digest: np.ndarray  # equal for equal derivations


def genomes_of(rows: Sequence[np.ndarray]) -> Ragged:
    """Join genomes into one array."""
    return Ragged(np.concatenate(rows).astype(CODON), np.cumsum([0, *map(len, rows)]))


def moves_of(first: np.ndarray, hole_start: np.ndarray) -> np.ndarray:
    """A word for each rule and each codon below 256, then one for each production.

    It holds the production (16 bits), its `hole_start` (24) and its number of holes (24). Each
    codon waits for the one before it, so one look-up in place of a division and three more is
    what sets the speed of mapping.
    """
    moves = np.arange(first[-1]) | hole_start[:-1] << 16 | np.diff(hole_start) << 40
    chosen = first[:-1, None] + np.arange(256) % np.diff(first)[:, None]
    return np.concatenate([moves[chosen].ravel(), moves]).astype(np.uint64)


@kernel
def map_genomes(table: RuleTable, genomes: Ragged, max_depth: int) -> Population:
    """Map every genome, without wrapping."""
    count = len(genomes.start) - 1
    steps, start = np.empty(len(genomes.values), np.uint16), np.zeros(count + 1, np.int64)
    sizes, digest = np.zeros((3, count), np.int64), np.zeros(count, np.uint64)
    longest = max([genomes.start[i + 1] - genomes.start[i] for i in range(count)])
    stack = np.empty(longest + len(table.holes) + 1, np.uint64)
    for i in range(count):
        genome = genomes.values[genomes.start[i] : genomes.start[i + 1]]
        sizes[0, i], sizes[1, i], sizes[2, i], digest[i] = _derive(
            table, genome, max_depth, stack, steps[start[i] :]
        )
        start[i + 1] = start[i] + sizes[0, i]
    return Population(genomes, Ragged(steps, start), sizes[0], sizes[1], sizes[2], digest)


@kernel
def _derive(
    table: RuleTable, genome: np.ndarray, max_depth: int, stack: np.ndarray, steps: np.ndarray
) -> tuple[int, int, int, np.uint64]:
    """Write the derivation to `steps`, and return its codons, nodes, depth and digest.

    An open hole is one word: its depth in the high half and its rule in the low half.
    Indices are unsigned so that no code is made to handle negative ones.
    """
    u = np.uint64
    first, holes, moves = table.first, table.holes, table.moves
    stack[0] = u(1 << 32)
    open_holes, leaves, deepest, digest = 1, 0, 0, u(0)
    for used in range(len(genome)):
        open_holes -= 1
        hole, codon = stack[u(open_holes)], u(genome[used])
        rule, depth = hole & u(0xFFFFFFFF), hole >> u(32)
        if codon < 256:
            move = moves[rule * u(256) + codon]
        else:
            choice = np.int64(codon) % (first[rule + u(1)] - first[rule])
            move = moves[256 * (len(first) - 1) + first[rule] + choice]
        begin, arity = np.int64(move >> u(16) & u(0xFFFFFF)), int(np.int64(move >> u(40)))
        steps[used], digest = move & u(0xFFFF), mix(digest + move + u(1))
        level = (depth + u(1)) << u(32)
        for j in range(BURST):
            stack[u(open_holes + j)] = level | holes[u(begin + j)]
        for j in range(BURST, arity):
            stack[u(open_holes + j)] = level | holes[u(begin + j)]
        open_holes += arity
        leaves += arity == 0
        deepest = max(deepest, int(np.int64(depth)) + 1)
        if deepest > max_depth or used + open_holes >= len(genome):
            break
        if open_holes == 0:
            return used + 1, used + 1 + leaves, deepest, digest
    return 0, 0, 0, u(0)
