"""Spots, edges, texture and enclosure against SciPy in floating point, and plain loops."""

import numpy as np
import pytest
from report.builders import blobs
from scipy import ndimage

from cgplex.operators import texture

RNG = np.random.default_rng(0)
IMAGE = blobs(RNG, (50, 61)) // 2 + RNG.integers(40, size=(50, 61), dtype=np.uint8)
REAL = IMAGE.astype(float)


def box(values, radius):
    return ndimage.uniform_filter(values, 2 * radius + 1, mode="mirror")


def two_boxes(values, radius):
    return np.rint(box(np.rint(box(values, radius // 2)), radius - radius // 2))


def slopes(values):
    return (ndimage.sobel(values, axis, mode="mirror") for axis in (1, 0))


@pytest.mark.parametrize(("radius", "gain"), [(1, 1), (3, 2), (8, 3)])
def test_spots_are_a_difference_of_blurs(radius, gain):
    near = two_boxes(REAL, radius)
    expected = (128 + gain * (near - box(near, 2 * radius))).clip(0, 255)
    assert np.abs(texture.spots(IMAGE, radius, gain) - expected).max() <= 1.6 * gain


@pytest.mark.parametrize(("radius", "gain"), [(1, 1), (3, 4), (8, 12)])
def test_edges_are_the_length_of_the_smoothed_gradient(radius, gain):
    expected = (gain / 4 * np.hypot(*slopes(two_boxes(REAL, radius)))).clip(0, 255)
    assert np.allclose(texture.edges(IMAGE, radius, gain), expected, rtol=0.12, atol=1.5 + gain / 2)


@pytest.mark.parametrize(("grain", "radius"), [(1, 2), (4, 9), (8, 20)])
def test_roughness_is_the_smoothed_root_of_the_detail(grain, radius):
    detail = np.abs(REAL - np.rint(box(REAL, grain)))
    expected = two_boxes((24 * np.sqrt(detail)).clip(0, 255), radius)
    assert np.abs(texture.roughness(IMAGE, grain, radius) - expected).max() <= 2


@pytest.mark.parametrize("radius", [1, 4, 12])
def test_coherence_follows_the_eigenvalues_of_the_structure_tensor(radius):
    x, y = (each / 2 for each in slopes(REAL))
    tensor = np.array([[box(a * b, radius) for a in (x, y)] for b in (x, y)])
    small, large = np.linalg.eigvalsh(tensor.transpose(2, 3, 0, 1)).transpose(2, 0, 1)
    errors = np.abs(texture.coherence(IMAGE, radius) - 255 * (large - small) / (large + small + 8))
    assert errors.mean() < 1.5
    assert errors.max() < 15  # Halving a slope drops its last bit.


@pytest.mark.parametrize("length", [2, 7, 30])
@pytest.mark.parametrize(
    ("function", "extreme", "rounded"),
    [(texture.bright_around, np.max, np.floor), (texture.dark_around, np.min, np.ceil)],
)
def test_enclosure_is_the_mean_extreme_of_eight_rays(function, extreme, rounded, length):
    wide, rays = np.pad(REAL, length, "reflect"), []
    for way in {(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)} - {(0, 0)}:
        steps = range(int(length * (0.7 if all(way) else 1)) + 1)
        rays.append(extreme([np.roll(wide, np.multiply(way, n), (0, 1)) for n in steps], axis=0))
    expected = rounded(np.mean(rays, axis=0))[length:-length, length:-length]
    assert np.array_equal(function(IMAGE, length), expected)
