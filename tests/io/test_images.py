import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

from cgplex import io
from cgplex.dataset.names import find_images
from cgplex.errors import CgplexError
from cgplex.io.images import read_image


def read_header(path):
    with io.open(path) as (series,):
        return series.header


def plane(path, **how):
    (pixels,) = read_image(path, **how).pixels
    return pixels


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.png", {}),
        ("a.bmp", {}),
        ("a.webp", {"lossless": True}),
        ("a.tif", {"compression": "lzw"}),
        ("a.tif", {"compression": "zlib", "tile": (16, 16)}),
        ("a.tif", {"byteorder": ">", "bigtiff": True}),
        ("a.tif", {"imagej": True}),
        ("a.tif", {"ome": True}),
    ],
)
def test_colour_comes_back_unchanged(folder, rgb, name, how):
    assert_array_equal(plane(folder.put(name, rgb, **how)), rgb)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i1", "i2", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_every_depth_is_kept_in_native_byte_order(folder, grey, dtype, compression):
    image = grey.astype(dtype)
    pixels = plane(folder.put("a.tif", image, byteorder=">", compression=compression))
    assert pixels.dtype == np.dtype(dtype)
    assert_array_equal(pixels[..., 0], image)


@pytest.mark.parametrize(("stored", "kept"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_16_bit_png_keeps_its_low_bits(folder, stored, kept):
    image = np.random.default_rng(0).integers(0, 65536, (9, 11, stored), np.uint16)
    path = folder.put("a.png", bytes(imagecodecs.png_encode(image.squeeze())))
    assert_array_equal(plane(path), image[..., :kept])
    assert read_header(path).shape == (1, 9, 11, stored)


def test_png_transparency_keys_and_gamma_change_no_value(folder, grey, rgb):
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", struct.pack(">I", 100_000))
    assert_array_equal(
        plane(folder.put("a.png", grey, transparency=7, pnginfo=gamma))[..., 0], grey
    )
    assert_array_equal(plane(folder.put("b.png", rgb, transparency=(1, 2, 3))), rgb)


def test_format_goes_by_content(folder, grey):
    path = folder.put("a.tif", grey).rename(folder.root / "a.png")
    assert_array_equal(plane(path)[..., 0], grey)


def test_alpha_is_dropped_but_a_fourth_stain_is_not(folder, rgb, grey):
    four = np.dstack([rgb, grey])
    assert_array_equal(plane(folder.put("a.png", four)), rgb)
    assert_array_equal(plane(folder.put("b.tif", Image.fromarray(four))), rgb)
    assert_array_equal(plane(folder.put("c.tif", four)), four)


def test_cmyk_and_white_is_zero_are_read_as_they_look(folder, rgb, grey):
    assert_array_equal(plane(folder.put("a.tif", Image.fromarray(rgb).convert("CMYK"))), rgb)
    path = folder.put("b.tif", 255 - grey, photometric="miniswhite")
    assert_array_equal(plane(path)[..., 0], grey)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_a_display_palette_is_ignored_and_a_picture_s_palette_is_not(folder, grey, rgb, name):
    tinted = Image.fromarray(grey)
    tinted.putpalette([channel for level in range(256) for channel in (0, level, 0)])
    assert_array_equal(plane(folder.put(name, tinted)), grey[..., None])
    quantised = Image.fromarray(rgb).quantize(200)
    assert_array_equal(plane(folder.put(name, quantised)), quantised.convert("RGB"))


def test_a_grey_gif_gives_grey_levels_not_indices(folder, grey):
    sparse = grey // 16 * 9
    assert_array_equal(plane(folder.put("a.gif", sparse))[..., 0], sparse)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_turns_images_as_pillow_does(folder, rgb, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = folder.put(name, Image.fromarray(rgb), exif=exif)
    with Image.open(path) as picture:
        upright = np.asarray(ImageOps.exif_transpose(picture))
    assert_array_equal(plane(path), upright)
    assert read_header(path).shape[1:] == upright.shape


@pytest.mark.parametrize("count", [2, 3, 4])
def test_channels_may_come_first_or_last(folder, count):
    image = np.random.default_rng(0).integers(0, 4096, (40, 50, count), np.uint16)
    first = np.moveaxis(image, 2, 0)
    assert_array_equal(plane(folder.put("a.tif", image)), image)
    assert_array_equal(plane(folder.put("b.tif", first, photometric="minisblack")), image)
    assert_array_equal(plane(folder.root / "b.tif", channels=[1, 0]), image[..., [1, 0]])
    assert_array_equal(plane(first, channels=[1]), image[..., [1]])
    with pytest.raises(CgplexError, match=f"b.tif: has {count} channels"):
        plane(folder.root / "b.tif", channels=[count])


@pytest.mark.parametrize("shape", [(1, 48, 64), (48, 64, 1), (1, 1, 48, 64), (1, 48, 64, 1)])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_axes_of_length_one_do_not_count(folder, grey, shape, compression):
    image = read_image(folder.put("a.tif", grey.reshape(shape), compression=compression))
    assert image.stack_shape == ()
    assert_array_equal(image.pixels, grey[None, ..., None])


def test_planar_rgb(folder, rgb):
    how = {"photometric": "rgb", "planarconfig": "separate", "metadata": None, "tile": (16, 16)}
    assert_array_equal(plane(folder.put("a.tif", np.moveaxis(rgb, 2, 0), **how)), rgb)


@pytest.mark.parametrize("how", [{"imagej": True}, {"ome": True, "compression": "zlib"}, {}])
def test_hyperstacks_keep_every_plane(folder, how):
    stack = np.random.default_rng(0).integers(0, 999, (2, 5, 2, 20, 30), np.uint16)
    path = folder.put("a.tif", stack, metadata={"axes": "TZCYX"}, **how)
    image, planes = read_image(path), np.moveaxis(stack, 2, 4).reshape(10, 20, 30, 2)
    assert (image.stack_shape, image.stack_axes) == ((2, 5), "TZ")
    assert_array_equal(image.pixels, planes)
    assert_array_equal(plane(path, project="max"), planes.max(axis=0))
    assert_array_equal(plane(path, project="mean"), planes.mean(axis=0).round())


def test_pages_written_one_by_one_and_gif_frames_are_stacks(folder, grey):
    frames = [np.roll(grey, shift) for shift in range(6)]
    for frame in frames:
        path = folder.put("a.tif", frame, append=True)
    first, *rest = map(Image.fromarray, frames)
    for each in (path, folder.put("a.gif", first, save_all=True, append_images=rest)):
        assert_array_equal(read_image(each).pixels[..., 0], frames)
    tifffile.imwrite(path, grey[:30], append=True)
    with pytest.raises(CgplexError, match="different sizes"):
        read_image(path)


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({"imagej": True, "resolution": (2, 4), "metadata": {"unit": "um"}}, (0.25, 0.5)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}}, (0.25, 0.5)),
        ({"resolution": (20000, 40000), "resolutionunit": "CENTIMETER"}, (0.25, 0.5)),
        ({"resolution": (72, 72), "resolutionunit": "INCH"}, None),
        ({"resolution": (300, 300), "imagej": True, "metadata": {"unit": "inch"}}, None),
        ({"imagej": True}, None),
        ({"ome": True}, None),
        ({}, None),
    ],
)
def test_only_real_calibration_counts(folder, grey, how, expected):
    image = read_image(folder.put("a.tif", grey, **how))
    assert (image.pixel_size, image.unit) == (expected, expected and "µm")


@pytest.mark.parametrize(
    ("unit", "y_unit", "expected"),
    [
        ("\\u00B5m", "nm", ((0.5, 0.5), "µm")),
        ("mm", "micron", ((0.5, 0.5), "mm")),
        ("nanometers", "\\u00C5", ((50, 0.5), "nm")),
        ("\\u212B", "Angstrom", ((500, 0.5), "Å")),
        ("um", "sec", (None, None)),
    ],
)
def test_imagej_s_two_units(folder, grey, unit, y_unit, expected):
    how = {"resolution": (2, 0.002), "metadata": {"unit": unit, "yunit": y_unit}}
    image = read_image(folder.put("a.tif", grey, imagej=True, **how))
    assert (image.pixel_size, image.unit) == expected


def test_ome_s_two_units(folder, grey):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"}
    image = read_image(folder.put("a.tif", grey, ome=True, metadata=sizes))
    assert (image.pixel_size, image.unit) == ((0.5, 0.25), "µm")


@pytest.mark.parametrize("shape", [(5,), (10,), (1, 10), (5, 6)])
def test_picking_channels_does_not_make_channels_of_many_pages(folder, grey, binary, shape):
    path = folder.put("images/a.tif", np.broadcast_to(grey, (*shape, 48, 64)))
    with pytest.raises(CgplexError, match=r"a\.tif: does not say whether its \d+ pages"):
        read_image(path, channels=[0])
    if shape == (10,):
        folder.put("masks/a.png", binary)
        assert "--axes CYX" in folder.refusal(channels=0)
        assert len(folder.load(channels=9, axes="CYX").samples) == 1
        (folder.root / "masks/a.png").unlink()
        folder.put("masks/a.tif", np.stack([binary] * 10))
        assert len(folder.load(channels=0).samples) == 10


def png_claiming(side):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"")) + chunk(b"IEND", b"")


def test_the_pixel_limit_is_applied_from_the_header(folder):
    limit = Image.MAX_IMAGE_PIXELS
    path = folder.put("huge.png", png_claiming(100_000))
    assert read_header(path).shape == (1, 100_000, 100_000, 3)
    with pytest.raises(CgplexError, match=r"huge\.png: is 100,000 × 100,000 pixels; the limit"):
        read_image(path)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_pillow_s_own_limit_does_not_apply(folder, grey, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    for name in ("a.png", "a.jpg", "a.bmp", "a.gif", "a.tif", "a.webp"):
        assert plane(folder.put(name, grey)).shape[:2] == grey.shape
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("how", [{}, {"imagej": True}, {"ome": True}, {"compression": "jpeg"}])
def test_a_truncated_stack_never_loses_planes_silently(folder, grey, how, kept):
    stack = np.stack([grey] * 6)
    content = folder.put("a.tif", stack, metadata={"axes": "ZYX"}, **how).read_bytes()
    with pytest.raises(CgplexError, match=r"a\.tif: is truncated"):
        read_image(folder.put("a.tif", content[: int(len(content) * kept)]))


def test_find_images_skips_masks_and_clutter(folder):
    wanted = ["a.PNG", "images/b.v2.tif", "label_free_1.tif"]
    others = ["a_mask.png", "b_cp_masks.tif", "masks/b.png", "._a.png", "Thumbs.db", "notes.txt"]
    for name in wanted + others:
        folder.put(name, b"")
    assert find_images(folder.root) == [folder.root / name for name in wanted]


def test_reading_a_png_loads_no_heavy_library(folder, grey):
    script = (
        "import sys; from cgplex.io.images import read_image; read_image(sys.argv[1]);"
        "print({'tifffile', 'skimage', 'scipy', 'numba', 'roifile'} & set(sys.modules))"
    )
    path = folder.put("a.png", grey)
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "set()\n"
