import base64
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from skimage.measure import points_in_poly

from cgplex.dataset.coco import CocoEntry, coco_drawing
from cgplex.dataset.polygons import fill_nonzero, fill_polygon
from cgplex.dataset.shapes import paint
from cgplex.io import decoding
from cgplex.labels import IGNORE

SIZE = (48, 64)
Y, X = np.indices(SIZE) + 0.5


def box(left, top, right, bottom):
    return (left < X) & (right > X) & (top < Y) & (bottom > Y)


def corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


@pytest.fixture
def folder(folder, grey):
    folder.put("a.png", grey)
    return folder


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_filling_agrees_with_scikit_image(seed, count):
    ring = np.random.default_rng(seed).uniform(-20, 80, (count, 2))
    patch, filled = fill_polygon([ring], SIZE), np.zeros(SIZE, bool)
    filled[patch.window] = patch.inside
    assert_array_equal(filled.ravel(), points_in_poly(np.column_stack([X.flat, Y.flat]), ring))


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_nonzero_filling_agrees_with_the_angle_that_a_ring_sweeps(seed, count):
    ring = np.random.default_rng(seed).uniform(-20, 80, (count, 2))
    patch, filled = fill_nonzero([ring], SIZE), np.zeros(SIZE, bool)
    filled[patch.window] = patch.inside
    rays = (ring @ [1, 1j])[:, None, None] - (X + 1j * Y)
    assert_array_equal(filled, np.abs(np.angle(rays / np.roll(rays, 1, axis=0)).sum(axis=0)) > 3)


def roi(kind, left, top, right, bottom, **more):
    return ImagejRoi(roitype=kind, left=left, top=top, right=right, bottom=bottom, **more)


def polygon(points, kind=ROI_TYPE.POLYGON, **more):
    made = ImagejRoi.frompoints(np.array(points), **more)
    made.roitype = kind
    return made


def composite(*path):
    path = np.array(path, np.float32)
    return roi(ROI_TYPE.RECT, 0, 0, 40, 40, multi_coordinates=path, shape_roi_size=len(path))


def archive(*rois):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("__MACOSX/._0.roi", b"clutter")
        for number, each in enumerate(rois):
            file.writestr(f"{number}.roi", each.tobytes())
    return content.getvalue()


def square_path(low, high):
    return 0, low, low, 1, high, low, 1, high, high, 1, low, high, 4


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (roi(ROI_TYPE.RECT, 5, 6, 15, 16), box(5, 6, 15, 16)),
        (roi(ROI_TYPE.RECT, -5, 40, 15, 60), box(0, 40, 15, 48)),
        (roi(ROI_TYPE.OVAL, -4, 4, 30, 24), np.hypot((X - 13) / 17, (Y - 14) / 10) < 1),
        (polygon(corners(5, 6, 15, 16)), box(5, 6, 15, 16)),
        (polygon(corners(5.2, 6.7, 15.6, 16.1), ROI_TYPE.FREEHAND), box(5, 7, 16, 16)),
        (
            composite(*square_path(2, 30), *square_path(9, 20)),
            box(2, 2, 30, 30) ^ box(9, 9, 20, 20),
        ),
        (composite(0, 0, 0, 2, 20, 40, 40, 0, 4), X * (40 - X) / 20 > Y),
    ],
)
def test_imagej_shapes(folder, made, expected):
    folder.put("a.roi", made.tobytes())
    assert_array_equal(folder.labels(), expected)


@pytest.mark.parametrize(
    ("knots", "area"),
    [(corners(20, 10, 44, 34), 864), ([[8, 24], [24, 8], [54, 20], [30, 40], [22, 30]], 1020)],
)
def test_a_spline_covers_the_area_that_imagej_1_53t_fills(folder, knots, area):
    made = polygon(knots)
    made.options |= ROI_OPTIONS.SPLINE_FIT
    folder.put("a.roi", made.tobytes())
    assert folder.labels().sum() == area


def test_a_roi_set_with_many_objects_points_and_lines(folder):
    squares = [
        roi(ROI_TYPE.RECT, x, y, x + 2, y + 2) for y in range(0, 20, 2) for x in range(0, 60, 2)
    ]
    others = [
        polygon([[1, 1], [9, 9], [1, 9]], kind) for kind in (ROI_TYPE.POINT, ROI_TYPE.POLYLINE)
    ]
    folder.put("RoiSet.zip", archive(*squares, *others))
    (sample,) = folder.load().samples
    assert (sample.objects, sample.foreground_pixels) == (300, 1200)
    assert "no area, so 2 were left out" in folder.notes()
    folder.put("RoiSet.zip", archive(*others))
    assert "only points and lines (2)" in folder.refusal()
    folder.put("RoiSet.zip", archive(roi(ROI_TYPE.RECT, 100, 100, 110, 110)))
    assert "none of its outlines covers a pixel" in folder.refusal()


def test_an_archive_is_measured_before_it_is_unpacked(folder, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_ANNOTATION_BYTES", 1000)
    folder.put("a.zip", archive(*[roi(ROI_TYPE.RECT, 0, 0, 5, 5)] * 20))
    assert "the limit is" in folder.refusal()


def test_rois_on_the_planes_of_a_stack(folder, grey):
    (folder.root / "a.png").unlink()
    folder.put("a.tif", np.stack([grey] * 3), imagej=True, metadata={"axes": "ZYX"})
    first, last = roi(ROI_TYPE.RECT, 0, 0, 5, 5, position=1), roi(ROI_TYPE.RECT, 9, 9, 11, 11)
    folder.put("a_RoiSet.zip", archive(first, last))
    assert "--project" in folder.refusal()
    last.z_position = 3
    folder.put("a_RoiSet.zip", archive(first, last))
    found = [(sample.name, sample.foreground_pixels) for sample in folder.load().samples]
    assert found == [("a[z0]", 25), ("a[z2]", 4)]
    assert "Planes without any outline (1)" in folder.notes()


@pytest.mark.parametrize(
    ("axes", "how", "positions"),
    [
        ("ZCYX", {"imagej": True}, [1, 2, 4]),
        ("TCYX", {"imagej": True}, [1, 2, 4]),
        ("ZCYX", {"ome": True}, [1, 2, 4]),
        ("ZCYX", {"imagej": True}, [1, 4, 7]),
        ("ZCYX", {}, [2, 3, 8]),
        ("CZYX", {}, [5, 2, 8]),
    ],
)
def test_a_bare_position_is_a_slice_of_a_hyperstack_or_a_page(folder, grey, axes, how, positions):
    (folder.root / "a.png").unlink()
    stack = np.broadcast_to(grey, (*((2, 4) if axes[0] == "C" else (4, 2)), *SIZE))
    folder.put("a.tif", stack, photometric="minisblack", metadata={"axes": axes}, **how)
    rois = [roi(ROI_TYPE.RECT, 0, 0, n, 5, position=at) for n, at in enumerate(positions, 1)]
    folder.put("a_RoiSet.zip", archive(*rois))
    found = [(sample.name[-2], sample.foreground_pixels) for sample in folder.load().samples]
    assert found == [("0", 5), ("1", 10), ("3", 15)]


def test_rois_on_a_few_unnamed_pages_are_not_merged(folder, grey):
    (folder.root / "a.png").unlink()
    folder.put("a.tif", np.stack([grey] * 3), photometric="minisblack")
    rois = [roi(ROI_TYPE.RECT, 0, 0, 5, 5, position=at) for at in (1, 3)]
    folder.put("a_RoiSet.zip", archive(*rois))
    assert "--axes ZYX or --axes CYX" in folder.refusal()
    assert [sample.name for sample in folder.load(axes="ZYX").samples] == ["a[z0]", "a[z2]"]
    assert [sample.name for sample in folder.load(axes="CYX").samples] == ["a"]


def labelme(*shapes, **more):
    keys = ("label", "shape_type", "points", "group_id", "mask")
    shapes = [dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"shapes": shapes, "imageHeight": 48, "imageWidth": 64, **more}


def test_labelme(folder):
    stamp = io.BytesIO()
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(stamp, "PNG")
    document = labelme(
        ("cell", "rectangle", [[12, 12], [2, 2]], 1),
        ("cell", "circle", [[30, 30], [33, 34]]),
        ("cell", "polygon", corners(50, 2, 60, 8), 1),
        ("dirt", "mask", [[4, 40], [6, 42]], None, base64.b64encode(stamp.getvalue()).decode()),
        ("__ignore__", "rectangle", [[50, 40], [64, 48]]),
        ("cell", "point", [[1, 1]]),
        imagePath="..\\pictures\\a.png",
    )
    folder.put("renamed.json", document)
    expected = (box(2, 2, 12, 12) | box(50, 2, 60, 8)) + 2 * (np.hypot(X - 30, Y - 30) < 5)
    expected[40:, 50:] = IGNORE
    assert_array_equal(folder.labels(label="cell"), expected)
    expected[40:43, 4:7] = 3 * np.eye(3)
    assert_array_equal(folder.labels(), expected)
    assert "They have: cell, dirt" in folder.refusal(label="nucleus")
    folder.put("renamed.json", document | {"imageWidth": 640})
    assert "its size is 640 × 48" in folder.refusal()


def feature(name, kind, coordinates, object_type="annotation"):
    geometry = {"type": kind, "coordinates": coordinates}
    properties = {"objectType": object_type, "classification": {"name": name}}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.mark.parametrize("wrap", [list, lambda it: {"type": "FeatureCollection", "features": it}])
def test_geojson_with_holes_and_classes(folder, wrap):
    features = [
        feature("Tumor", "MultiPolygon", [[corners(13, 13, 16, 16)], [corners(50, 0, 60, 10)]]),
        feature("Stroma", "Polygon", [corners(0, 0, 30, 30), corners(10, 10, 20, 20)]),
        feature("Tumor", "Polygon", [corners(22, 22, 26, 26)]),
        feature("Tumor", "LineString", [[0, 0], [5, 5]]),
    ]
    folder.put("a.geojson", wrap(features))
    tumor = box(13, 13, 16, 16) | box(50, 0, 60, 10) | box(22, 22, 26, 26)
    stroma = box(0, 0, 30, 30) & ~box(10, 10, 20, 20)
    assert [entry.name for entry in folder.load().classes] == ["Stroma", "Tumor"]
    assert_array_equal(folder.labels(label="tumor") > 0, tumor)
    assert_array_equal(folder.labels(ignore="Stroma") == IGNORE, stroma & ~box(22, 22, 26, 26))
    labels = folder.labels()
    assert_array_equal(labels > 0, tumor | stroma)
    assert_array_equal(labels == 2, tumor)


def square(name, left, top, side, object_type="annotation"):
    return feature(name, "Polygon", [corners(left, top, left + side, top + side)], object_type)


def test_a_star_is_solid_in_qupath_and_hollow_in_imagej(folder):
    angles = np.arange(5) * 0.8 * np.pi
    star = np.column_stack([32 + 20 * np.sin(angles), 24 - 20 * np.cos(angles)])
    hole = corners(31, 23, 33, 25)
    for rings, area in ([star.tolist()], 442), ([star.tolist(), hole], 438):
        path = folder.put("a.geojson", [feature("cell", "Polygon", rings)])
        assert folder.labels().sum() == area
    path.unlink()
    folder.put("a.roi", polygon(star).tobytes())
    assert folder.labels().sum() == 304


@pytest.mark.parametrize("name", ["Region*", "Tumor: Fold*"])
def test_a_starred_class_is_no_object_unless_it_is_named(folder, name):
    cells = [square("Tumor", 5, 5, 4), square("Tumor", 15, 5, 4)]
    folder.put("a.geojson", [*cells, square(name, 2, 2, 30), square("Ignore*", 50, 0, 5)])
    expected = box(5, 5, 9, 9) + 2 * box(15, 5, 19, 9) + IGNORE * box(50, 0, 55, 5)
    assert folder.load().task == "instance"
    assert_array_equal(folder.labels(), expected)
    assert "ends in * (1)" in folder.notes()
    assert_array_equal(folder.labels(label=name) > 0, box(2, 2, 32, 32))
    assert (folder.labels(ignore=name)[20:32, 2:32] == IGNORE).all()


@pytest.mark.parametrize(
    ("name", "kind"), [("", "annotation"), ("cell", "annotation"), ("", "tmaCore")]
)
def test_the_region_in_which_cells_were_detected_is_no_object(folder, name, kind):
    cells = [square("cell", 5, 5, 4, "cell"), square("cell", 15, 5, 4, "detection")]
    folder.put("a.geojson", [square(name, 2, 2, 30, kind), *cells, square("cell", 40, 5, 9)])
    expected = box(5, 5, 9, 9) + 2 * box(15, 5, 19, 9) + 3 * box(40, 5, 49, 14)
    assert_array_equal(folder.labels(), expected)
    assert_array_equal(folder.labels(label="cell"), expected)
    assert "(1) in which objects were sought" in folder.notes()


def put_tagged(folder, name, orientation):
    """An image of one bright triangle. Returns its corners as stored, and its upright pixels."""
    (folder.root / "a.png").unlink()
    exif, points = Image.Exif(), [[4, 2], [34, 2], [4, 32]]
    exif[0x0112] = orientation
    picture = Image.fromarray(np.uint8(255) * (box(4, 2, 34, 32) & (X + Y <= 36)))
    with Image.open(folder.put(name, picture, exif=exif)) as saved:
        return points, np.asarray(ImageOps.exif_transpose(saved)) > 127


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.tif", "a.jpg"])
def test_imagej_and_qupath_draw_on_the_image_as_it_is_stored(folder, name, orientation):
    points, expected = put_tagged(folder, name, orientation)
    path = folder.put("a.roi", polygon(points).tobytes())
    assert_array_equal(folder.labels(), expected)
    path.unlink()
    folder.put("a.geojson", [feature("cell", "Polygon", [points])])
    assert_array_equal(folder.labels(), expected)


def test_an_annotation_that_fits_the_other_way_round_is_refused(folder):
    points, expected = put_tagged(folder, "a.tif", 3)
    turned = (np.array([64, 48]) - points).tolist()
    path = folder.put("a.json", labelme(("cell", "polygon", turned)))
    assert (folder.labels() == expected).mean() > 0.98
    folder.put("a.json", labelme(("cell", "polygon", points)))
    assert "but fits it as it is stored" in folder.refusal()
    folder.put("a.json", [feature("cell", "Polygon", [turned])])
    assert "but fits it upright" in folder.refusal()
    path.unlink()
    folder.put("a_mask.png", expected)
    assert_array_equal(folder.labels(), expected)
    folder.put("a_mask.png", expected[::-1, ::-1])
    assert "a_mask.png: should fit" in folder.refusal()


def compressed(mask):
    encoded = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


@given(st.integers(0, 10_000), st.sampled_from([0, 0.002, 0.5, 0.999, 1]))
def test_run_lengths_agree_with_pycocotools(seed, share):
    mask = np.random.default_rng(seed).random(SIZE) < share
    entry = CocoEntry("a.json", "a.png", SIZE, (("x", {"segmentation": compressed(mask)}),))
    assert_array_equal(paint(coco_drawing(entry, SIZE).shapes, SIZE), mask)


@pytest.mark.parametrize(
    ("written", "name"), [(" red\xa0cell\n", "red cell"), ("", "unclassified")]
)
def test_class_names_are_tidied(folder, written, name):
    folder.put("a.json", labelme((written, "polygon", corners(0, 0, 5, 5))))
    assert [entry.name for entry in folder.load(task="multiclass").classes] == [name]


def test_cvat_s_brush_masks_are_no_crowds(folder):
    boxes = [box(left, 5, left + 5, 9) for left in (0, 10, 20, 30)]
    attributes = [
        {"occluded": False},
        {"occluded": True},
        {"occluded": False, "is_crowd": True},
        {},
    ]
    records = [
        {"image_id": 1, "iscrowd": 1, "segmentation": compressed(mask), "attributes": more}
        for mask, more in zip(boxes, attributes, strict=True)
    ]
    folder.put("coco.json", {"images": [{"id": 1, "file_name": "a.png"}], "annotations": records})
    assert_array_equal(folder.labels(), np.select(boxes, [1, 2, IGNORE, IGNORE]))
    assert "Crowds (2)" in folder.notes()


def test_coco(folder, grey):
    folder.put("b.png", grey)
    outlines = [
        {"segmentation": [np.ravel(corners(2, 2, 12, 12)).tolist()]},
        {"segmentation": compressed(box(20, 5, 30, 9))},
        {"segmentation": {"size": SIZE, "counts": [0, 48 * 4, 48 * 60]}, "iscrowd": 1},
    ]
    document = {
        "images": [{"id": n, "file_name": f"old/{n}.png", "height": 48, "width": 64} for n in "ab"],
        "categories": [{"id": 7, "name": "cell"}],
        "annotations": [{"image_id": "a", "category_id": 7} | each for each in outlines],
    }
    folder.put("annotations/instances.json", document)
    expected = np.select([box(2, 2, 12, 12), box(20, 5, 30, 9), X < 4], [1, 2, IGNORE])
    assert_array_equal(folder.labels(), expected)
    assert_array_equal(folder.labels(masks="annotations/instances.json"), expected)
    assert "no annotation: b.png" in folder.notes()
    assert "Crowds (1)" in folder.notes()
    (folder.root / "a.png").unlink()
    assert "(old/a.png): has no image" in folder.refusal()
