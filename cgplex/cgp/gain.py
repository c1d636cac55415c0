"""Judging a branch without solving its curve: what one Newton step on it would save."""

import numpy as np

from cgplex.cgp.graph import Node, SumNode
from cgplex.cgp.logistic import KNOTS, STIFFNESS, UNITS_PER_LOGIT, basis, place_knots, slopes
from cgplex.cgp.pixels import PixelSample
from cgplex.compiling import compiled
from cgplex.operators.evidence import curve_table

CAUTION, SCREEN_CAUTION = 1.5, 0.5
"""The standard errors across images that are taken off a saving."""
DAMPING = 0.1
# The columns of a pixel's row, before those of the sum's other terms.
GRADIENT, PULL, BEND, OTHERS, COLUMNS = 0, 1, 2, 3, 16
TERMS = COLUMNS - OTHERS


class Gain:
    """The loss that a new term would save, with the other terms rescaled.

    Each case gets a free offset, so that telling the images apart earns nothing. A saving that
    varies from image to image is cut, since it may not hold on others.
    """

    def __init__(self, given: SumNode, sample: PixelSample) -> None:
        columns = np.zeros((len(sample.truth), TERMS))
        logits = np.full(len(sample.truth), given.bias / UNITS_PER_LOGIT)
        for number, (node, curve) in enumerate(zip(given.inputs, given.curves, strict=True)):
            term = (curve_table(curve) / UNITS_PER_LOGIT)[sample(node)]
            columns[:, number % TERMS] += term
            logits += term
        _, gradient, bend = slopes(logits, sample.truth, sample.weights)
        self._rows, products = _centred_rows(columns, gradient, bend, sample.ends)
        self._sample, self._parts = sample, []
        for ends in (sample.screen_ends, sample.ends):
            own, mass = products[: len(ends)], bend[: ends[-1]].sum() + 1e-9
            inverse = np.linalg.inv(own[..., OTHERS:].sum(axis=0) + 1e-6 * mass * np.eye(TERMS))
            rescaling = own[..., GRADIENT] @ inverse
            self._parts.append((ends, sample.images[: len(ends)], inverse, rescaling))

    def on_screen(self, node: Node) -> float:
        values = self._sample.on_screen(node)
        return float(_gain(values, self._rows, *self._parts[0], SCREEN_CAUTION))

    def __call__(self, node: Node) -> float:
        return float(_gain(self._sample(node), self._rows, *self._parts[1], CAUTION))


@compiled()
def _centred_rows(
    columns: np.ndarray, gradient: np.ndarray, bend: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's row, less its case's mean, and for each case the terms times its rows."""
    rows, start = np.empty((len(bend), COLUMNS), np.float32), 0
    products = np.zeros((len(ends), TERMS, COLUMNS))
    for case, end in enumerate(ends):
        total = bend[start:end].sum() + 1e-30
        means = np.zeros(TERMS)
        offset = gradient[start:end].sum() / total
        for i in range(start, end):
            share = bend[i] / total
            for j in range(TERMS):
                means[j] += share * columns[i, j]
        for i in range(start, end):
            rows[i, GRADIENT] = gradient[i] - bend[i] * offset
            rows[i, PULL], rows[i, BEND] = abs(rows[i, GRADIENT]), bend[i]
            for j in range(TERMS):
                rows[i, OTHERS + j] = bend[i] * (columns[i, j] - means[j])
            for j in range(TERMS):
                centred = columns[i, j] - means[j]
                if centred != 0:
                    for k in range(COLUMNS):
                        products[case, j, k] += centred * rows[i, k]
        start = end
    return rows, products


@compiled()
def _gain(
    values: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    images: np.ndarray,
    inverse: np.ndarray,
    rescaling: np.ndarray,
    caution: float,
) -> float:
    sums, by_case = np.zeros((256, COLUMNS), np.float32), np.zeros((2, len(ends), 256), np.float32)
    start = 0
    for case, end in enumerate(ends):
        for i in range(start, end):
            grey = values[i]
            by_case[0, case, grey] += rows[i, GRADIENT]
            by_case[1, case, grey] += rows[i, BEND]
            for j in range(COLUMNS):
                sums[grey, j] += rows[i, j]
        start = end
    mass, pulled, bent = np.empty(256), 0.0, 1e-30
    for grey in range(256):
        mass[grey] = sums[grey, PULL] + sums[grey, BEND]
        pulled, bent = pulled + sums[grey, PULL], bent + sums[grey, BEND]
    shares = basis(place_knots(mass))

    # From greys to knots. Where the model is sure and wrong, the curvature is too small to trust a
    # whole step, so it is damped.
    damping = 1 + DAMPING * pulled / bent
    curvature, cross = np.zeros((KNOTS, KNOTS)), np.zeros((KNOTS, TERMS))
    pulls, bends = np.zeros((len(ends), KNOTS)), np.zeros((len(ends), KNOTS))
    for grey in range(256):
        excess = max(sums[grey, PULL] - sums[grey, BEND] * pulled / bent, 0.0)
        for k in range(KNOTS):
            share = shares[grey, k]
            if share > 0 and mass[grey] > 0:
                for m in range(KNOTS):
                    own = damping * sums[grey, BEND] + DAMPING * excess
                    curvature[k, m] += share * shares[grey, m] * own
                for j in range(TERMS):
                    cross[k, j] += share * sums[grey, OTHERS + j]
                for case in range(len(ends)):
                    pulls[case, k] += share * by_case[0, case, grey]
                    bends[case, k] += share * by_case[1, case, grey]

    # Take out what rescaling the other terms, and each case's offset, would do anyway.
    pull, masses = np.zeros(KNOTS), np.empty(len(ends))
    for case in range(len(ends)):
        masses[case] = bends[case].sum() + 1e-30
    for k in range(KNOTS):
        for j in range(TERMS):
            through = 0.0
            for i in range(TERMS):
                through += cross[k, i] * inverse[i, j]
            for m in range(KNOTS):
                curvature[k, m] -= damping * through * cross[m, j]
        for case in range(len(ends)):
            for j in range(TERMS):
                pulls[case, k] -= rescaling[case, j] * cross[k, j]
            pull[k] += pulls[case, k]
            for m in range(KNOTS):
                curvature[k, m] -= bends[case, k] * bends[case, m] / masses[case]
        for m in range(KNOTS):
            curvature[k, m] += (bent + 1e-9) * STIFFNESS[k, m]

    step, savings = _solved(curvature, pull), np.zeros(len(ends))
    for case in range(len(ends)):
        for k in range(KNOTS):
            savings[case] += pulls[case, k] * step[k]
    saved, surprises, variance = savings.sum(), np.zeros(images.max() + 1), 0.0
    for case in range(len(ends)):
        surprises[images[case]] += savings[case] - saved * masses[case] / bent
    for surprise in surprises:
        variance += surprise**2
    sure = max(saved - caution * np.sqrt(variance), 0.05 * saved)
    return sure**2 / (2 * saved) if saved > 0 else 0.0


@compiled(error_model="numpy")
def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Gauss-Jordan, in place. numba's own solver would load SciPy, and takes long to compile."""
    for k in range(len(right)):
        for row in range(len(right)):
            if row != k:
                factor = matrix[row, k] / matrix[k, k]
                right[row] -= factor * right[k]
                for column in range(k, len(right)):
                    matrix[row, column] -= factor * matrix[k, column]
    for k in range(len(right)):
        right[k] /= matrix[k, k]
    return right
