"""Choosing a parent among candidates whose scores and sizes are given."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgplex.cgp.choice import Chooser
from cgplex.settings import Settings


def candidate(score, size, cost=0.0):
    return SimpleNamespace(score=score, graph=SimpleNamespace(size=size, cost=cost))


def chooser(parent, seed=0, **settings):
    return Chooser(None, parent, None, Settings(**settings), np.random.default_rng(seed))


def winners(parent, *children, **settings):
    every = [parent, *children]
    return {every.index(chooser(parent, seed, **settings).choose(every)) for seed in range(30)}


def test_a_small_but_poor_child_wins_only_without_the_guard():
    parent, poor = candidate(0.9, 8), candidate(0.3, 1)
    assert winners(parent, poor) == {0}
    assert winners(parent, poor, selection="unguarded") == {0, 1}


def test_a_node_must_earn_its_place_and_a_slow_one_more():
    parent = candidate(0.75, 4)  # Here a node costs 0.00125, and the tolerance is 0.001.
    assert winners(parent, candidate(0.76, 5)) == {1}
    assert winners(parent, candidate(0.7501, 6)) == {0}
    assert winners(parent, candidate(0.76, 5, cost=40)) == {0}
    assert 1 in winners(parent, candidate(0.749, 3))


def test_plain_cgp_lets_a_larger_child_win_a_tie():
    assert winners(candidate(0.5, 2), candidate(0.5, 9), selection="best") == {1}


def test_small_losses_do_not_add_up():
    parent = candidate(0.9, 5)
    choose = chooser(parent, tolerance=0.01).choose
    for _ in range(100):
        parent = choose([parent, candidate(parent.score - 0.004, 5), candidate(0, 5)])
    assert parent.score >= 0.89


@given(st.floats(0, 1), st.integers(0, 20), st.integers(0, 20), st.floats(0.002, 0.5))
@pytest.mark.parametrize("selection", ["lexicase", "best"])
def test_a_child_that_racing_may_drop_would_not_have_won(selection, score, size, other, gap):
    parent = candidate(score, size)
    bar = chooser(parent, selection=selection).bar(candidate(0, other).graph, parent)
    assert winners(parent, candidate(bar - gap, other), selection=selection) == {0}
