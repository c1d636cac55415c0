"""Variable one-point crossover and per-codon mutation, both within the used codons."""

import math

import numpy as np

from cgplex.ge.mapping import CODON, Population, Ragged
from cgplex.selection.stream import below, kernel, uniform

MAX_LENGTH = 100_000  # codons beyond this are cut off


@kernel
def crossover(
    population: Population, parents: np.ndarray, elites: np.ndarray, rate: float, stream: np.ndarray
) -> Ragged:
    """A child for each parent, then a copy of each elite.

    Neighbours in `parents` are paired. Each is cut at a point of its own, and they swap ends.
    """
    codons, start = population.genomes
    sources = np.concatenate((parents, elites))
    cuts, mates = start[sources + 1], np.arange(len(sources))
    for i in range(0, len(parents) - 1, 2):
        if uniform(stream) < rate:
            mates[i], mates[i + 1] = i + 1, i
            for j in (i, i + 1):
                cuts[j] = start[sources[j]] + 1 + below(stream, population.codons[sources[j]])
    new_start = np.zeros(len(sources) + 1, np.int64)
    for i, mate in enumerate(mates):
        length = cuts[i] - start[sources[i]] + start[sources[mate] + 1] - cuts[mate]
        new_start[i + 1] = new_start[i] + min(length, MAX_LENGTH)
    children = np.empty(new_start[-1], CODON)
    for i, mate in enumerate(mates):
        child, head = children[new_start[i] : new_start[i + 1]], cuts[i] - start[sources[i]]
        _fill(child[:head], codons[start[sources[i]] :])
        _fill(child[head:], codons[cuts[mate] :])
    return Ragged(children, new_start)


@kernel
def _fill(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(target)):  # several times faster in numba than assigning a slice
        target[i] = source[i]


@kernel
def mutate(
    population: Population, count: int, rate: float, codon_values: int, stream: np.ndarray
) -> None:
    """In the first `count` genomes, redraw each used codon with probability `rate`, in place.

    All codons of an invalid genome count as used.
    """
    if rate == 0:
        return
    codons, start = population.genomes
    for i in range(count):
        end = start[i] + population.codons[i] if population.codons[i] else start[i + 1]
        at = start[i] + _gap(rate, stream)
        while at < end:
            codons[at] = below(stream, codon_values)
            at += 1 + _gap(rate, stream)


@kernel
def _gap(rate: float, stream: np.ndarray) -> int:
    """How many codons to pass over before the next mutation: a geometric variate."""
    return int(min(math.log1p(-uniform(stream)) / math.log1p(-rate), MAX_LENGTH))
