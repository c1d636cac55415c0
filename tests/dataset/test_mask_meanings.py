"""Masks whose values mean something other than they seem to."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

import cgplex
from cgplex.dataset import load
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.labels import IGNORE, Class

RED, GREEN, WHITE, VOC_VOID = (200, 0, 0), (0, 200, 0), (255, 255, 255), (224, 224, 192)


def indexed(indices, colours):
    palette = np.zeros((256, 3), np.uint8)
    palette[list(colours)] = list(colours.values())
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(palette.ravel().tolist())
    return picture


def photograph(labels, levels=(40, 180, 110)):
    noise = np.random.default_rng(0).normal(0, 6, labels.shape)
    return (np.array(levels)[labels.astype(int)] + noise).astype(np.uint8)


def put_pairs(folder, images, masks, split="."):
    for number, (image, mask) in enumerate(zip(images, masks, strict=True)):
        folder.put(f"{split}/images/{number}.png", image)
        folder.put(f"{split}/masks/{number}.png", mask.astype(np.uint8))


def rows_of(values):
    return np.where(np.arange(len(values))[:, None] % 12 < 2, values, 0).astype(np.uint8)


@pytest.mark.parametrize("options", [{}, {"background": 255}, {"task": "instance"}])
@pytest.mark.parametrize("label", [0, 1])
def test_qupath_s_background_of_255(folder, objects, label, options):
    folder.put_masks(indexed(np.where(objects, label, 255), {label: RED, 255: WHITE}))
    assert_array_equal(np.sign(folder.labels(**options)), objects > 0)
    assert folder.load(**options).samples[0].objects == 3


def test_a_named_value_wins_over_the_void(folder, cell):
    mask = np.where(np.arange(48)[:, None] < 2, 255, cell)
    folder.put_masks(indexed(mask, {1: RED, 2: GREEN, 255: VOC_VOID}))
    assert_array_equal(folder.labels(label=255), mask == 255)
    assert_array_equal(folder.labels(background=255, task="semantic"), mask != 255)
    assert Class(255, "rim") in folder.load(class_name="255=rim", task="multiclass").classes
    assert_array_equal(folder.labels(ignore=2) == IGNORE, mask >= 2)


def test_a_negative_background_can_be_named(folder, objects):
    folder.put_masks(objects.astype(np.int16) - 1, suffix=".tif")
    assert_array_equal(folder.labels(background=-1, task="instance"), objects)


def test_a_semantic_task_needs_background(folder, objects):
    folder.put_masks(indexed(np.where(objects, 255, 1), {1: RED, 255: VOC_VOID}))
    assert "No pixel is background" in folder.refusal()
    folder.put_masks(np.ones_like(objects))
    with pytest.raises(CgplexError, match="has any background"):
        cgplex.inspect(folder.root)
    folder.put_masks((objects > 0).astype(np.uint8) * 2)
    with pytest.raises(CgplexError, match="background"):
        cgplex.inspect(folder.root, scribbles=True)


def test_classes_and_objects_may_fill_the_image(folder):
    thirds = np.arange(1, 4, dtype=np.uint8).repeat(16)[:, None].repeat(64, axis=1)
    folder.put_masks(thirds)
    for task in ("multiclass", "instance"):
        assert_array_equal(
            cgplex.inspect(folder.root, task=task).dataset.samples[0].load()[1], thirds
        )
    assert_array_equal(
        folder.labels(classes=(Class(2, "2"), Class(3, "3")), task="multiclass"), thirds - 1
    )


@pytest.mark.parametrize("ground", [1, 255])
def test_a_background_is_no_object(folder, objects, ground):
    folder.put_masks(np.where(objects, objects + 1, ground).astype(np.uint8))
    assert f"--background {ground}" in folder.refusal(task="instance")


@pytest.mark.parametrize("divisor", [65535, 400, 1000])
def test_labels_stored_as_fractions(folder, divisor):
    labels = np.kron(np.arange(1, 401).reshape(20, 20), np.pad(np.ones((4, 4), int), 1))
    folder.put_masks((labels / divisor).astype(np.float32), suffix=".tif")
    assert_array_equal(folder.labels(), labels)


def test_fractions_keep_their_class_between_files(folder, cell):
    folder.put_masks(*(np.float32(m / 65535) for m in (cell, cell // 2 * 2)), suffix=".tif")
    dataset = folder.load()
    assert [entry.value for entry in dataset.classes] == [1, 2]
    assert_array_equal(dataset.samples[1].load()[1], cell // 2 * 2)


@pytest.mark.parametrize("divisor", [3, 65535])
def test_blurred_fractions_are_cut_at_half_only_if_binary(folder, objects, divisor):
    folder.put_masks(cv2.GaussianBlur(objects / divisor, (0, 0), 0.7), suffix=".tif")
    assert "resized label image" in folder.refusal(task="instance")
    soft = cv2.GaussianBlur(np.float32(objects > 0), (0, 0), 0.7)
    folder.put_masks(soft, suffix=".tif")
    assert_array_equal(folder.labels(), soft >= 0.5)


def test_a_tiny_class_in_every_mask_is_a_class(folder, cell):
    mask = cell.copy()
    mask[2:4, 2:4] = 3
    folder.put_masks(mask, mask, mask)
    assert_array_equal(folder.labels(), mask)


def test_a_stray_pixel_does_not_join_the_objects_of_a_binary_mask(folder, binary):
    binary[12, 12] = 254
    folder.put_masks(binary, binary, binary)
    assert folder.load(task="instance").samples[0].objects == 3


def test_test_masks_with_other_values_are_refused(folder, cell):
    folder.put_masks(cell, split="train")
    folder.put_masks(cell * 100, split="test")
    assert "Label them as the training images were" in folder.refusal()


@pytest.mark.parametrize("dabs", [False, True])
def test_strokes_stop_an_automatic_task(folder, objects, dabs):
    strokes = rows_of((objects > 0) + 1)
    if dabs:
        strokes[:] = 0
        strokes[38:42, 4:8], strokes[30:34, 28:32] = 1, 2
    put_pairs(folder, [photograph(objects > 0)], [strokes])
    assert "0.png: the masks look like brush strokes" in folder.refusal()
    assert_array_equal(folder.labels(task="multiclass"), strokes)
    assert_array_equal(folder.labels(scribbles=True), strokes.astype(int) - 1)


def test_thin_classes_that_show_in_the_image_are_no_strokes(folder):
    lines = np.zeros((48, 64), np.uint8)
    lines[4::16, 4:60], lines[12::16, 4:60] = 1, 2
    put_pairs(folder, [photograph(lines)], [lines])
    assert folder.load().task == "multiclass"


def test_strokes_with_another_background(folder, cell):
    strokes = rows_of(np.array([2, 1, 3])[cell])
    expected = np.where(strokes, cell.astype(int), IGNORE)
    for split, mask in {"train": strokes, "val": strokes, "test": cell}.items():
        put_pairs(folder, [photograph(cell)], [mask], split)
    dataset = folder.load(scribbles=True, background=2)
    for sample, labels in zip(dataset.samples, (expected, expected, cell), strict=True):
        assert_array_equal(sample.load()[1], labels)
    for split, labels in (("train", expected), ("test", cell)):
        again = load.read_as_trained(
            folder.root / split, None, dataset.options, dataset.task, {}, classes=dataset.classes
        )
        assert_array_equal(again.samples[0].load()[1], labels)
    with pytest.raises(CgplexError, match="0 is unlabelled"):
        ReadOptions(scribbles=True, background=0)


def put_labkit(folder, name, labels, names):
    """`labels` counts from 1 in `names`."""
    folder.put(f"images/{name}.png", photograph(labels > 0))
    folder.put(f"labels/{name}.tif", labels.astype(np.uint8))
    folder.put(f"labels/{name}.tif.labels", {"labelSets": [[], *(n.split("+") for n in names)]})


@pytest.mark.parametrize("options", [{}, {"scribbles": True}, {"task": "multiclass"}])
def test_each_labkit_mask_follows_its_own_legend(folder, cell, options):
    put_labkit(folder, "a", rows_of(cell + 1), ["background", "cell", "nucleus"])
    put_labkit(folder, "b", rows_of(3 - cell), ["nucleus", "cell", "background"])
    dataset = folder.load(**options)
    assert (dataset.classes, dataset.background) == ((Class(1, "cell"), Class(2, "nucleus")), 0)
    for sample in dataset.samples:
        assert_array_equal(sample.load()[1], rows_of(cell + 1).astype(int) - 1)


def test_labkit_labels_in_options(folder, cell):
    put_labkit(folder, "a", rows_of(3 - cell), ["cell+glass", "cell", "glass"])
    expected = np.array([IGNORE, 0, 1, IGNORE])[rows_of(cell + 1)]
    assert_array_equal(folder.labels(background="glass"), expected)
    assert_array_equal(folder.labels(background=3, scribbles=True), expected)
    trained = folder.load(background="glass").options
    again = load.read_as_trained(folder.root, None, trained, "semantic", {})
    assert_array_equal(again.samples[0].load()[1], expected)
    assert "Did you mean 'glass'?" in folder.refusal(background="glas")
    folder.put("images/b.png", photograph(cell))
    folder.put("labels/b.tif", rows_of(cell + 1))
    assert "b.tif: has no .labels file" in folder.refusal(background=3)


def test_labkit_without_painted_background_is_a_full_mask(folder, objects):
    put_labkit(folder, "a", objects > 0, ["foreground"])
    assert_array_equal(folder.labels(), objects > 0)
    assert folder.load(task="instance").samples[0].objects == 3


JSON = st.recursive(st.sampled_from([None, 1, "", "background", "a"]), st.lists, max_leaves=6)


@settings(max_examples=60)
@given(JSON)
def test_any_labkit_legend_is_read_or_named(folder, objects, sets):
    put_labkit(folder, "a", objects > 0, [])
    folder.put("labels/a.tif.labels", json.dumps({"labelSets": sets}).encode())
    try:
        assert folder.labels().shape == objects.shape
    except CgplexError as error:
        assert "a.tif.labels: " in str(error)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("levels", [(40, 180), (180, 40)])
def test_an_inverted_mask_is_told_by_the_image(folder, binary, share, levels):
    slab = np.zeros_like(binary, bool)
    slab[:, : int(64 * share)] = True
    truths = [binary > 0, slab, binary[::-1] > 0]
    images = [photograph(truth, levels) for truth in truths]
    put_pairs(folder, images, truths)
    assert_array_equal(folder.load().samples[1].load()[1], slab)
    truths[1] = ~slab
    put_pairs(folder, images, truths)
    assert folder.refusal().startswith(f"{folder.root / 'masks/1.png'}: is probably inverted")
    assert "--background 0" in folder.refusal(task="instance")
    assert_array_equal(folder.load(background=0).samples[1].load()[1], ~slab)
    assert len(load.from_arrays(images, truths, ReadOptions()).samples) == 3


def test_inverted_test_masks_and_blank_ones(folder, binary):
    image, blank = photograph(binary > 0), photograph(binary * 0)
    put_pairs(folder, [image], [binary], "train")
    put_pairs(folder, [image, blank], [~binary, binary | 255], "test")
    assert folder.refusal().count("masks/") == 2
    assert "train" not in folder.refusal().replace(str(folder.root), "")


def test_bright_and_dark_objects_may_share_a_folder(folder, binary):
    image = photograph(binary > 0)
    put_pairs(folder, [image, image, ~image], [binary] * 3)
    assert [sample.objects for sample in folder.load().samples] == [3, 3, 3]


def test_a_sheet_with_holes_is_no_object(folder, binary):
    folder.put_masks(~binary)
    assert "--dark-objects" in folder.refusal(task="instance")
