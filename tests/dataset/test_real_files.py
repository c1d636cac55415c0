"""Files that the tools themselves wrote."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from cgplex.dataset.drawings import read_drawing
from cgplex.dataset.load import load_dataset
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.shapes import paint
from cgplex.io.images import read_image


def load(path, **options):
    return load_dataset(path, ReadOptions(**options), jobs=1)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("crackforest", "semantic"),
        ("chase_vessels", "semantic"),
        ("wbc", "multiclass"),
        ("dsb_fluo", "instance"),
        ("dsb_histo", "instance"),
        ("bbbc010_worms", "instance"),
        ("coins", "instance"),
    ],
)
def test_public_sets(shared, name, task):
    dataset = load(shared / "images" / name / "train")
    assert dataset.task == task
    for sample in dataset.samples:
        with Image.open(sample.annotation) as mask:
            assert sample.foreground_pixels == np.count_nonzero(np.asarray(mask))


def test_kartezio_s_coins(shared):
    dataset = load(shared / "formats/kartezio_coins")
    assert [sample.objects for sample in dataset.split("train")] == [1, 4, 4, 0, 4]
    assert [sample.objects for sample in dataset.split("test")] == [3, 1]


def test_pictures_agree_with_pillow(shared):
    for kind in ("tiff_compressed", "jpeg_exif", "png_rgba", "png_16bit", "tiff_float32"):
        for path in (shared / "formats" / kind).iterdir():
            with Image.open(path) as picture:
                expected = np.atleast_3d(ImageOps.exif_transpose(picture))[..., :3]
            (pixels,) = read_image(path).pixels
            assert pixels.shape == expected.shape, path
            assert np.abs(pixels.astype(float) - expected).mean() < 0.5, path


def test_hyperstacks_agree_with_tifffile(shared):
    for path in (shared / "formats/imagej_hyperstack").iterdir():
        expected = np.moveaxis(tifffile.imread(path), -3, -1)
        assert_array_equal(read_image(path).pixels.squeeze(), expected)


def test_imagej_rois_fill_their_bounds(shared):
    bounds = {"rectangle": (43, 19, 86, 55), "oval": (97, 58, 131, 95)}
    bounds |= {"composite-rect-in-rect": (40, 61, 101, 103), "composite-two-ovals": (3, 7, 35, 50)}
    for name, expected in bounds.items():
        drawing = read_drawing(shared / f"formats/imagej_roi/{name}.roi")
        rows, columns = np.nonzero(paint(drawing.shapes, (200, 200)))
        assert (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) == expected


def test_labelme_agrees_with_its_own_exports(shared):
    drawn = load(shared / "formats/labelme", task="instance").samples[:2]
    exported = load(shared / "formats/palette_png", task="semantic").samples
    assert [sample.objects for sample in drawn] == [3, 6]
    for ours, theirs in zip(drawn, exported, strict=True):
        assert (np.sign(ours.load()[1]) == theirs.load()[1]).mean() > 0.98


def test_coco_areas(shared):
    folder = shared / "formats/coco/rle"
    records = json.loads(next(folder.glob("*.json")).read_text())["annotations"]
    for sample in load(folder).samples:
        areas = [
            r["area"] for r in records if r["image_id"] == int(sample.name) and not r["iscrowd"]
        ]
        assert (sample.objects, sample.foreground_pixels) == (len(areas), sum(areas))


def test_qupath_counts(shared):
    drawing = read_drawing(shared / "formats/qupath_geojson/Single_cells.geojson")
    assert (len(drawing.shapes), drawing.without_area) == (128, 3)
