from itertools import pairwise

import numpy as np
import pytest

from cgplex.errors import CgplexError
from cgplex.ge import Grammar, LogicProblem, Problem, Samples, benchmark, evolve
from cgplex.ge.initialisation import pi_grow
from cgplex.ge.mapping import genomes_of, map_genomes
from cgplex.ge.variation import crossover, mutate
from cgplex.selection.stream import stream_from

TEN_LETTERS = Grammar.parse("<s> ::= " + "<c>" * 9 + "\n<c> ::= a | b")  # always uses 10 codons


@pytest.fixture
def stream():
    return stream_from(np.random.default_rng(0))


def rows(genomes):
    return [genomes.row(i).tolist() for i in range(len(genomes.start) - 1)]


@pytest.mark.parametrize(("name", "shallowest"), [("mux11", 3), ("parity5", 3), ("car", 5)])
def test_pi_grow_ramps_depths_and_adds_half_as_a_tail(stream, name, shallowest):
    grammar, depths = benchmark(name).grammar, range(shallowest, 11)
    population = map_genomes(grammar.table, pi_grow(grammar, 20 * len(depths), 10, stream), 90)
    assert sorted(population.depth) == sorted([*depths] * 20)
    assert (np.diff(population.genomes.start) == population.codons * 3 // 2).all()
    assert population.genomes.values.max() == 255


def test_crossover_swaps_ends_cut_within_the_used_codons(stream):
    one, other = list(range(30)), list(range(100, 120))
    population = map_genomes(TEN_LETTERS.table, genomes_of([one, other]), 90)
    *children, elite = rows(
        crossover(population, np.tile([0, 1], 2000), np.array([1]), 0.8, stream)
    )
    pairs = [(tuple(a), tuple(b)) for a, b in zip(children[::2], children[1::2], strict=True)]
    crossed = [pair for pair in pairs if pair != (tuple(one), tuple(other))]
    cuts = [(i, j) for i in range(1, 11) for j in range(1, 11)]
    assert set(crossed) == {((*one[:i], *other[j:]), (*other[:j], *one[i:])) for i, j in cuts}
    assert len(crossed) / len(pairs) == pytest.approx(0.8, abs=0.03)
    assert elite == other


@pytest.mark.parametrize("rate", [0.0, 0.1, 1.0])
def test_mutation_touches_used_codons_at_its_rate(stream, rate):
    population = map_genomes(TEN_LETTERS.table, genomes_of([[999] * 15] * 4001), 90)
    mutate(population, 4000, rate, 256, stream)
    changed = np.array(rows(population.genomes)) != 999
    assert changed[:-1, :10].mean(axis=0) == pytest.approx([rate] * 10, abs=0.02)
    assert not changed[:, 10:].any()
    assert not changed[-1].any()


def test_lexi2_solves_the_multiplexer_with_far_fewer_nodes():
    lexi2, plain = (evolve("mux11", selection=s, runs=2, jobs=1) for s in ("lexi2", "lexicase"))
    assert [run.train_error for run in lexi2.runs] == [0, 0]
    small, large = (sum(run.history[-1].mean_nodes for run in r.runs) for r in (lexi2, plain))
    assert small < large / 4


def test_the_history_adds_up():
    run = evolve("mux6", tiebreak="nodes,depth", population=200, generations=30, max_depth=8).best
    assert [row.generation for row in run.history] == list(range(31))
    assert all(after.best_error <= before.best_error for before, after in pairwise(run.history))
    assert {sum(row[-5:]) for row in run.history[1:]} == {198}
    assert sum(row.by_tiebreak_2 for row in run.history) > 0
    assert sum(row.by_tiebreak_3 for row in run.history) == 0
    assert sum(row.invalid for row in run.history) > 0
    assert max(row.mean_depth for row in run.history) <= 8
    assert benchmark("mux6").grammar.map(run.individual.genome) == run.individual


def test_diversities():
    problem = LogicProblem(Grammar.parse("<e> ::= x[0] | x[1] | 1"), Samples(np.eye(2), [1, 0]))
    first = evolve(problem, population=50, generations=0).best.history[0]
    assert (first.fitness_diversity, first.remainders_diversity) == (3 / 3, 3 / 50)


def test_the_test_rows_are_held_out():
    rng = np.random.default_rng(0)
    noise = Samples(rng.random((100, 11)) < 0.5, rng.random(100) < 0.5)
    run = evolve(LogicProblem(benchmark("mux11").grammar, noise, 0.5), generations=60).best
    assert run.train_error < 0.15
    assert run.test_error > 0.3


def test_jobs_change_nothing_and_seeds_do():
    one, two = (evolve("car", runs=3, generations=4, population=60, jobs=n) for n in (1, 2))
    assert one == two
    assert len({run.history for run in one.runs}) == 3
    assert evolve("car", generations=4, population=60, seed=1).best != one.runs[0]


def test_the_random_streams_are_those_of_the_documented_results():
    last = evolve("mux6", population=100, generations=40).best.history[-1]
    assert (last.by_error, last.by_tiebreak_1, last.at_random, last.invalid) == (0, 0, 99, 0)
    assert last.mean_length == pytest.approx(70.8800)


def test_infinities_of_both_signs_are_worst():
    errors = {"a": [np.nan, -np.inf], "b": [1.0, 2.0], "c": [1e308, 1e308]}
    problem = Problem(Grammar.parse("<e> ::= a | b | c"), errors.__getitem__)
    run = evolve(problem, population=30, generations=1).best
    assert (run.expression, run.train_error) == ("b", 1.5)


@pytest.mark.parametrize("options", [{"epsilon": "semi_dynamic"}, {"selection": "tournament"}])
def test_a_function_with_continuous_errors(options):
    x = np.linspace(-1, 1, 9)

    def errors(expression):
        with np.errstate(all="ignore"):
            return abs(eval(expression, {"x": x}) - (x * x + x))

    grammar = Grammar.parse("<e> ::= (<e> + <e>) | (<e> * <e>) | (<e> / <e>) | x | x")
    run = evolve(Problem(grammar, errors), population=80, generations=8, initial_depth=5, **options)
    assert run.best.train_error < 1e-12
    assert np.isfinite(run.best.history[0].mean_error)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ("mux12", {}, "Did you mean 'mux11'"),
        ("mux3", {"tiebreak": "node"}, "Did you mean 'nodes'"),
        ("mux3", {"generation": 3}, "Did you mean 'generations'"),
        ("mux3", {"selection": "tournament", "epsilon": "static"}, "epsilon is for"),
        (TEN_LETTERS, {}, "evolve takes"),
        (Problem(TEN_LETTERS, lambda text: None), {}, "one number for each case"),
        (Problem(TEN_LETTERS, lambda text: [0] * text.count("a")), {}, "one number for each case"),
    ],
)
def test_mistakes_are_named(problem, options, message):
    with pytest.raises(CgplexError, match=message):
        evolve(problem, **options)
