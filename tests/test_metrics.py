import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from cgplex.labels import Class
from cgplex.metrics import COUNTS, combine, score_image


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


def test_an_empty_image_left_empty_has_no_score_and_a_false_alarm_scores_zero():
    nothing, something = np.zeros((2, 2), int), np.eye(2, dtype=int)
    scores = score_image("instance", nothing, nothing, with_counts=False)
    assert scores == dict.fromkeys(("iou", "dice", "ap50", "mean_ap", "f1", "pq")) | {
        "count_error": 0
    }
    assert score_image("semantic", nothing, something, with_counts=False) == {"iou": 0, "dice": 0}


def test_empty_images_do_not_lift_the_mean():
    nothing, half, whole = np.array([[[0, 0, 0]], [[1, 0, 0]], [[1, 1, 0]]])
    pairs = [(nothing, nothing)] * 8 + [(whole, half), (nothing, half), (whole, nothing)]
    scores = combine([score_image("semantic", *pair) for pair in pairs])
    assert scores["iou"] == pytest.approx(0.5 / 3)
    assert [scores[key] for key in COUNTS] == [1, 1, 1, 9, 1]
    assert combine([score_image("semantic", nothing, nothing)])["iou"] is None


def test_a_rare_class_that_is_never_found_scores_zero_and_weighs_in_full():
    classes = (Class(1, "common"), Class(2, "rare"), Class(3, "absent"))
    usual, rare = np.array([[[1, 0, 0]], [[1, 0, 2]]])
    scores = combine([score_image("multiclass", t, usual, classes) for t in [usual] * 9 + [rare]])
    assert [scores[f"iou:{each.name}"] for each in classes] == [1, 0, None]
    assert (scores["iou"], scores["dice"], scores["objects_missed"]) == (0.5, 0.5, 1)


@given(st.integers(0, 10_000))
def test_region_counts_equal_those_of_a_plain_loop(seed):
    truth, found = np.random.default_rng(seed).random((2, 24, 24)) < 0.12

    def touching(mask, other):
        regions, count = ndimage.label(mask, np.ones((3, 3)))
        return [other[regions == number].any() for number in range(1, count + 1)]

    scores = score_image("semantic", truth.astype(int), found)
    hit, real = touching(truth, found), touching(found, truth)
    assert [scores[key] for key in COUNTS[:3]] == [sum(hit), hit.count(False), real.count(False)]


def test_instances_are_counted_as_they_match():
    truth, found = np.array([[[1, 1, 0, 2, 2, 2, 0, 0]], [[1, 1, 0, 2, 0, 0, 0, 3]]])
    scores = score_image("instance", truth, found)
    assert [scores[key] for key in COUNTS] == [1, 1, 2, 0, 0]


def test_a_mark_on_ignored_pixels_is_no_false_alarm():
    truth, found = np.array([[[0, 0, -1, -1]], [[0, 0, 1, 1]]])
    scores = score_image("semantic", truth, found)
    assert [scores[key] for key in ("iou", *COUNTS)] == [None, 0, 0, 0, 1, 0]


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
