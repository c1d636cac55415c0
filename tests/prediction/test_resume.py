"""--resume skips what is up to date and nothing else, and its tables describe the masks."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import tifffile

import cgplex
from cgplex.prediction import results

FIRST_RELEASE_MODEL = """{"format": "cgplex-model", "version": 1, "task": "semantic",
"preprocessing": {"channels": 1, "ranges": {"uint8": [[0, 255]]}, "accepts_grey": false,
"shrink": 1}, "pipeline": {"inputs": [{"name": "first", "source": "channel", "parameters":
{"index": 0}}], "steps": [], "endpoints": [{"name": "result", "operator": "threshold", "inputs":
["first"], "parameters": {"level": 128, "bright": true}}]}}"""
FIRST_RELEASE_DATABASE = """
PRAGMA journal_mode = WAL;
CREATE TABLE model (fingerprint TEXT);
CREATE TABLE images (name BLOB PRIMARY KEY, entry TEXT);
CREATE TABLE written (path BLOB, digest TEXT, PRIMARY KEY (path, digest));
CREATE TABLE pieces (
    name BLOB, file TEXT, number INTEGER, header TEXT, lines TEXT, PRIMARY KEY (name, file, number)
);
INSERT INTO model VALUES ('3583377412b1f27d73f4ccc97a3f5a6579a50e177998373134b4222d58bc86a1');
INSERT INTO pieces VALUES (X'61', 'images.csv', 0, 'image,count', 'a.png,7' || char(13, 10));
"""


@pytest.mark.parametrize("version", ["0.1.0", "0.0.1"])
def test_a_folder_from_the_first_release_resumes_and_trains(kit, tmp_path, out, version):
    def digest(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]

    source, files = kit.save(tmp_path / "in/a.png"), ["overlays/a.jpg", "masks/a.png"]
    for name in files:
        cv2.imwrite(str(kit.save(out / name)), (kit.image() > 128).astype(np.uint8) * 255)
    entry = {
        "name": "a",
        "source": str(source.resolve()),
        "stamp": f"{source.stat().st_size} {source.stat().st_mtime_ns}",
        "digest": digest(source),
        "files": files,
        "settings": {"masks": version, "tables": "None"},
    }
    (out / ".cgplex").mkdir()
    with closing(sqlite3.connect(out / ".cgplex/ledger.sqlite")) as database, database:
        database.executescript(FIRST_RELEASE_DATABASE)
        database.execute("INSERT INTO images VALUES (?, ?)", [b"a", json.dumps(entry)])
        rows = [(name.encode(), digest(out / name)) for name in files]
        database.executemany("INSERT INTO written VALUES (?, ?)", rows)
    assert [sample.image for sample in cgplex.inspect(out).dataset.samples] == [entry["source"]]

    (tmp_path / "model.json").write_text(FIRST_RELEASE_MODEL)
    new = kit.save(tmp_path / "in/b.png", seed=1)
    batch = cgplex.load(tmp_path / "model.json").predict_files(tmp_path / "in", out, resume=True)
    assert (batch.skipped, batch.predicted) == ((source,), (new,))
    old, _ = kit.rows(out / "images.csv")
    assert (old["image"], old["count"]) == ("a.png", "7")


def test_content_decides_and_not_size_or_time(kit, tmp_path, out):
    paths = [kit.save(tmp_path / f"{name}.bmp") for name in "ab"]
    for path in paths:
        os.utime(path, (0, 0))
    kit.model().predict_files(paths, out)
    os.utime(kit.save(paths[0], seed=1), (0, 0))
    kit.save(paths[1])
    batch = kit.model().predict_files(paths, out, resume=True)
    assert (batch.predicted, batch.skipped) == ((paths[0],), (paths[1],))


def test_a_file_that_changes_while_it_is_predicted_is_not_done(kit, tmp_path, out, monkeypatch):
    path, write = kit.save(tmp_path / "a.png"), results._write_planes
    os.utime(path, (0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(results, "_write_planes", lambda *a: (write(*a), kit.save(path, seed=1)))
        kit.model().predict_files(path, out)
    assert kit.model().predict_files(path, out, resume=True).predicted == (path,)


def two_boxes(first, second, dtype=np.uint8):
    mask = np.zeros((40, 56), dtype)
    mask[2:6, 3:8], mask[20:30, 20:30] = first, second
    return mask


def areas(kit, out, *columns):
    return [tuple(row[c] for c in (*columns, "area")) for row in kit.rows(out / "objects.csv")]


@pytest.mark.parametrize(
    ("task", "mask", "column", "expected"),
    [
        ("semantic", two_boxes(255, 1), "object", ["1", "2"]),
        ("semantic", np.dstack([two_boxes(255, 255)] * 3), "object", ["1", "2"]),
        ("instance", two_boxes(3, 900, np.uint16), "object", ["3", "900"]),
        ("multiclass", two_boxes(255, 128), "class_value", ["255", "128"]),
    ],
)
def test_a_corrected_mask_is_measured(kit, tmp_path, out, task, mask, column, expected):
    model = kit.classes() if task == "multiclass" else kit.model(task)
    path = kit.save(tmp_path / "a.png")
    model.predict_files(path, out, geojson=True)
    before = kit.contents(out)
    cv2.imwrite(str(out / "masks/a.png"), mask)
    batch = model.predict_files(path, out, resume=True)
    assert (batch.measured, batch.predicted, batch.skipped) == ((path,), (), ())
    assert areas(kit, out, column) == list(zip(expected, ["20", "100"], strict=True))
    assert np.array_equal(kit.read(out / "masks/a.png"), mask)
    assert kit.contents(out)["overlays/a.jpg"] != before["overlays/a.jpg"]
    features = json.loads((out / "outlines/a.geojson").read_text())["features"]
    numbers = [number for number, _ in areas(kit, out, "object")]
    assert [feature["properties"]["name"] for feature in features] == numbers
    assert model.predict_files(path, out, resume=True).skipped == (path,)

    (out / "masks/a.png").write_bytes(before["masks/a.png"])
    model.predict_files(path, out, resume=True, geojson=True)
    assert kit.contents(out) == before


def test_a_corrected_stack_is_measured_though_only_masks_were_written(kit, tmp_path, out):
    path, how = tmp_path / "a.tif", {"imagej": True, "metadata": {"axes": "ZYX"}}
    tifffile.imwrite(path, np.stack([kit.image(seed) for seed in range(3)]), **how)
    kit.model("instance").predict_files(path, out, masks_only=True)
    planes = [two_boxes(0, 4), two_boxes(0, 0), two_boxes(2, 0)]
    tifffile.imwrite(out / "masks/a.tif", np.stack(planes), **how)
    assert kit.model("instance").predict_files(path, out, masks_only=True, resume=True).skipped
    kit.model("instance").predict_files(path, out, resume=True)
    assert areas(kit, out, "z", "object") == [("0", "4", "100"), ("2", "2", "20")]


@pytest.mark.parametrize(
    ("mask", "message"),
    [(two_boxes(255, 77), "holds 77, but"), (two_boxes(255, 0)[1:], "(1, 39, 56)")],
)
def test_a_corrected_mask_that_does_not_fit_fails_by_name(kit, tmp_path, out, mask, message):
    path = kit.save(tmp_path / "a.png")
    kit.classes().predict_files(path, out)
    cv2.imwrite(str(out / "masks/a.png"), mask)
    (failure,) = kit.classes().predict_files(path, out, resume=True).failed
    assert str(out / "masks/a.png") in failure.message
    assert message in failure.message
    assert np.array_equal(kit.read(out / "masks/a.png"), mask)
