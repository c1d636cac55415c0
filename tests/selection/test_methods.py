from collections import Counter
from fractions import Fraction
from itertools import permutations
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cgplex.errors import CgplexError
from cgplex.selection import lexicase, tournament
from cgplex.selection.bits import BitMatrix, pack, transpose, unpack

DRAWS = 40_000

# The worked examples of La Cava, Helmuth, Spector and Moore.
DISCRETE = [[2, 2, 4, 2], [1, 2, 4, 3], [2, 2, 3, 4], [0, 2, 5, 5], [0, 3, 5, 2]]
EPSILONS = ("static", "semi_dynamic", "dynamic")
CONTINUOUS = [
    [0.0, 1.1, 2.2, 3.0, 5.0],
    [0.1, 1.2, 2.0, 2.0, 6.0],
    [0.2, 1.0, 2.1, 1.0, 7.0],
    [1.0, 2.1, 0.2, 0.0, 8.0],
    [1.1, 2.2, 0.0, 4.0, 4.0],
    [1.2, 2.0, 0.1, 5.0, 3.0],
    [2.0, 0.1, 1.2, 6.0, 2.0],
    [2.1, 0.2, 1.0, 7.0, 1.0],
    [2.2, 0.0, 1.1, 8.0, 0.0],
]


def rng(seed=0):
    return np.random.default_rng(seed)


def shares(selection, candidates):
    return np.bincount(selection.indices, minlength=candidates) / len(selection.indices)


def deviation(values):
    return median(abs(value - median(values)) for value in values)


def exact(errors, epsilon, sizes):
    """Each candidate's chance and each step's, by trying every order of cases and criteria."""
    columns, criteria = errors.T.astype(float).tolist(), sizes.T.tolist()
    orders = [(a, b) for a in permutations(columns) for b in permutations(criteria)]
    chances, steps = np.zeros(len(errors)), Counter()
    for cases, tiebreaks in orders:
        pool = list(range(len(errors)))
        for case in cases:
            here = [case[i] for i in pool]
            margin = deviation(here if epsilon == "dynamic" else case) if epsilon else 0
            best = min(case if epsilon == "static" else here)
            pool = [i for i in pool if case[i] <= best + margin] or pool
        step = 0
        for size in tiebreaks:
            step += len(pool) > 1
            pool = [i for i in pool if size[i] == min(size[j] for j in pool)]
        steps[step + (len(pool) > 1)] += 1 / len(orders)
        chances[pool] += 1 / len(pool) / len(orders)
    return chances, [steps[step] for step in range(len(criteria) + 2)]


@pytest.mark.parametrize(
    ("errors", "epsilon", "published"),
    [
        (DISCRETE, None, "1/4 0 1/3 5/24 5/24"),
        (CONTINUOUS, None, "1/5 0 0 1/5 1/5 0 0 0 2/5"),
        (CONTINUOUS, "static", "0 3/20 3/20 3/10 0 0 2/15 2/15 2/15"),
        (CONTINUOUS, "semi_dynamic", "1/15 7/60 7/60 1/5 1/20 1/20 2/15 2/15 2/15"),
        (CONTINUOUS, "dynamic", "1/30 1/5 7/60 1/6 1/20 1/30 2/15 13/60 1/20"),
    ],
)
def test_published_probabilities(errors, epsilon, published):
    expected = np.array([float(Fraction(chance)) for chance in published.split()])
    found = shares(lexicase(errors, 200_000, rng(), epsilon=epsilon), len(errors))
    assert found == pytest.approx(expected, abs=0.004)
    assert not found[expected == 0].any()


@pytest.mark.parametrize(
    ("dtype", "epsilon"), [(bool, None)] + [(int, e) for e in (None, *EPSILONS)]
)
@given(data=st.data())
def test_agrees_with_enumeration(dtype, epsilon, data):
    candidates, cases, criteria = (data.draw(st.integers(*r)) for r in [(1, 7), (1, 4), (0, 3)])
    source = rng(data.draw(st.integers(0, 999)))
    rows = source.integers(0, 2 if dtype is bool else 5, (candidates, cases)).astype(dtype)
    errors = rows[source.integers(0, candidates, candidates)]
    sizes = source.integers(0, 3, (candidates, criteria))
    chosen = lexicase(errors, DRAWS // 4, rng(), epsilon=epsilon, sizes=sizes)
    chances, steps = exact(errors, epsilon, sizes)
    assert shares(chosen, candidates) == pytest.approx(chances, abs=0.025)
    tally = np.array([chosen.by_error, *chosen.by_tiebreak, chosen.at_random])
    assert tally / (DRAWS // 4) == pytest.approx(steps, abs=0.025)


def test_rare_splitting_cases_are_drawn_evenly():
    errors = np.zeros((3, 2048), bool)
    errors[:, [5, 700, 701, 2047]] = [[0, 0, 1, 1], [1, 0, 0, 1], [1, 1, 1, 0]]
    chances, _ = exact(errors[:, [5, 700, 701, 2047]], None, np.empty((3, 0)))
    assert shares(lexicase(errors, DRAWS, rng()), 3) == pytest.approx(chances, abs=0.01)


def test_bit_and_float_paths_agree_on_a_large_population():
    errors = rng().random((2000, 2048)) < np.linspace(0.02, 0.6, 2000)[:, None]
    fast, plain = (lexicase(e, 4000, rng()).indices for e in (errors, errors.astype(float)))
    assert np.quantile(fast, [0.25, 0.5]) == pytest.approx(np.quantile(plain, [0.25, 0.5]), abs=6)


@pytest.mark.parametrize("epsilon", [None, *EPSILONS])
def test_packed_errors_give_the_same_choices(epsilon):
    errors = rng().random((90, 70)) < 0.3
    packed, plain = (
        lexicase(e, 50, rng(), epsilon=epsilon) for e in (BitMatrix.of(errors), errors)
    )
    assert packed.indices.tolist() == plain.indices.tolist()


@given(arrays(bool, st.tuples(st.integers(1, 140), st.integers(1, 140))))
def test_bit_transpose(flags):
    assert (unpack(transpose(pack(flags)), len(flags))[: flags.shape[1]] == flags.T).all()


@pytest.mark.parametrize("epsilon", [None, *EPSILONS])
def test_nan_and_infinity_are_worst(epsilon):
    errors = [[np.nan, np.nan, np.nan], [np.inf, np.inf, np.nan], [1.0, 2.0, np.inf]]
    assert set(lexicase(errors, 50, rng(), epsilon=epsilon).indices) == {2}


def test_tournament_follows_the_order_statistics():
    found = shares(tournament([[3], [0], [2], [1]], DRAWS, rng(), entrants=2), 4)
    assert found == pytest.approx([0, 3 / 6, 1 / 6, 2 / 6], abs=0.01)


def test_tournament_ties_go_to_the_smaller():
    chosen = tournament([[0, 1], [1, 0], [1, 1]], 20, rng(), sizes=[5, 4, 1])
    assert set(chosen.indices) == {1}
    assert chosen.by_tiebreak == (20,)


@pytest.mark.parametrize("method", [lexicase, tournament])
def test_the_generator_alone_decides(method):
    first, again, other = (method(CONTINUOUS, 99, rng(seed)).indices for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(
    ("errors", "count", "keywords", "message"),
    [
        ([1, 2], 1, {}, r"shape \(candidates, cases\)"),
        (np.empty((0, 3)), 1, {}, r"not \(0, 3\)"),
        ([[1], [1, 2]], 1, {}, "equal length"),
        ([["a"]], 1, {}, "real numbers"),
        ([[1]], -1, {}, "count must be"),
        ([[1]], 1, {"sizes": [1, 2]}, r"\(1,\).*not \(2,\)"),
        ([[1]], 1, {"epsilon": "auto"}, "semi_dynamic"),
    ],
)
def test_mistakes_are_named(errors, count, keywords, message):
    with pytest.raises(CgplexError, match=message):
        lexicase(errors, count, rng(), **keywords)
