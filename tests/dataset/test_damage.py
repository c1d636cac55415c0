"""Whatever the bytes, a reader gives a result or a message that names the file, and no noise."""

import io
import json
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from roifile import ImagejRoi

from cgplex.errors import CgplexError
from cgplex.io.images import read_image

MASK = np.kron(np.arange(12).reshape(3, 4) % 3, np.ones((8, 8))).astype(np.uint8) * 100
SQUARE = [[2, 2], [12, 2], [12, 12], [2, 12]]


def picture(kind, mode="L", **how):
    content = io.BytesIO()
    Image.fromarray(MASK).convert(mode).save(content, kind, **how)
    return content.getvalue()


def tiff(array=MASK, **how):
    content = io.BytesIO()
    tifffile.imwrite(content, array, **how)
    return content.getvalue()


def roi_set(roi):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("1.roi"), roi)
    return content.getvalue()


ROI = ImagejRoi.frompoints(np.array(SQUARE, float) + 0.1, name="cell").tobytes()
FILES = {
    "grey.png": picture("PNG"),
    "palette.png": picture("PNG", "P"),
    "deep.png": picture("PNG", "I;16"),
    "a.jpg": picture("JPEG", "RGB", exif=b"Exif\0\0II*\0\x08\0\0\0\0\0"),
    "a.gif": picture("GIF"),
    "a.bmp": picture("BMP", "P"),
    "a.webp": picture("WEBP"),
    "lzw.tif": tiff(compression="lzw", tile=(16, 16)),
    "fax.tif": picture("TIFF", "1", compression="group4"),
    "jpeg.tif": tiff(compression="jpeg"),
    "imagej.tif": tiff(np.stack([MASK] * 2), imagej=True),
    "ome.tif": tiff(np.stack([MASK] * 2), ome=True),
    "a.roi": ROI,
    "a.zip": roi_set(ROI),
}
DOCUMENTS = {
    "labelme": {
        "shapes": [
            {"label": "a", "shape_type": "polygon", "points": SQUARE, "group_id": 1},
            {"label": "b", "shape_type": "circle", "points": SQUARE[:2]},
        ],
        "imagePath": "a.png",
        "imageHeight": 24,
        "imageWidth": 32,
    },
    "geojson": [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [SQUARE], "plane": {"z": 0}},
            "properties": {"objectType": "cell", "classification": {"names": ["a"]}},
        }
    ],
    "coco": {
        "images": [{"id": 1, "file_name": "a.png", "height": 24, "width": 32}],
        "categories": [{"id": 1, "name": "a"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": [[2, 2, 9, 2, 9, 9]]},
            {"image_id": 1, "iscrowd": 1, "segmentation": {"size": [24, 32], "counts": [700, 68]}},
        ],
    },
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def check(folder, capfd, caplog):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        try:
            image, labels = folder.load(task="instance").samples[0].load()
            assert image.shape[:2] == labels.shape
        except CgplexError as error:
            assert str(folder.root) in str(error)
    assert not [str(warning.message) for warning in shown]
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.levelname != "DEBUG"]


@pytest.mark.parametrize("name", FILES)
@given(data=st.data())
def test_damaged_bytes(folder, capfd, caplog, name, data):
    content = bytearray(FILES[name])
    places = st.integers(0, len(content) - 1) | st.integers(0, min(len(content) - 1, 200))
    for place, byte in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        content[place] = byte
    content = bytes(content[: data.draw(st.none() | places)])
    if name.endswith((".roi", ".zip")):
        folder.put("images/a.png", MASK)
    else:
        folder.put(f"images/{name}", content)
    folder.put(f"masks/{name}", content)
    check(folder, capfd, caplog)


def test_lzw_that_starts_with_an_undefined_code(folder):
    content = bytearray(FILES["lzw.tif"])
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


def altered(node, data):
    """The document with one value, at any depth, replaced or removed."""
    if not isinstance(node, dict | list) or not data.draw(st.integers(0, 5)):
        return data.draw(JSON)
    node = node.copy()
    key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    if data.draw(st.integers(0, 9)):
        node[key] = altered(node[key], data)
    else:
        del node[key]
    return node


@pytest.mark.parametrize("kind", DOCUMENTS)
@given(data=st.data())
def test_altered_json(folder, capfd, caplog, kind, data):
    folder.put("images/a.png", MASK)
    folder.put("masks/a.json", json.dumps(altered(DOCUMENTS[kind], data)).encode())
    check(folder, capfd, caplog)
