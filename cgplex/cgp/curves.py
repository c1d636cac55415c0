"""Solving all of a sum's curves at once, by logistic regression."""

from dataclasses import dataclass

import numpy as np

from cgplex.cgp.graph import Node, SumNode
from cgplex.cgp.logistic import KNOTS, STIFFNESS, UNITS_PER_LOGIT, basis, place_knots, slopes
from cgplex.cgp.pixels import PixelSample
from cgplex.compiling import compiled
from cgplex.operators.evidence import EVEN_ODDS, MAX_UNITS, UNITS_PER_GREY, Curve, curve_table

FLAT: Curve = (0, 0), (255, 0)
IDENTITY: Curve = (0, -EVEN_ODDS * UNITS_PER_GREY), (255, (255 - EVEN_ODDS) * UNITS_PER_GREY)


@dataclass(frozen=True)
class SolvedSum:
    """A sum, its loss, and about how much the loss would rise without each term."""

    node: SumNode
    loss: float
    worth: np.ndarray


def carries(total: SumNode, node: Node) -> bool:
    """Earlier evidence for the same target is held toward itself, and other terms toward flat."""
    earlier = [n for n in total.inputs if isinstance(n, SumNode) and n.target == total.target]
    return bool(earlier) and node == earlier[0]


def with_term(total: SumNode, node: Node) -> SumNode:
    return SumNode((*total.inputs, node), (*total.curves, FLAT), total.bias, total.target)


def without_term(total: SumNode, term: int, sample: PixelSample) -> SumNode:
    """With the bias taking over what that term gave on average."""
    lost = round(curve_table(total.curves[term])[sample(total.inputs[term])].mean())
    inputs = total.inputs[:term] + total.inputs[term + 1 :]
    curves = total.curves[:term] + total.curves[term + 1 :]
    return SumNode(inputs, curves, total.bias + lost, total.target)


def solving_work(total: SumNode, sample: PixelSample, steps: int) -> float:
    terms = len(total.inputs)
    return (len(sample.truth) / 30_000 * (2.5 + 0.8 * terms) + 0.6 + 0.15 * terms) * (steps + 1) / 4


def solve(start: SumNode, sample: PixelSample, steps: int) -> SolvedSum:
    """Take some of Newton's steps from the present curves, with the knots placed anew."""
    values, terms = np.array([sample(node) for node in start.inputs]), len(start.inputs)
    tables = np.array([curve_table(curve) for curve in start.curves]) / UNITS_PER_LOGIT
    priors = np.array([curve_table(IDENTITY if carries(start, n) else FLAT) for n in start.inputs])
    priors = priors / UNITS_PER_LOGIT
    bias, data = start.bias / UNITS_PER_LOGIT, (sample.truth, sample.weights)
    _, gradient, bend = slopes(_add(values, tables, bias), *data)
    greys = np.array([place_knots(mass) for mass in _histograms(values, bend + np.abs(gradient))])
    bases = np.array([basis(each) for each in greys])
    heights = np.append(np.take_along_axis(tables - priors, greys, 1), bias)
    stiffness = np.pad(np.kron(np.eye(terms), STIFFNESS), (0, 1))

    def measure(heights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        curves = priors + np.einsum("tgk,tk->tg", bases, heights[:-1].reshape(terms, KNOTS))
        return slopes(_add(values, curves, heights[-1]), *data)

    loss, gradient, bend = measure(heights)
    for step in range(steps):
        if step % 2 == 0:
            mass = bend.sum() + 1e-12
            ridge = mass * stiffness
            curvature = _curvature(values, bases, bend) + ridge + 1e-6 * mass * np.eye(len(heights))
        pull = np.einsum("tgk,tg->tk", bases, _histograms(values, gradient))
        move = np.linalg.solve(curvature, np.append(pull, gradient.sum()) - ridge @ heights)
        for length in (1, 0.4, 0.1):  # Without a line search, rare foreground diverges.
            moved = heights + length * move
            after = measure(moved)
            if after[0] + moved @ ridge @ moved / 2 < loss + heights @ ridge @ heights / 2:
                heights, (loss, gradient, bend) = moved, after
                break

    spread, differences = np.linalg.inv(curvature), np.diff(np.eye(KNOTS), axis=0)
    curves, worth = [], []
    for term in range(terms):
        own = slice(term * KNOTS, (term + 1) * KNOTS)
        rises = differences @ (heights[own] + priors[term][greys[term]])
        doubt = differences @ spread[own, own] @ differences.T
        worth.append(rises @ np.linalg.solve(doubt, rises) / 2)
        at = np.union1d(greys[term], [0, 255]) if priors[term].any() else greys[term]
        table = _whole(priors[term] + bases[term] @ heights[own])
        curves.append(tuple(zip(at.tolist(), table[at].tolist(), strict=True)))
    solved = SumNode(start.inputs, tuple(curves), int(_whole(heights[-1])), start.target)
    return SolvedSum(solved, loss, np.array(worth))


def _whole(logits: np.ndarray) -> np.ndarray:
    return np.rint(logits * UNITS_PER_LOGIT).clip(-MAX_UNITS, MAX_UNITS).astype(int)


def _curvature(values: np.ndarray, bases: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """Of the loss, by every knot's height and the bias. A pixel touches two knots of each term."""
    lower = (bases[..., :-1] + bases[..., 1:]).argmax(axis=2)
    along = np.take_along_axis(bases, lower[..., None] + 1, 2)[..., 0]
    pairs = _pair_sums(values, lower.astype(np.uint8), along, bend)
    # A term's shares add up to 1, as the bias's does.
    with_bias = pairs[:, :KNOTS].sum(axis=1)
    return np.block([[pairs, with_bias[:, None]], [with_bias, bend.sum()]])


@compiled()
def _pair_sums(
    values: np.ndarray, lower: np.ndarray, along: np.ndarray, bend: np.ndarray
) -> np.ndarray:
    terms = len(values)
    moments = np.zeros((terms, KNOTS, terms * KNOTS, 4))
    knots, shares = np.empty(terms, np.uint64), np.empty(terms)
    for i in range(len(bend)):
        for a in range(terms):
            knot, share = lower[a, values[a, i]], along[a, values[a, i]]
            knots[a], shares[a] = a * KNOTS + knot, share
            weight, weighted, row = bend[i], bend[i] * share, moments[a, knot]
            for b in range(a + 1):
                other, other_share = knots[b], shares[b]
                row[other, 0] += weight
                row[other, 1] += weighted
                row[other, 2] += weight * other_share
                row[other, 3] += weighted * other_share
    sums = np.zeros((terms * KNOTS + 1, terms * KNOTS + 1))
    for p in range(terms * KNOTS):
        for q in range((p // KNOTS + 1) * KNOTS):
            plain, by_p, by_q, by_both = moments[p // KNOTS, p % KNOTS, q]
            sums[p, q] += plain - by_p - by_q + by_both
            sums[p + 1, q] += by_p - by_both
            sums[p, q + 1] += by_q - by_both
            sums[p + 1, q + 1] += by_both
    for p in range(terms * KNOTS):
        for q in range(p):
            sums[q, p] = sums[p, q]
    return sums[:-1, :-1]


@compiled()
def _add(values: np.ndarray, tables: np.ndarray, bias: float) -> np.ndarray:
    logits = np.full(values.shape[1], bias)
    for term in range(len(values)):
        for i in range(len(logits)):
            logits[i] += tables[term, values[term, i]]
    return logits


@compiled()
def _histograms(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(values), 256))
    for i in range(len(weights)):
        for term in range(len(values)):
            sums[term, values[term, i]] += weights[i]
    return sums
