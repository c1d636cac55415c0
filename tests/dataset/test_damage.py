"""Whatever the bytes, a reader gives a result or a message that names the file, and no noise."""

import io
import json
import os
import warnings
import zipfile

import numpy as np
import pytest
from encoded import MASK, picture, tiff
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from PIL import Image
from roifile import ImagejRoi

from cgplex.errors import CgplexError

SQUARE = [[2, 2], [12, 2], [12, 12], [2, 12]]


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
    "imagej.tif": tiff(np.stack([MASK] * 2), imagej=True, metadata={"axes": "ZYX"}),
    "ome.tif": tiff(np.stack([MASK] * 2), ome=True, metadata={"axes": "ZYX"}),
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


def read(folder, capfd, caplog):
    """The image and its labels, or the message that refuses them."""
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        try:
            outcome = folder.load(task="instance").samples[0].load()
            assert outcome[0].shape[:2] == outcome[1].shape
        except CgplexError as error:
            outcome = str(error)
    assert not [str(warning.message) for warning in shown]
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.levelname != "DEBUG"]
    return outcome


def put_pair(folder, name, content):
    """The content as an annotation and, if it can be one, as its image too."""
    if name.endswith((".roi", ".zip")):
        folder.put("images/a.png", MASK)
    else:
        folder.put(f"images/{name}", content)
    folder.put(f"masks/{name}", content)


@pytest.mark.parametrize("name", FILES)
def test_the_files_are_sound_before_they_are_damaged(folder, capfd, caplog, name):
    put_pair(folder, name, FILES[name])
    image, labels = read(folder, capfd, caplog)
    expected = Image.fromarray(MASK).convert("1" if name == "fax.tif" else "L").convert("L")
    assert np.abs(image[..., 0] - np.asarray(expected, int)).mean() < 3
    if name.endswith((".roi", ".zip")):
        assert_array_equal(np.argwhere(labels)[[0, -1]], [[2, 2], [11, 11]])
    else:
        assert_array_equal(labels > 0, image[..., 0] > 50)


@pytest.mark.parametrize("name", FILES)
@given(data=st.data())
def test_damaged_bytes(folder, capfd, caplog, name, data):
    content = bytearray(FILES[name])
    places = st.integers(0, len(content) - 1) | st.integers(0, min(len(content) - 1, 200))
    changes = data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4))
    for place, byte in changes:
        content[place] = byte
    put_pair(folder, name, bytes(content[: data.draw(st.none() | places)]))
    outcome = read(folder, capfd, caplog)
    if isinstance(outcome, str):
        # Damage may also leave a sound mask without black, or an archive of other files.
        is_sound = "`background=" in outcome or (name == "a.zip" and "no annotations" in outcome)
        assert f"{os.sep}{name}" in outcome or is_sound
    elif name.endswith(".png") or not changes:  # Checksums and lengths leave no doubt.
        put_pair(folder, name, FILES[name])
        assert_equal(outcome, read(folder, capfd, caplog))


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
def test_the_documents_are_sound_before_they_are_altered(folder, capfd, caplog, kind):
    folder.put("images/a.png", MASK)
    folder.put("masks/a.json", DOCUMENTS[kind])
    _, labels = read(folder, capfd, caplog)
    assert labels[3, 7] > 0
    assert labels[15, 20] == 0


@pytest.mark.parametrize("kind", DOCUMENTS)
@given(data=st.data())
def test_altered_json(folder, capfd, caplog, kind, data):
    folder.put("images/a.png", MASK)
    folder.put("masks/a.json", json.dumps(altered(DOCUMENTS[kind], data)).encode())
    if isinstance(outcome := read(folder, capfd, caplog), str):
        assert str(folder.root) in outcome
