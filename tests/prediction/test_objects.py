"""Measurements against scikit-image, and outlines against three ways of filling them."""

import json

import numpy as np
import pytest
import roifile
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Curve
from scipy import ndimage
from skimage import draw, measure

from cgplex.dataset.geojson import geojson_drawing
from cgplex.dataset.imagej import read_rois
from cgplex.dataset.shapes import paint
from cgplex.io.tiles import Tiling
from cgplex.prediction import objects as objects_module
from cgplex.prediction.measure import measure as measure_objects
from cgplex.prediction.objects import find_objects
from cgplex.prediction.options import PixelSize
from cgplex.prediction.outline_files import Outline, geojson_writer, roi_writer
from cgplex.prediction.outlines import trace


@st.composite
def masks(draw):
    """Three values in blobs or in noise: holes, islands, separate pieces and diagonal touches."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.tuples(*[st.sampled_from([1, 2, 9, 16, 25])] * 2))
    fields = ndimage.gaussian_filter(
        rng.normal(size=(4, *shape)), draw(st.sampled_from([0, 0.7, 2])), axes=(1, 2)
    )
    fields[1] += draw(st.sampled_from([0, 1.2])) * fields.std()
    mask = fields.argmax(axis=0)
    return np.searchsorted(np.union1d(mask, 0), mask).astype(np.int32)


def measured(mask, image=None, pixel=None, labelled=True, tiling=None):
    tiling, image = tiling or Tiling(), mask[..., None] if image is None else image
    return measure_objects(find_objects(mask, labelled, 0, tiling), mask, image, pixel, tiling)


@given(masks(), st.booleans(), st.sampled_from([1, 8, 1024]), st.sampled_from([5, 10**6]))
def test_measurements_are_those_of_scikit_image(mask, labelled, side_px, batch):
    image = np.random.default_rng(0).integers(-3000, 30000, (*mask.shape, 2), np.int16)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(objects_module, "_BATCH_RUNS", batch)
        table = measured(mask, image, PixelSize(0.5, 2, "µm"), labelled, Tiling(side_px=side_px))
    labels = mask if labelled else measure.label(mask, connectivity=2)
    plain, spaced = (measure.regionprops(labels, image, spacing=s) for s in ((1, 1), (2, 0.5)))
    expected = {
        "perimeter": [r.perimeter for r in plain],
        "solidity": [r.solidity for r in plain],
        "bbox_x": [r.bbox[1] for r in plain],
        "bbox_y": [r.bbox[0] for r in plain],
        "bbox_width": [r.image.shape[1] for r in plain],
        "bbox_height": [r.image.shape[0] for r in plain],
        "mean_intensity_0": [r.intensity_mean[0] for r in plain],
        "mean_intensity_1": [r.intensity_mean[1] for r in plain],
        "eccentricity": [r.eccentricity for r in spaced],
    }
    for regions, unit, square in ((plain, "", ""), (spaced, "_um", "_um2")):
        expected |= {
            "area" + square: [r.area for r in regions],
            "centroid_x" + unit: [r.centroid[1] for r in regions],
            "centroid_y" + unit: [r.centroid[0] for r in regions],
            "major_axis" + unit: [r.axis_major_length for r in regions],
            "minor_axis" + unit: [r.axis_minor_length for r in regions],
        }
    assert table.keys() - expected.keys() == {"perimeter_um"}
    for name, values in expected.items():
        assert table[name] == pytest.approx(values, abs=1e-5), name


def test_perimeter_follows_each_side_of_an_oblong_pixel():
    mask = np.zeros((130, 260), np.int32)
    mask[2:13, 3:34] = 1
    mask[draw.ellipse(70, 140, 50, 100)] = 2
    table = measured(mask, pixel=PixelSize(0.5, 1, "mm"))
    assert table["perimeter_mm"][0] == pytest.approx(2 * (30 * 0.5 + 10 * 1))
    # A path of straight and diagonal steps is a little longer than the curve that it follows.
    assert table["perimeter_mm"][1] == pytest.approx(2 * np.pi * 50, rel=0.08)
    assert table["eccentricity"][1] < 0.1


def test_missing_intensities_do_not_count():
    mask = np.array([[1, 1, 1, 0, 2]], np.int32)
    image = np.array([[[-2], [np.nan], [-4], [9], [np.nan]]], np.float32)
    assert measured(mask, image)["mean_intensity_0"] == pytest.approx([-3, np.nan], nan_ok=True)


def test_a_long_winding_object_is_one():
    mask = np.zeros((201, 201), np.uint8)
    mask[:, ::2] = mask[0, 1::4] = mask[-1, 3::4] = 255
    assert measured(mask, labelled=False)["area"].tolist() == [np.count_nonzero(mask)]


def write_outlines(mask, folder):
    with roi_writer(folder / "r.zip", False) as roi, geojson_writer(folder / "o.json") as geojson:
        for number, polygons in enumerate(trace(find_objects(mask, True, 0, Tiling())), 1):
            roi(Outline(number, polygons))
            geojson(Outline(number, polygons))
    return folder / "r.zip", json.loads((folder / "o.json").read_text())


def inside(ring, shape):
    centres = np.indices(shape)[::-1].reshape(2, -1).T + 0.5
    return Curve(ring).contains_points(centres).reshape(shape).astype(int)


@given(masks())
def test_outlines_fill_back_to_the_same_pixels(tmp_path_factory, mask):
    archive, document = write_outlines(mask, tmp_path_factory.getbasetemp())
    assert np.array_equal(paint(read_rois(archive).shapes, mask.shape), mask)
    assert np.array_equal(paint(geojson_drawing(document).shapes, mask.shape), mask)
    for label, roi in enumerate(roifile.roiread(archive), 1):
        crossings = sum(inside(ring, mask.shape) for ring in roi.coordinates(multi=True))
        assert np.array_equal(crossings % 2, mask == label)

    for label, feature in enumerate(document["features"], 1):
        geometry = feature["geometry"]
        polygons = geometry["coordinates"]
        polygons = [polygons] if geometry["type"] == "Polygon" else polygons
        assert len(polygons) == ndimage.label(mask == label)[1]
        covered = 0
        for polygon in polygons:
            for position, ring in enumerate(polygon):
                x, y = np.array(ring).T
                sign, filled = -1 if position else 1, inside(ring, mask.shape)
                assert ring[0] == ring[-1]
                assert len(set(map(tuple, ring))) == len(ring) - 1
                assert x[:-1] @ y[1:] - x[1:] @ y[:-1] == 2 * sign * filled.sum()
                covered += sign * filled
        assert np.array_equal(covered, mask == label)


def test_outlines_lie_beyond_sixteen_bits(tmp_path):
    mask = np.zeros((3, 70_000), np.int32)
    mask[1:, 32_760:32_775], mask[0, 69_990:] = 1, 2
    archive, _ = write_outlines(mask, tmp_path)
    assert np.array_equal(paint(read_rois(archive).shapes, mask.shape), mask)
