"""Damage on which tifffile alone would crash, hang or give wrong pixels."""

import io
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from encoded import MASK, picture, tiff
from numpy.testing import assert_array_equal
from PIL import Image

from cgplex.io.images import read_image


def test_lzw_that_starts_with_an_undefined_code(folder):
    content = bytearray(tiff(compression="lzw", tile=(16, 16)))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        content[file.pages[0].dataoffsets[0] + 1] = 0x68
    folder.put_masks(MASK)
    folder.put("images/0.png", bytes(content))
    assert "0.png: is truncated, damaged" in folder.refusal()


def refusal_in_a_process(folder, content):
    """So that a crash or an endless loop fails one test only."""
    folder.put_masks(MASK)
    folder.put("images/0.png", bytes(content))
    command = [sys.executable, "-m", "cgplex", "inspect", folder.root]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 1
    return done.stderr


def test_lzw_with_an_undefined_code_after_a_clear_in_mid_strip(folder):
    content = bytearray(tiff(compression="lzw"))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        start = file.pages[0].dataoffsets[0]
    codes = [256, 1, 2, 3, 256, 400, 258, 258]
    content[start : start + 9] = int("".join(f"{code:09b}" for code in codes), 2).to_bytes(9)
    assert "0.png: is truncated, damaged" in refusal_in_a_process(folder, content)


@pytest.mark.parametrize(("pages", "how"), [(1, {}), (120, {"bigtiff": True, "byteorder": ">"})])
def test_tiff_pages_that_run_in_a_circle(folder, pages, how):
    content = bytearray(tiff(np.stack([MASK] * pages), metadata=None, **how))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        at, size = file.pages.next_page_offset, file.tiff.offsetsize
    content[at : at + size] = content[size : 2 * size]
    assert "circle" in refusal_in_a_process(folder, content)


def test_a_tiff_page_that_overruns_the_file_and_so_points_to_itself(folder):
    content = bytearray(picture("TIFF", "1", compression="group4"))
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        at, page = file.pages.next_page_offset, file.pages[0].tags["StripOffsets"].offset
    content[at:] = page.to_bytes(4, "little")
    assert "list of pages" in refusal_in_a_process(folder, content)


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_ccitt", "group3", "group4"])
@pytest.mark.parametrize("tags", [{}, {266: 2}, {278: 7}], ids=["plain", "reversed", "strips"])
def test_sound_bilevel_tiffs_are_read_through_libtiff(folder, compression, tags):
    bits = MASK[:, :29] > 0
    path = folder.put("a.tif", Image.fromarray(bits), compression=compression, tiffinfo=tags)
    assert_array_equal(read_image(path).pixels.squeeze() > 0, bits)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("how", [{"tile": (32, 48)}, {"rowsperstrip": 7, "byteorder": ">"}])
def test_sound_lzw_with_a_predictor_is_read_through_libtiff(folder, rgb, dtype, how):
    image = rgb.astype(dtype)
    path = folder.put("a.tif", image, compression="lzw", predictor=True, photometric="rgb", **how)
    assert_array_equal(read_image(path).pixels[0], image)
