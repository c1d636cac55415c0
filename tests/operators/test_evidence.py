"""Curves and their sums against exact fractions, and sums in a model's file."""

import json
import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.builders import blobs, curve, one_term, random_sums

import cgplex
from cgplex.model import Model
from cgplex.operators.evidence import MAX_UNITS, add_curves, curve_table

RNGS = st.integers(0, 2**32).map(np.random.default_rng)


def height(knots, grey):
    for (left, low), (right, high) in pairwise(knots):
        if left <= grey <= right:
            exact = low + Fraction((high - low) * (grey - left), right - left)
            return math.floor(exact + Fraction(1, 2))
    return knots[0 if grey < knots[0][0] else -1][1]


@given(rng=RNGS, most=st.sampled_from([3, 1500, MAX_UNITS]))
def test_a_table_is_straight_between_the_knots_and_flat_beyond(rng, most):
    knots = curve(rng, most)
    assert curve_table(knots).tolist() == [height(knots, grey) for grey in range(256)]


@given(rng=RNGS, sizes=st.sampled_from([(1, 40), (8, 1500), (32, 900), (2, MAX_UNITS)]))
def test_a_sum_adds_its_curves_exactly(rng, sizes):
    count, most = sizes
    planes = rng.integers(256, size=(count, 3, 11), dtype=np.uint8)
    curves, bias = [curve(rng, most) for _ in planes], int(rng.integers(-most, most))
    totals = [
        bias + sum(map(height, curves, greys)) for greys in planes.reshape(count, -1).T.tolist()
    ]
    expected = [min(max(round(128 + Fraction(total, 16)), 0), 255) for total in totals]
    assert add_curves(*planes, curves=curves, bias=bias).ravel().tolist() == expected


@pytest.mark.parametrize(("sign", "grey"), [(1, 255), (-1, 0)])
def test_the_largest_sum_does_not_wrap_around(sign, grey):
    planes, flat = np.zeros((32, 2, 2), np.uint8), ((0, sign * MAX_UNITS), (9, sign * MAX_UNITS))
    assert (add_curves(*planes, curves=[flat] * 32, bias=sign * MAX_UNITS) == grey).all()


@settings(max_examples=15)
@given(rng=RNGS, task=st.sampled_from(["semantic", "instance", "multiclass"]))
def test_sums_and_scales_come_back_from_a_file_with_a_curve_on_a_line(tmp_path_factory, rng, task):
    path, model = tmp_path_factory.mktemp("sums") / "model.json", Model(random_sums(rng, task))
    model.save(path)
    loaded, image, text = cgplex.load(path), blobs(rng, (37, 50, 3)), path.read_text("utf-8")
    assert loaded == model
    assert np.array_equal(loaded.predict(image), model.predict(image))
    for step in model.pipeline.steps:
        assert all(json.dumps(each) in text for each in step.parameters.get("curves", ()))


def test_even_a_long_curve_keeps_to_one_line(tmp_path):
    knots = tuple((grey, -1000 - grey) for grey in range(0, 256, 8))
    Model(one_term([], knots)).save(tmp_path / "model.json")
    assert json.dumps(knots) in (tmp_path / "model.json").read_text("utf-8")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[90, 0]", "[10, 0]", "greys of each curve must rise"),
        ("[90, 0]", "[90, 0.5]", r"curves\[0\]\[1\]\[1\]: .*integer"),
        ("[90, 0]", "[90]", r"curves\[0\]\[1\]"),
        ("[90, 0]", "[90, 9000]", r"curves\[0\]\[1\]\[1\]: .*8000"),
        ("[200, 500]", "[256, 500]", r"curves\[0\]\[2\]\[0\]: .*255"),
        (", [90, 0], [200, 500]", "", r"curves\[0\]: .*at least 2"),
        ('["n1"]', '["n1", "grey"]', "2 input.*a curve for each"),
        ('["n1"]', "[]", "0 input.*a curve for each"),
        ('["n1"]', '["total"]', "'total' is no earlier input or step"),
        ('"bias": 0', '"bias": "0"', "bias: .*integer"),
        (', "bias": 0', "", "bias: .*required"),
        ('"bias": 0', '"bias": 0, "gain": 2', "gain: .*not permitted"),
        ('"add_curves"', '"add_curve"', "Did you mean 'add_curves'"),
        ('"scale": 2', '"scale": 3', "scale: .*1, 2, 4 or 8"),
        ('["total"]', '["total"], "scale": 2', "an endpoint works at full size"),
    ],
)
def test_a_slip_in_a_hand_edited_sum_is_named(tmp_path, old, new, cause):
    path = tmp_path / "edited.json"
    Model(one_term([("sobel", {})], ((10, -400), (90, 0), (200, 500)), scale=2)).save(path)
    text = json.dumps(json.loads(path.read_text("utf-8")))
    assert text.count(old) == 1
    path.write_text(text.replace(old, new))
    with pytest.raises(cgplex.CgplexError, match=rf"edited.json: pipeline\.\w+\[\d\].*{cause}"):
        cgplex.load(path)
