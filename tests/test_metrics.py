import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from cgplex.dataset.model import Class
from cgplex.metrics import score_image


def plain_scores(truth, found):
    """Optimal assignment on a dense table, as StarDist matches objects."""
    true, predicted = ([labels == i for i in np.unique(labels) if i] for labels in (truth, found))
    iou = np.array([[(t & p).sum() / (t | p).sum() for p in predicted] for t in true])
    matched = iou[linear_sum_assignment(-iou * (iou > 0.5))] if iou.size else np.zeros(0)
    total = len(true) + len(predicted)
    hits = [(matched > percent / 100).sum() for percent in range(50, 100, 5)]
    return {
        "ap50": hits[0] / (total - hits[0]),
        "mean_ap": np.mean([hit / (total - hit) for hit in hits]),
        "f1": 2 * hits[0] / total,
        "pq": 2 * matched[matched > 0.5].sum() / total,
        "count_error": abs(len(true) - len(predicted)),
    }


@given(st.integers(0, 10_000), st.floats(0, 0.6))
def test_object_scores_equal_those_of_optimal_matching(seed, noise):
    first, second = (
        ndimage.gaussian_filter(np.random.default_rng(seed + i).normal(size=(48, 48)), 2)
        for i in (0, 1)
    )
    truth, found = (ndimage.label(field > 0.08)[0] for field in (first, first + noise * second))
    scores = score_image("instance", truth * 1000, found)
    assert {key: scores[key] for key in plain_scores(truth, found)} == pytest.approx(
        plain_scores(truth, found)
    )
    both, either = ((truth > 0) & (found > 0)).sum(), ((truth > 0) | (found > 0)).sum()
    assert (scores["iou"], scores["dice"]) == pytest.approx(
        (both / either, 2 * both / (both + either))
    )


def test_nothing_found_in_nothing_is_perfect_and_anything_is_not():
    nothing, something = np.zeros((2, 2), int), np.eye(2, dtype=int)
    assert score_image("instance", nothing, nothing) == dict.fromkeys(
        ("iou", "dice", "ap50", "mean_ap", "f1", "pq"), 1
    ) | {"count_error": 0}
    assert score_image("semantic", nothing, something) == {"iou": 0, "dice": 0}


def test_a_match_needs_more_than_half():
    assert score_image("instance", np.array([[1, 1]]), np.array([[1, 0]]))["ap50"] == 0


def test_ignored_pixels_and_objects_on_them_do_not_count():
    truth = np.array([[1, 1, -1, 0, -1, -1, -1]])
    scores = score_image("instance", truth, np.array([[1, 1, 1, 0, 2, 2, 0]]))
    assert (scores["iou"], scores["ap50"], scores["count_error"]) == (1, 1, 0)


def test_classes_are_scored_by_their_own_values():
    classes = (Class(128, "cytoplasm"), Class(255, "nucleus"))
    truth, found = np.array([[0, 1, 1, 2, -1]]), np.array([[0, 128, 255, 255, 128]])
    scores = score_image("multiclass", truth, found, classes)
    assert scores["iou:cytoplasm"] == scores["iou:nucleus"] == scores["iou"] == 0.5
