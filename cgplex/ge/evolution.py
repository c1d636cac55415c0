"""One run: score, choose parents, cross, mutate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cgplex.compiling import interrupt_deferred
from cgplex.errors import CgplexError
from cgplex.ge.grammar import Grammar
from cgplex.ge.initialisation import pi_grow
from cgplex.ge.mapping import Population, map_genomes
from cgplex.ge.problems import Errors, LogicProblem, Problem, Scorer
from cgplex.ge.results import Generation, Run
from cgplex.ge.settings import CRITERIA, Settings
from cgplex.ge.variation import MAX_LENGTH, crossover, mutate
from cgplex.selection import Selection, lexicase, tournament
from cgplex.selection.bits import BitMatrix
from cgplex.selection.stream import stream_from

_MAX_FIRST_CODONS = 10**8


@dataclass(frozen=True)
class _Scored:
    """A population, and the errors of its valid members."""

    population: Population
    valid: np.ndarray
    errors: Errors
    means: np.ndarray


@dataclass(frozen=True, order=True)
class _Champion:
    """The smallest of a population's most accurate members."""

    error: float
    nodes: int
    population: Population = field(compare=False)
    index: int = field(compare=False)


def run_once(
    problem: Problem | LogicProblem,
    settings: Settings,
    seed: np.random.SeedSequence,
    on_generation: Callable[[Generation], None] | None = None,
) -> Run:
    """Evolve one population. The seed decides everything, the test split included."""
    grammar, size = problem.grammar, settings.population or problem.population
    _check_room(grammar, settings, size)
    rng = np.random.default_rng(seed)
    train, test = problem.scorers(rng)
    stream, elites = stream_from(rng), max(round(settings.elitism * size), settings.elitism > 0)

    with interrupt_deferred():
        genomes = pi_grow(grammar, size, min(settings.initial_depth, settings.max_depth), stream)
        first = map_genomes(grammar.table, genomes, settings.max_depth)
    scored = _score(first, train)
    best, history, parents = _champion(scored), [], None
    for generation in range(settings.generations + 1):
        if generation:
            kept = scored.valid[np.argsort(scored.means, kind="stable")[:elites]]
            parents = _select(scored, size - len(kept), settings, rng)
            chosen = scored.valid[parents.indices]
            scored = _score(
                _breed(grammar, scored.population, chosen, kept, settings, stream), train
            )
            best = min(best, _champion(scored))
        history.append(_describe(generation, scored, parents))
        if on_generation:
            on_generation(history[-1])

    test_error = float(_means(test(best.population, np.array([best.index])))[0]) if test else None
    return Run(
        grammar.individual(best.population, best.index), best.error, test_error, tuple(history)
    )


def _select(scored: _Scored, count: int, settings: Settings, rng: np.random.Generator) -> Selection:
    if settings.selection == "tournament":
        return tournament(scored.means[:, None], count, rng, entrants=settings.entrants)
    sizes = None
    if settings.selection == "lexi2":
        columns = [getattr(scored.population, name) for name in settings.tiebreak]
        sizes = np.column_stack(columns)[scored.valid]
    epsilon: Any = settings.epsilon
    return lexicase(scored.errors, count, rng, epsilon=epsilon, sizes=sizes)


@interrupt_deferred()
def _breed(
    grammar: Grammar,
    population: Population,
    parents: np.ndarray,
    elites: np.ndarray,
    settings: Settings,
    stream: np.ndarray,
) -> Population:
    table = grammar.table
    genomes = crossover(population, parents, elites, settings.crossover, stream)
    crossed = map_genomes(table, genomes, settings.max_depth)  # to learn which codons are used
    mutate(crossed, len(parents), settings.mutation, table.codon_values, stream)
    return map_genomes(table, genomes, settings.max_depth)


def _score(population: Population, scorer: Scorer) -> _Scored:
    valid = np.flatnonzero(population.codons)
    if not len(valid):
        raise CgplexError("Every individual is invalid. Raise `elitism` or `max_depth`.")
    errors = scorer(population, valid)
    return _Scored(population, valid, errors, _means(errors))


def _means(errors: Errors) -> np.ndarray:
    if isinstance(errors, BitMatrix):
        return errors.row_means()
    # Huge errors add up to infinity, and infinities of both signs to NaN, which is worst.
    with np.errstate(over="ignore", invalid="ignore"):
        return np.fmin(errors.mean(axis=1), np.inf)


def _champion(scored: _Scored) -> _Champion:
    error = scored.means.min()
    tied = scored.valid[scored.means == error]
    winner = tied[scored.population.nodes[tied].argmin()]
    return _Champion(float(error), scored.population.nodes[winner], scored.population, winner)


def _describe(generation: int, scored: _Scored, parents: Selection | None) -> Generation:
    population, valid, means = scored.population, scored.valid, scored.means
    size, finite = len(population.codons), means[np.isfinite(means)]
    possible_errors = scored.errors.columns + 1 if isinstance(scored.errors, BitMatrix) else size
    tiebreaks = (*parents.by_tiebreak, 0, 0, 0)[: len(CRITERIA)] if parents else ()
    return Generation(
        generation,
        float(means.min()),
        float(finite.mean()) if len(finite) else np.inf,
        float(np.diff(population.genomes.start)[valid].mean()),
        float(population.nodes[valid].mean()),
        float(population.depth[valid].mean()),
        size - len(valid),
        _distinct(means) / possible_errors,
        _distinct(population.digest[valid]) / size,
        *((parents.by_error, *tiebreaks, parents.at_random) if parents else ()),
    )


def _distinct(values: np.ndarray) -> int:
    """Several times faster than `np.unique`, which hashes whole numbers."""
    ordered = np.sort(values)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _check_room(grammar: Grammar, settings: Settings, size: int) -> None:
    if grammar.min_depth > settings.max_depth:
        raise CgplexError(
            f"{grammar.source}: its shallowest tree has depth {grammar.min_depth}, "
            f"but `max_depth` is {settings.max_depth}. Raise that."
        )
    limit = min(MAX_LENGTH // 2, _MAX_FIRST_CODONS // size)
    if grammar.table.min_codons > limit:
        raise CgplexError(
            f"{grammar.source}: even its smallest expression takes over {limit:,} codons, "
            f"too many for a population of {size}. Give its rules shorter alternatives."
        )
