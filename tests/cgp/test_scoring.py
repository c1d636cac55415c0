"""The search's quick scores, against plain loops over levels, limits and objects."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter

from cgplex.cgp.cases import Case, EmptyFrames
from cgplex.cgp.matching import OUTLINE_WEIGHT, SOFTNESS, best_filters
from cgplex.cgp.thresholds import best_threshold

SEEDS = st.integers(0, 10_000)
TWO_IMAGES = SimpleNamespace(images=2, empty_frames=EmptyFrames())


def case_of(labels, image):
    return Case((), np.int32(labels), (np.uint8(labels > 0) * 255,), image)


@given(SEEDS, st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_one_histogram_gives_the_threshold_with_the_best_mean_iou(seed, height, width, has_claims):
    rng = np.random.default_rng(seed)
    planes = rng.integers(256, size=(2, height, width), dtype=np.uint8)
    labels, claimed = rng.integers(-1, 2, planes.shape), rng.random(planes.shape) < 0.3 * has_claims
    labels[:, 0, 0] = 1

    def ious(level, bright):
        marked = ((planes > level) == bright) & (labels >= 0) & ~claimed
        return (marked & (labels > 0)).sum(axis=(1, 2)) / (marked | (labels > 0)).sum(axis=(1, 2))

    cases, taken = list(map(case_of, labels, range(2))), list(claimed) if has_claims else None
    best = best_threshold(planes, cases, 0, TWO_IMAGES, claimed=taken)
    every = [ious(*cut).mean() for cut in product(range(255), (True, False))]
    assert best.score == pytest.approx(max(every))
    assert best.by_image == pytest.approx(ious(best.level, best.bright))


def test_the_threshold_lies_in_the_middle_of_a_gap():
    labels = np.eye(4)
    cases = [case_of(labels, image) for image in range(2)]
    best = best_threshold([np.uint8(200 - 100 * labels)] * 2, cases, 0, TWO_IMAGES)
    assert best[:3] == (149, False, 1)


def soft_precision(truth, found):
    true = [truth == label for label in np.unique(truth[truth > 0])]
    marked = [found == label for label in np.unique(found[found > 0])]
    marked = [m & (truth >= 0) for m in marked if (truth[m] >= 0).mean() >= 0.5]
    fits = np.zeros(len(marked))
    for mask in true if marked else ():
        ious = [(mask & other).sum() / (mask | other).sum() for other in marked]
        fits[np.argmax(ious)] = max(fits[np.argmax(ious)], *ious)
    matched = np.interp(fits, (0.5 - SOFTNESS, 0.5 + SOFTNESS), (0, 1 - OUTLINE_WEIGHT))
    hits = (matched + np.interp(fits, (0.5, 1), (0, OUTLINE_WEIGHT))).sum()
    return hits / (len(true) + len(marked) - hits)


@given(SEEDS)
def test_one_matching_gives_the_precision_under_every_pair_of_filters(seed):
    rng, limits = np.random.default_rng(seed), ([0, 2, 3, 6], [0, 1, 5])
    truths = np.kron(rng.integers(-1, 6, (2, 4, 4)), np.ones((1, 3, 3), int))
    found = np.where(rng.random(truths.shape) < 0.25, rng.integers(8, size=truths.shape), truths)
    found, measures = found.clip(0), rng.integers(9, size=(2, 2, 8))

    def precisions(first, second):
        kept = (measures[:, 0] >= first) & (measures[:, 1] >= second)
        return [soft_precision(t, f * k[f]) for t, f, k in zip(truths, found, kept, strict=True)]

    every = np.array([[precisions(a, b) for b in limits[1]] for a in limits[0]])
    cases = list(map(case_of, truths, range(2)))
    best = best_filters(zip(found, measures, strict=True), limits, cases, TWO_IMAGES)
    assert best.by_image == pytest.approx(every[best.places])
    assert best.score == pytest.approx(every[best.places].mean())
    smoothed = uniform_filter(every.mean(axis=2), 3, mode="mirror")
    assert smoothed[best.places] == pytest.approx(smoothed.max())


@pytest.mark.parametrize(("excess", "factor"), [(0, 1), (1, 0.875), (3, 0.8125)])
def test_marking_an_empty_frame_costs_up_to_a_quarter_of_the_score(excess, factor):
    frames = EmptyFrames(usual_share=0.1)
    assert frames.discount([0, 0.1 * (excess + 0.02)]) == pytest.approx(factor)
