"""What is written for each kind of image and model."""

import json
from functools import partial

import numpy as np
import pytest
import roifile
import tifffile
from skimage import measure

from cgplex import CgplexError
from cgplex.dataset.drawings import read_drawing
from cgplex.dataset.imagej import read_rois
from cgplex.dataset.load import load_dataset
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.shapes import paint
from cgplex.io.images import read_image
from cgplex.io.series import Series
from cgplex.io.tiles import Tiling
from cgplex.prediction import pool
from cgplex.report import overlay


def test_semantic_masks_tables_and_overlay(kit, tmp_path, out):
    batch = kit.model().predict_files(kit.save(tmp_path / "a.png"), out, pixel_size="0.5mm")
    inside = kit.image() > 128
    assert (batch.predicted, batch.failed) == ((tmp_path / "a.png",), ())
    assert np.array_equal(kit.read(out / "masks/a.png"), 255 * inside)
    regions = measure.regionprops(measure.label(inside))
    (row,) = kit.rows(out / "images.csv")
    assert (row["image"], int(row["count"])) == ("a.png", len(regions))
    assert (int(row["area"]), float(row["area_mm2"])) == (inside.sum(), inside.sum() / 4)
    assert [int(row["area"]) for row in kit.rows(out / "objects.csv")] == [r.area for r in regions]
    coloured = np.ptp(kit.read(out / "overlays/a.jpg"), axis=2) > 90
    assert coloured.any()
    assert inside[coloured].all()


def test_an_empty_result_is_a_row_of_zeros(kit, tmp_path, out):
    image = kit.save(tmp_path / "a.png")
    tifffile.imwrite(image, np.zeros((1, 1), np.uint8))
    kit.model("instance").predict_files(image, out, roi=True, geojson=True)
    assert [(row["count"], row["area"]) for row in kit.rows(out / "images.csv")] == [("0", "0")]
    assert (out / "objects.csv").read_text().startswith("image,object,area,")
    assert kit.rows(out / "objects.csv") == []
    assert json.loads((out / "outlines/a.geojson").read_text())["features"] == []


@pytest.mark.parametrize(("side", "suffix"), [(40, "png"), (520, "tif")])
def test_labels_never_wrap(kit, tmp_path, out, side, suffix):
    dots = np.zeros((side, side), np.uint8)
    dots[::2, ::2] = 255
    tifffile.imwrite(tmp_path / "dots.tif", dots)
    kit.model("instance").predict_files(tmp_path / "dots.tif", out)
    (path,) = (out / "masks").iterdir()
    labels = kit.read(path)
    assert path.name == f"dots.{suffix}"
    assert np.array_equal(np.sort(labels[::2, ::2], axis=None), np.arange(side**2 // 4) + 1)
    assert (out / "objects.csv").read_text().count("\n") == 1 + side**2 // 4


@pytest.mark.parametrize("values", [(0, 255, 128), (9, 0, 1000), (0, -5, 70_000)])
def test_classes_keep_their_values_and_names(kit, tmp_path, out, values):
    kit.classes(values).predict_files(kit.save(tmp_path / "=1+1.png"), out, geojson=True, roi=True)
    expected = np.select([kit.image() > 170, kit.image() > 128], values[1:], values[0])
    assert np.array_equal(kit.read(next((out / "masks").iterdir())), expected)
    names = {values[2]: "'-cyto, plasm", values[1]: "nucleus"}
    objects = kit.rows(out / "objects.csv")
    for row, (value, name) in zip(kit.rows(out / "images.csv"), names.items(), strict=True):
        own = [each for each in objects if each["class_value"] == row["class_value"] == str(value)]
        assert {(r["image"], r["class_name"]) for r in [row, *own]} == {("'=1+1.png", name)}
        assert int(row["count"]) == len(own) == measure.label(expected == value).max()
        assert int(row["area"]) == sum(int(r["area"]) for r in own) == (expected == value).sum()
    features = json.loads((out / "outlines/=1+1.geojson").read_text())["features"]
    drawn = [feature["properties"]["classification"]["name"] for feature in features]
    assert drawn == [row["class_name"].lstrip("'") for row in objects]
    classes = [feature["properties"]["classification"] for feature in features]
    colours = {(each["name"], bytes(each["color"])) for each in classes}
    assert len(colours) == len({colour for _, colour in colours if len(colour) == 3}) == 2
    groups = [roi.group for roi in roifile.roiread(out / "outlines/=1+1_RoiSet.zip")]
    assert groups == [1 + (name == "nucleus") for name in drawn]


def test_a_calibrated_stack_comes_back_as_one_beside_a_plain_image(kit, tmp_path, out):
    stack = np.array([kit.image(seed) for seed in range(6)]).reshape(2, 3, 40, 56)
    metadata = {"axes": "TZYX", "unit": "um"}
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, resolution=(4, 2), metadata=metadata)
    model = kit.model("instance")
    model.predict_files([tmp_path / "s.tif", kit.save(tmp_path / "a.png")], out, roi=True)
    assert np.array_equal(tifffile.imread(out / "masks/s.tif"), model.predict(tmp_path / "s.tif"))
    written = read_image(out / "masks/s.tif")
    assert (written.stack_axes, written.pixel_size) == ("TZ", (0.5, 0.25))
    plain, *planes = kit.rows(out / "images.csv")
    assert (plain["t"], plain["area_um2"], len(planes)) == ("", "", 6)
    for row in planes:
        assert float(row["area_um2"]) == (stack[int(row["t"]), int(row["z"])] > 128).sum() / 8
    rows = [row for row in kit.rows(out / "objects.csv") if row["image"] == "s.tif"]
    places = [shape.place for shape in read_rois(out / "outlines/s_RoiSet.zip").shapes]
    assert places == [{"T": int(row["t"]), "Z": int(row["z"])} for row in rows]
    table = model.measure(tmp_path / "s.tif")
    assert list(table) == list(rows[0])[1:]
    for name, column in table.items():
        assert [float(row[name]) for row in rows] == pytest.approx(column)


@pytest.mark.parametrize(
    ("axes", "how", "expected"),
    [
        ("ZCYX", {"imagej": True}, [(0, 1, 1), (0, 2, 1), (0, 3, 1)]),
        ("TCYX", {"imagej": True}, [(0, 1, 1), (0, 1, 2), (0, 1, 3)]),
        ("ZCYX", {"ome": True}, [(0, 1, 1), (0, 2, 1), (0, 3, 1)]),
        ("ZCYX", {}, [(1, 0, 0), (3, 0, 0), (5, 0, 0)]),
        ("TZYX", {}, [(page, 0, 0) for page in range(1, 7)]),
    ],
)
def test_rois_lie_on_their_planes_and_read_back(kit, tmp_path, out, axes, how, expected):
    stack = np.array([kit.image(seed) for seed in range(6)]).reshape(3, 2, 40, 56)
    path = tmp_path / "data/s.tif"
    path.parent.mkdir()
    tifffile.imwrite(path, stack, photometric="minisblack", metadata={"axes": axes}, **how)
    model = kit.model("instance", reading=ReadOptions(channels=(0,)))
    model.predict_files(path, out, roi=True)
    archive = (out / "outlines/s_RoiSet.zip").rename(path.with_name("s_RoiSet.zip"))
    places = {(roi.position, roi.z_position, roi.t_position) for roi in roifile.roiread(archive)}
    assert sorted(places) == expected
    samples = load_dataset(path.parent, model.pipeline.reading, jobs=1).samples
    assert len(samples) == len(expected)
    for image, labels in (sample.load() for sample in samples):
        assert np.array_equal(labels > 0, image[..., 0] > 128)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_outlines_fit_the_image_as_it_is_stored(kit, tmp_path, out, orientation):
    tifffile.imwrite(tmp_path / "a.tif", kit.image(), extratags=[(274, "H", 1, orientation)])
    kit.model().predict_files(tmp_path / "a.tif", out, roi=True, geojson=True)
    for name in ("a_RoiSet.zip", "a.geojson"):
        shapes = read_drawing(out / "outlines" / name).shapes
        assert np.array_equal(paint(shapes, (40, 56)) > 0, kit.image() > 128)
    for x, y in (rings[0].T for shape in shapes for rings in shape.polygons):
        assert x[:-1] @ y[1:] > x[1:] @ y[:-1]


def test_an_escaped_unit_is_readable_in_columns_and_masks(kit, tmp_path, out):
    stack, metadata = np.stack([kit.image()] * 2), {"axes": "ZYX", "unit": "\\u00C5"}
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, resolution=(2, 4), metadata=metadata)
    kit.model().predict_files(tmp_path / "s.tif", out)
    row = kit.rows(out / "images.csv")[0]
    assert float(row["area_angstrom2"]) == int(row["area"]) / 8
    written = read_image(out / "masks/s.tif")
    assert (written.pixel_size, written.unit) == ((0.25, 0.5), "Å")


def test_a_model_that_picks_channels_refuses_many_unnamed_pages(kit, tmp_path, out):
    path = tmp_path / "s.tif"
    tifffile.imwrite(path, np.array([kit.image(seed) for seed in range(10)]))
    model = kit.model(reading=ReadOptions(channels=(1,)))
    (failure,) = model.predict_files(path, out).failed
    assert "s.tif: does not say whether its 10 pages" in failure.message
    for call in (model.predict, model.measure):
        with pytest.raises(CgplexError, match="10 pages"):
            call(path)
    told = kit.model(reading=ReadOptions(channels=(1,), axes="CYX"))
    assert np.array_equal(told.predict(path) > 0, kit.image(1) > 128)


def test_channels_that_the_model_does_not_use_are_measured(kit):
    image = np.dstack([np.full((40, 56), -7), kit.image()]).astype(np.int16)
    model = kit.model(reading=ReadOptions(channels=(1,)))
    table = model.measure(image, pixel_size=2)
    assert set(table["mean_intensity_0"]) == {-7}
    assert table["area_um2"].sum() == 4 * (kit.image() > 128).sum()


@pytest.mark.parametrize("size", ["0", "-1", "nan", "1e999", "0,5", "3 furlongs", (1, 2)])
def test_a_bad_pixel_size_is_refused(kit, size):
    with pytest.raises(CgplexError, match="`pixel_size` takes"):
        kit.model().measure(kit.image(), size)


@pytest.fixture
def shrink_limits(monkeypatch):
    """Once called, an image of over 1,000 pixels is treated as a huge one."""
    return lambda: monkeypatch.setattr(
        pool, "Tiling", partial(Tiling, side_px=16, large_pixels=999)
    )


LAYOUTS = {
    "tiles": {"tile": (16, 32), "compression": "zlib", "predictor": True},
    "plain": {},
    "big-endian": {"byteorder": ">"},
    "strips": {"rowsperstrip": 7, "compression": "lzw"},
    "jpeg": {"tile": (16, 16), "compression": "jpeg"},
    "planar": {"planarconfig": "separate"},
    "planar tiles": {"planarconfig": "separate", "tile": (16, 16)},
    "pages": {"photometric": "minisblack", "metadata": {"axes": "CYX"}, "compression": "zlib"},
    "alpha": {"tile": (16, 16)},
    "rotated": {"extratags": [(274, "H", 1, 6)]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_huge_tiff_gives_the_same_files(kit, tmp_path, out, shrink_limits, monkeypatch, layout):
    image = np.dstack([kit.image(seed, (53, 70)) for seed in range(3)])
    image = image.astype(np.uint8 if layout == "jpeg" else np.uint16)
    if layout == "alpha":
        image = np.dstack([image, np.full((53, 70), 65535, np.uint16)])
    if layout.startswith(("planar", "pages")):
        image = np.moveaxis(image, 2, 0)
    tifffile.imwrite(tmp_path / "a.tif", image, **{"photometric": "rgb"} | LAYOUTS[layout])
    monkeypatch.setattr(overlay, "MAX_SIDE_PX", 30)
    model = kit.model("instance" if "tile" in layout else "semantic", channels=3)
    inputs = [tmp_path / "a.tif", tmp_path / "b.tif"]
    tifffile.imwrite(inputs[1], np.dstack([kit.image(seed, (9, 9)) for seed in range(3)]))
    model.predict_files(inputs, tmp_path / "whole", geojson=True)

    shrink_limits()
    decoded, samples = [], Series.samples
    monkeypatch.setattr(Series, "samples", lambda s, at: decoded.append(s) or samples(s, at))
    assert not model.predict_files(inputs, out, geojson=True, jobs=2).failed
    assert len(decoded) == 1 + (layout == "rotated")
    assert kit.contents(out) == kit.contents(tmp_path / "whole")
    assert sorted(kit.read(out / "overlays/a.jpg").shape) == [3, 18, 24]


def test_a_huge_png_is_decoded_whole(kit, tmp_path, out, shrink_limits):
    shrink_limits()
    kit.model().predict_files(kit.save(tmp_path / "a.png"), out)
    assert np.array_equal(kit.read(out / "masks/a.png") > 0, kit.image() > 128)


@pytest.mark.parametrize("layout", ["tiles", "plain"])
def test_a_truncated_huge_tiff_is_reported(kit, tmp_path, out, shrink_limits, layout):
    tifffile.imwrite(tmp_path / "a.tif", kit.image(), **LAYOUTS[layout])
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-200])
    shrink_limits()
    (failure,) = kit.model().predict_files(tmp_path / "a.tif", out).failed
    assert "a.tif: is truncated" in failure.message
    assert kit.contents(out) == {}


def test_a_huge_tiff_with_garbled_lzw_is_reported(kit, tmp_path, out, shrink_limits):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, kit.image(), **LAYOUTS["strips"])
    with tifffile.TiffFile(path) as file:
        start, content = file.pages[0].dataoffsets[1], bytearray(path.read_bytes())
    codes = [256, 1, 2, 3, 256, 400, 258, 258]  # 400 is not yet defined after the second "clear".
    content[start : start + 9] = int("".join(f"{code:09b}" for code in codes), 2).to_bytes(9)
    path.write_bytes(content)
    shrink_limits()
    (failure,) = kit.model().predict_files(path, out).failed
    assert "a.tif: is truncated, damaged" in failure.message


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_a_huge_stack_and_its_disagreement(kit, tmp_path, out, shrink_limits, task):
    stack = np.array([kit.image(seed) for seed in range(3)])
    tifffile.imwrite(tmp_path / "s.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    model = kit.ensemble(task)
    shrink_limits()
    model.predict_files(tmp_path / "s.tif", out)
    assert np.array_equal(tifffile.imread(out / "masks/s.tif"), list(map(model.predict, stack)))
    dissent = tifffile.imread(out / "disagreement/s.tif")
    assert np.array_equal(dissent, list(map(model.disagreement, stack)))
    assert dissent[(stack > 100) & (stack <= 160)].all()
