"""The endpoints that read evidence, against scikit-image and plain arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import segmentation

from cgplex.endpoints.grow_cores import grow_cores
from cgplex.endpoints.strongest import margin, strongest

Y, X = np.mgrid[:60, :110]
DISCS = (25, 22, 17), (25, 45, 10), (0, 80, 8), (45, 90, 5)
INSIDE = np.any([np.hypot(Y - y, X - x) < radius for y, x, radius in DISCS], axis=0)
FOREGROUND = np.uint8(INSIDE) * 200
CORES = np.max([150 - 6 * np.hypot(Y - y, X - x) + 6 * r for y, x, r in DISCS], axis=0)
CORES = CORES.clip(0, 255).astype(np.uint8)


def test_cores_divide_the_foreground_like_scikit_images_watershed():
    seeds, count = ndimage.label(CORES > 172)
    expected = segmentation.watershed(-CORES.astype(int), seeds, mask=INSIDE)
    found = grow_cores(FOREGROUND, CORES, 127, 172, 1, 1, 1)
    assert found.max() == count == len(DISCS)
    assert np.array_equal(found > 0, INSIDE)
    assert (found != expected).sum() < 0.02 * INSIDE.sum()


@pytest.mark.parametrize("limit", ["min_core", "min_mass", "min_area"])
def test_each_limit_drops_an_object_just_below_it(limit):
    speck = INSIDE & (Y > 35) & (X > 80)
    heights = CORES[speck & (CORES > 172)].astype(int) - 172
    size = {"min_core": len(heights), "min_mass": heights.sum(), "min_area": speck.sum()}[limit]
    for more in (0, 1):
        limits = {"min_core": 1, "min_mass": 1, "min_area": 1} | {limit: int(size) + more}
        found = grow_cores(FOREGROUND, CORES, 127, 172, **limits)
        assert np.array_equal(found > 0, INSIDE & ~speck if more else INSIDE)
        assert np.unique(found).tolist() == list(range(len(DISCS) + 1 - more))


def test_a_core_outside_the_foreground_makes_no_object():
    assert not grow_cores(FOREGROUND, ~FOREGROUND, 127, 172, 1, 1, 1).any()


@given(seed=st.integers(0, 2**32), levels=st.lists(st.integers(0, 254), min_size=1, max_size=5))
def test_the_class_furthest_above_its_level_wins_and_the_first_a_tie(seed, levels):
    planes = np.random.default_rng(seed).integers(256, size=(len(levels), 20, 30), dtype=np.uint8)
    above = planes.astype(int) - np.array(levels)[:, None, None]
    margins = [margin(plane, level) for plane, level in zip(planes, levels, strict=True)]
    assert np.array_equal(margins, above.clip(0))
    assert np.array_equal(strongest(*margins), (above.argmax(0) + 1) * (above.max(0) > 0))
