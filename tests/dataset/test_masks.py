import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from cgplex.labels import IGNORE, Class

COLOURS = np.array([(0, 0, 0), (0, 120, 200), (0, 200, 0), (200, 0, 0)], np.uint8)


def indexed(indices, colours):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def rgba(colour, alpha):
    return np.dstack([np.broadcast_to(colour, (*alpha.shape, 3)), alpha]).astype(np.uint8)


BINARY_FORMS = {
    "0/1": lambda m: m // 255,
    "1-bit": lambda m: m > 0,
    "16-bit": lambda m: m.astype(np.uint16) * 257,
    "grey as RGB": lambda m: np.dstack([m] * 3),
    "red": lambda m: np.dstack([m, m * 0, m * 0]),
    "solid alpha": lambda m: rgba(m[..., None], np.full_like(m, 255)),
    "black in alpha": lambda m: rgba(0, m),
    "white in alpha": lambda m: rgba(255, m),
    "colour in alpha": lambda m: rgba((255, 0, 0), m // 2),
    "black on clear white": lambda m: rgba(255 - m[..., None], m),
    "grey and alpha": lambda m: np.dstack([m * 0, m]),
    "white objects at index 0": lambda m: indexed(m == 0, [(255,) * 3, (0,) * 3]),
    "white background at index 0": lambda m: indexed(m > 0, [(255,) * 3, (0,) * 3]),
    "red on white at index 0": lambda m: indexed(m > 0, [(255,) * 3, (255, 0, 0)]),
    "inverting LUT": lambda m: indexed(m, [(255 - n,) * 3 for n in range(256)]),
    "two-valued with index 255": lambda m: indexed(m, [(0, 0, 0)] * 255 + [(224, 224, 192)]),
}


@pytest.mark.parametrize("form", BINARY_FORMS)
def test_binary_forms(folder, binary, form):
    folder.put_masks(BINARY_FORMS[form](binary), BINARY_FORMS[form](binary * 0))
    dataset = folder.load()
    assert dataset.task == "semantic"
    assert_array_equal(dataset.samples[0].load()[1], binary > 0)
    assert [sample.objects for sample in dataset.samples] == [3, 0]


def test_one_bit_tiffs_in_which_white_is_zero(folder, binary):
    folder.put_masks(binary == 0, suffix=".tif", metadata=None)
    assert_array_equal(folder.labels(), binary > 0)
    folder.put_masks(binary > 0, suffix=".tif")
    assert_array_equal(folder.labels(), binary > 0)


@pytest.mark.parametrize("ids", [(1.0, 2.0, 3.0), (7, 70_000, 2**32 - 1), (1, 2**40, 2**64 - 1)])
def test_float_and_very_large_ids(folder, objects, ids):
    table = np.array([0, *ids], np.float32 if isinstance(ids[0], float) else np.uint64)
    folder.put_masks(table[objects], suffix=".tif")
    assert_array_equal(folder.labels(task="instance"), objects)


def test_more_objects_than_a_byte_holds(folder):
    labels = np.kron(np.arange(400, dtype=np.uint16).reshape(20, 20), np.ones((2, 2), np.uint16))
    folder.put_masks(labels)
    assert_array_equal(folder.labels(), labels)


def test_colours_as_objects_and_as_classes(folder, objects, cell):
    folder.put_masks(COLOURS[objects], COLOURS[objects % 3])
    assert_array_equal(folder.labels(), objects)
    assert_array_equal(folder.labels(label="#00c800"), objects == 2)
    folder.put_masks(*[np.where(cell[..., None], COLOURS[cell], np.uint8(255))] * 2)
    assert folder.load().classes == (Class(1, "#0078c8"), Class(2, "#00c800"))
    assert_array_equal(folder.labels(), cell)


def test_palettes_in_another_order_in_each_file(folder, cell):
    folder.put_masks(indexed(cell, COLOURS[:3]), indexed(2 - cell, COLOURS[2::-1]))
    for sample in folder.load().samples:
        assert_array_equal(sample.load()[1], cell)


def test_grey_levels_in_gifs_are_the_classes(folder, cell):
    levels = np.array([0, 128, 255], np.uint8)
    folder.put_masks(levels[cell], levels[cell // 2 * 2], suffix=".gif")
    dataset = folder.load()
    assert [entry.value for entry in dataset.classes] == [128, 255]
    assert_array_equal(dataset.samples[1].load()[1], cell // 2 * 2)


def test_voc_s_255_is_ignored(folder, cell):
    mask = cell.copy()
    mask[:2] = 255
    folder.put_masks(indexed(mask, [*COLOURS, *[(9, 9, 0)] * 251, (224, 224, 192)]))
    assert_array_equal(folder.labels(), np.where(mask == 255, IGNORE, cell.astype(int)))
    assert (folder.labels(ignore="none", task="semantic")[:2] == 1).all()
    folder.put_masks(Image.fromarray(mask).convert("P"))
    assert (folder.labels()[:2] == IGNORE).all()
    folder.put_masks(mask)
    assert "--ignore 255" in folder.refusal(task="multiclass")
    assert (folder.labels(ignore="none", task="multiclass")[:2] == 3).all()
    assert (folder.labels(ignore=255)[:2] == IGNORE).all()


def test_masks_without_background_keep_every_object(folder):
    labels = np.arange(1, 17, dtype=np.uint8).reshape(4, 4).repeat(12, 0).repeat(12, 1)
    folder.put_masks(labels)
    assert "--background VALUE. If objects or classes fill" in folder.refusal()
    assert folder.load(background="0", task="instance").samples[0].objects == 16


def test_nan_and_negative_values_are_ignored(folder, objects):
    folder.put_masks(np.choose(objects, [0, 1, np.nan, -1]), suffix=".tif")
    assert_array_equal(folder.labels(), np.choose(objects, [0, 1, IGNORE, IGNORE]))


@pytest.mark.parametrize("white", [1, 255])
def test_dark_objects(folder, binary, white):
    folder.put_masks((binary == 0).astype(np.uint8) * white)
    assert "--dark-objects" in folder.notes()
    assert_array_equal(folder.labels(dark_objects=True), binary > 0)
    assert folder.load(dark_objects=True, task="instance").samples[0].objects == 3


def test_masks_without_a_zero_need_their_background_named(folder, binary):
    folder.put_masks(binary // 255 + 1)
    assert "--background 1" in folder.refusal()
    assert_array_equal(folder.labels(background=1), binary > 0)


def test_a_mask_must_match_the_upright_image(folder, rgb, binary):
    exif = Image.Exif()
    exif[0x0112] = 6
    folder.put("images/a.jpg", Image.fromarray(rgb), exif=exif)
    folder.put("masks/a.png", binary)
    assert "EXIF" in folder.refusal()
    folder.put("masks/a.png", Image.fromarray(binary), exif=exif)
    assert_array_equal(folder.labels(), np.rot90(binary > 0, -1))
