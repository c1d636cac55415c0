from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

NUCLEI = Path(__file__).parents[2] / "data/demo/nuclei/train/masks"
COLOURS = np.array([(0, 0, 0), (0, 120, 200), (0, 200, 0), (200, 0, 0)], np.uint8)
FORMS = {
    "grey as RGB": lambda m: np.dstack([m] * 3),
    "red": lambda m: np.dstack([m, m * 0, m * 0]),
    "black in alpha": lambda m: np.dstack([m * 0, m * 0, m * 0, m]),
    "16-bit": lambda m: m.astype(np.uint16) * 257,
}


def assert_same_labels(found, expected):
    """Equal but for the numbering of the foreground and one pixel in a hundred."""
    numbers = np.array([np.bincount(found[expected == n]).argmax() for n in np.unique(expected)])
    assert numbers[0] == 0
    assert sorted(numbers) == np.unique(found).tolist()
    assert (found != numbers[expected]).mean() < 0.01


def test_single_pixel_objects_are_not_soft_edges(folder):
    labels = np.kron(np.arange(256).reshape(16, 16), [[1, 0], [0, 0]]).astype(np.uint8)
    folder.put_masks(labels)
    assert_array_equal(folder.labels(), labels)


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_jpeg_edges_even_when_saved_again_as_png(folder, binary, quality, suffix):
    with Image.open(folder.put("../a.jpg", binary, quality=quality)) as picture:
        folder.put_masks(np.asarray(picture), suffix=suffix, quality=quality)
    assert_array_equal(folder.labels(), binary > 0)
    assert folder.load(task="instance").samples[0].objects == 3


@pytest.mark.parametrize("sigma", [0.5, 1, 2])
@pytest.mark.parametrize("form", FORMS)
def test_smooth_edges_are_cut_at_half(folder, binary, sigma, form):
    soft = cv2.GaussianBlur(binary, (0, 0), sigma)
    folder.put_masks(FORMS[form](soft))
    assert_array_equal(folder.labels(), soft >= 128)
    assert "edges" in folder.notes()


def test_thin_smooth_lines_survive(folder):
    soft = cv2.line(np.zeros((48, 64), np.uint8), (3, 5), (60, 40), 255, 1, cv2.LINE_AA)
    folder.put_masks(soft)
    assert_array_equal(folder.labels(), soft >= 128)


@pytest.mark.parametrize("levels", [np.array([0, 255, 128], np.uint8), COLOURS])
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_soft_class_maps_grow_no_false_rings(folder, cell, levels, suffix):
    folder.put_masks(cv2.GaussianBlur(levels[cell], (0, 0), 0.6), suffix=suffix, quality=90)
    labels = folder.labels(task="multiclass")
    assert labels.max() == 2
    expected = np.array([0, labels[24, 44], labels[24, 30]])[cell]
    assert (labels != expected).mean() < 0.015


def test_jpeg_classes_agree_between_files(folder, cell):
    cell = cell.repeat(2, axis=0).repeat(2, axis=1)
    for number, quality in enumerate((40, 60, 80, 95)):
        folder.put(f"images/{number}.png", cell)
        folder.put(f"masks/{number}.jpg", COLOURS[cell], quality=quality)
    dataset = folder.load(task="multiclass")
    assert len(dataset.classes) == 2
    for sample in dataset.samples:
        assert (sample.load()[1] != cell).mean() < 0.03


def discs(colours):
    """A row of separate discs numbered from 1, and the same painted in `colours` on black."""
    labels = np.zeros((40, 40 * len(colours)), np.uint8)
    for at in range(len(colours)):
        cv2.circle(labels, (40 * at + 20, 20), 14, at + 1, -1)
    return labels, np.array([np.zeros_like(colours[0]), *colours], np.uint8)[labels]


@pytest.mark.parametrize("quality", [75, 95])
@pytest.mark.parametrize(
    "colours",
    [
        [(255, 12 * step, 0) for step in range(20)],
        [(200, 0, 0)] * 15 + [(200, 25, 25)],
        [100, 200, 209],
    ],
    ids=["ramp", "one of another red", "greys"],
)
def test_a_jpeg_of_similar_colours_is_refused(folder, colours, quality):
    folder.put_masks(discs(colours)[1], suffix=".jpg", quality=quality)
    assert "0.jpg: has" in folder.refusal(task="instance")
    assert "JPEG of similar colours" in folder.refusal(task="instance")


@pytest.mark.parametrize("quality", [75, 95])
@pytest.mark.parametrize(
    "colours",
    [[(255, 0, 0)], [85, 170, 255], [(0, 0, 128), (0, 128, 0), (128, 0, 0), (128, 128, 0)]],
)
def test_a_jpeg_of_distinct_colours_keeps_each(folder, colours, quality):
    labels, mask = discs(colours)
    folder.put_masks(mask, suffix=".jpg", quality=quality)
    assert_same_labels(folder.labels(task="instance"), labels)


def test_small_jpeg_objects_never_take_each_other_s_colour(folder):
    colours = [(128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128), (128, 0, 128), (0, 128, 128)]
    labels = np.zeros((40, 246), np.uint8)
    for at in range(6):
        cv2.circle(labels, (41 * at + 20, 19), 6, at + 1, -1)
    folder.put_masks(np.array([(0, 0, 0), *colours], np.uint8)[labels], suffix=".jpg", quality=75)
    assert_same_labels(folder.labels(task="instance"), labels)


def rimmed_disc(rim_px):
    radii = np.hypot(*np.mgrid[-60:60, -57:63])
    return (radii < 40) * 1 + (radii < 40 - rim_px)


@pytest.mark.parametrize(
    ("greys", "rim_px"), [((0, 128, 255), 2), ((0, 128, 255), 3), ((0, 255, 128), 3)]
)
def test_a_thin_jpeg_rim_is_never_merged_into_its_neighbours(folder, greys, rim_px):
    folder.put_masks(np.array(greys, np.uint8)[rimmed_disc(rim_px)], suffix=".jpg", quality=75)
    assert "cannot be told apart" in folder.refusal(task="multiclass")


@pytest.mark.parametrize(("greys", "rim_px"), [((0, 128, 255), 5), ((0, 100, 200), 4)])
def test_a_wider_jpeg_rim_is_a_class(folder, greys, rim_px):
    labels = rimmed_disc(rim_px)
    folder.put_masks(np.array(greys, np.uint8)[labels], suffix=".jpg", quality=75)
    assert_array_equal(folder.labels(task="multiclass"), labels)


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("dark", [(0, 0, 30), (0, 0, 45), (35, 0, 0)])
def test_a_very_dark_colour_never_becomes_background(folder, dark, quality):
    folder.put_masks(discs([(255, 255, 0), dark])[1], suffix=".jpg", quality=quality)
    assert "cannot be told apart" in folder.refusal(task="instance")


def test_a_blurred_binary_mask_is_cut_at_half_where_its_lines_fade(folder, binary):
    binary[[2, 45]] = 255
    soft = cv2.GaussianBlur(binary, (0, 0), 1)
    folder.put_masks(soft)
    assert_array_equal(folder.labels(), soft >= 128)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_micrographs_are_refused(folder, suffix):
    paths = sorted((NUCLEI.parent / "images").iterdir())
    assert paths
    for path in paths:
        folder.put_masks(np.asarray(Image.open(path)), suffix=suffix)
        assert "photograph" in folder.refusal()


def test_jpeg_colour_that_bleeds_beside_objects_makes_no_class(folder):
    masks = [np.asarray(Image.open(path)) > 0 for path in sorted(NUCLEI.glob("*.png"))]
    yellow = [np.uint8(mask[..., None] * [255, 255, 0]) for mask in masks]
    folder.put_masks(*yellow, suffix=".jpg", quality=75)
    dataset = folder.load()
    assert dataset.task == "semantic"
    for sample, mask in zip(dataset.samples, masks, strict=True):
        assert ((sample.load()[1] > 0) != mask).mean() < 0.002


def test_two_jpeg_shades_stay_apart_beside_a_mask_with_one_between_them(folder):
    labels, mask = discs([100, 150])
    folder.put_masks(mask, discs([125] * 4)[1], suffix=".jpg", quality=95)
    assert (folder.labels(task="instance") != labels).mean() < 0.01


def test_what_cannot_be_a_mask_is_refused(folder, grey, objects):
    folder.put_masks(grey)
    assert "photograph" in folder.refusal()
    folder.put_masks(cv2.GaussianBlur(objects * 1.0, (0, 0), 1), split="b", suffix=".tif")
    assert "fractions" in folder.refusal(below="b")
    folder.put_masks(objects, split="c", suffix=".jpg")
    assert "JPEG" in folder.refusal(below="c")
    folder.put_masks(cv2.GaussianBlur(objects * 20, (0, 0), 1), split="d")
    assert "resized label image" in folder.refusal(below="d")
