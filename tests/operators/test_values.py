"""Operators against SciPy, scikit-image and plain arithmetic."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import feature, filters, measure, segmentation

from cgplex.endpoints.ellipse import ellipse
from cgplex.endpoints.hough import hough
from cgplex.endpoints.watershed import watershed
from cgplex.operators import combine, lines, local, morphology, pointwise, regions
from cgplex.operators import filters as ours

RNG = np.random.default_rng(0)
A, B = RNG.integers(256, size=(2, 40, 50), dtype=np.uint8)
FIELD = (128 + 600 * ndimage.gaussian_filter(RNG.normal(size=(70, 80)), 2.5)).clip(0, 255)
FIELD = FIELD.astype(np.uint8)
a, b, EIGHT = A.astype(float), B.astype(float), np.ones((3, 3))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (combine.add(A, B), a + b),
        (combine.subtract(A, B), a - b),
        (combine.mean(A, B), (a + b) / 2),
        (combine.multiply(A, B), a * b / 256),
        (combine.ratio(A, B | 1), 128 * a / (B | 1)),
        (combine.similarity(A, B), 255 - abs(a - b)),
        (combine.masked(A, B & 1), a * (B & 1)),
        (combine.blend(A, B, 0.25), 0.75 * a + 0.25 * b),
        (combine.blend(A, B, -0.25), 0.75 * a + 0.25 * (255 - b)),
        (combine.difference(A, B, 3), 128 + 3 * (a - b)),
        (pointwise.sqrt(A), 255 * np.sqrt(a / 255)),
        (pointwise.keep_range(A, 200, 50), a * ((a >= 50) & (a <= 200))),
        (pointwise.contrast(A, 90, 4), 128 + 4 * (a - 90.5)),
        (pointwise.centre(A, 25), a + 128 - np.percentile(A, 25, method="inverted_cdf")),
        (ours.median(A, 2), ndimage.median_filter(A, 5, mode="nearest")),
        (ours.box_blur(A, 4), ndimage.uniform_filter(a, 9, mode="mirror")),
        (ours.laplacian(A), abs(ndimage.laplace(a, mode="mirror"))),
        (local.local_contrast(A, 3, 1), 128 + a - ndimage.uniform_filter(a, 7, mode="mirror")),
        (morphology.erode(A, 3, "square"), ndimage.grey_erosion(A, 7)),
        (morphology.top_hat(A, 2, "square"), ndimage.white_tophat(A, 5)),
        (morphology.black_hat(A, 2, "square"), ndimage.black_tophat(A, 5)),
    ],
)
def test_arithmetic_saturates_and_rounds(found, expected):
    assert np.abs(found - np.clip(expected, 0, 255).astype(float)).max() <= 0.51


@pytest.mark.parametrize("radius", [2, 4, 9, 20])
def test_an_octagon_is_nearly_a_disc(radius):
    dot = np.zeros((61, 61), np.uint8)
    dot[30, 30] = 255
    shape = morphology.dilate(dot, radius, "octagon") > 0
    disc = np.hypot(*np.mgrid[-30:31, -30:31]) <= radius + 0.25
    assert (shape & disc).sum() / (shape | disc).sum() > 0.8
    assert (morphology.opening(A, radius, "octagon") <= A).all()
    assert (morphology.closing(A, radius, "octagon") >= A).all()


def test_regions_agree_with_scikit_image():
    inside = FIELD > 150
    labels = measure.label(inside)
    large = inside & (np.bincount(labels.ravel())[labels] >= 40)
    strong = ndimage.binary_propagation(FIELD > 210, EIGHT, inside)
    assert 0 < large.sum() < inside.sum() > strong.sum() > 0
    assert np.array_equal(regions.remove_small(FIELD, 150, 40), FIELD * large)
    assert np.array_equal(regions.hysteresis(FIELD, 150, 60), FIELD * strong)
    assert np.array_equal(regions.clear_border(FIELD, 150) > 0, segmentation.clear_border(inside))
    assert np.array_equal(regions.fill_holes(FIELD, 90) > 90, ndimage.binary_fill_holes(FIELD > 90))
    exact = ndimage.distance_transform_edt(FIELD > 90)
    assert np.abs(regions.distance(FIELD, 90, 8) / 8 - exact).max() < 0.4
    assert np.array_equal(pointwise.otsu(FIELD) > 0, filters.threshold_otsu(FIELD) < FIELD)


def test_faint_regions_go_by_their_mass():
    labels = measure.label(FIELD > 150)
    heavy = ndimage.sum_labels(FIELD - 150.0, labels, np.arange(labels.max() + 1)) >= 900
    assert heavy.any() and not heavy[1:].all()
    assert np.array_equal(regions.remove_faint(FIELD, 150, 900), FIELD * heavy[labels])


def test_guides_pull_a_rough_outline_onto_their_edge():
    x = np.tile(np.arange(40), (30, 1))
    guide = np.uint8(np.where(x >= 20, 180, 60))
    rough = np.clip((x - 22) * 20 + 128, 0, 255).astype(np.uint8)
    assert (rough > 127)[0].argmax() == 22
    assert (regions.snap_to_edges(rough, guide, 127, 4) == 255)[5].argmax() in (20, 21)
    assert np.diff(local.guided(rough, guide, 6, 2)[5].astype(int)).argmax() == 19


def test_ridges_follow_the_hessian():
    hessian = feature.hessian_matrix(FIELD / 1.0, 2, mode="mirror", use_gaussian_derivatives=False)
    expected = np.sqrt(feature.hessian_matrix_eigvals(hessian)[0].clip(0))[8:-8, 8:-8]
    found = lines.dark_ridges(FIELD, 2.0)[8:-8, 8:-8]
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 150])
def test_line_filters_find_lines_in_any_direction_and_ignore_edges(degrees):
    y, x = np.mgrid[-30:31, -30:31]
    across = y * np.cos(np.radians(degrees)) - x * np.sin(np.radians(degrees))
    line, edge = (
        np.where(dark, 100, 160).astype(np.uint8) for dark in (abs(across) < 1.6, across > 0)
    )
    assert lines.dark_lines(line, 16, 5)[30, 30] > 150
    assert not lines.dark_lines(edge, 16, 5)[20:40, 20:40].any()


def test_watershed_splits_at_the_neck_like_scikit_image():
    y, x = np.mgrid[:50, :70]
    inside = (np.hypot(y - 25, x - 22) < 17) | (np.hypot(y - 25, x - 45) < 10) | (y + x < 6)
    depth = ndimage.distance_transform_edt(inside)
    seeds = np.zeros(inside.shape, int)
    seeds[0, 0], seeds[25, 22], seeds[25, 45] = 1, 2, 3
    expected = segmentation.watershed(-depth, seeds, mask=inside)
    found = watershed(np.uint8(inside) * 255, np.uint8(depth * 12), 127, 6, 2)
    assert np.array_equal(found > 0, inside)
    assert (found != expected).sum() < 0.02 * inside.sum()


def test_ellipse_and_hough_keep_only_round_things_of_the_right_size():
    y, x = np.mgrid[:90, :140]
    wanted, speck = np.hypot(y - 45, x - 40) < 20, np.hypot(y - 20, x - 110) < 5
    plane = np.uint8(wanted | speck) * 255
    for labels in (ellipse(plane, 0, 20, 60), hough(plane, 14, 26, 15)):
        assert labels.max() == 1
        assert ((labels > 0) & wanted).sum() / ((labels > 0) | wanted).sum() > 0.88
