"""Training and prediction on other scales, many channels, thin images and empty ones."""

import json
import tracemalloc

import numpy as np
import pytest
import tifffile
from scenes import QUICK, discs, scenes, write_folder
from scenes import cgplex as run

import cgplex
from cgplex import CgplexError


def twelve_bits(seed, gain=1.0, count=4):
    image, labels = discs(seed, count=count, noise=6)
    return np.float32(gain * (100 + 20.0 * image)), np.uint8(labels > 0) * 255


def exported(model):
    namespace = {}
    exec(model.to_python(), namespace)
    return namespace["segment"]


@pytest.fixture(scope="module")
def model():
    return cgplex.train(*zip(*map(twelve_bits, range(3)), strict=True), **QUICK)


def test_a_file_on_another_scale_fails_by_name_and_the_batch_goes_on(model, tmp_path):
    model.save(tmp_path / "model.json")
    for name, gain in {"fine": 1, "bright": 16, "nothing": np.nan}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", twelve_bits(9, gain)[0])
    words = "predict", "model.json", "fine.tif", "bright.tif", "nothing.tif", "-o", "out"
    done = run(*words, cwd=tmp_path)
    assert done.returncode == 1
    assert "bright.tif: The image is on another scale" in done.stderr
    assert "nothing.tif: " in done.stderr and "only NaN" in done.stderr
    assert [path.name for path in (tmp_path / "out/masks").iterdir()] == ["fine.png"]
    assert run(*words, "--any-range", cwd=tmp_path).returncode == 0
    assert len(list((tmp_path / "out/masks").iterdir())) == 3


def test_the_api_and_the_script_refuse_alike(model):
    image, mask = twelve_bits(9, gain=16)
    segment = exported(model)
    calls = model.predict, model.measure, model.trace, segment
    for call in (*calls, lambda x, **keywords: model.evaluate([x], [mask], **keywords)):
        with pytest.raises(ValueError, match="trained on float32 values from"):
            call(image)
        call(image, any_range=True)
    assert np.array_equal(segment(image, any_range=True), model.predict(image, any_range=True))


def test_images_that_each_have_their_own_scale_are_learnt_and_blanks_stay_blank(tmp_path):
    pairs = [twelve_bits(seed, gain) for seed, gain in enumerate((1, 0.05, 300, 7))]
    notes = []
    cgplex.train(*zip(*pairs, strict=True), notify=notes.append, **QUICK).save(tmp_path / "m.json")
    model = cgplex.load(tmp_path / "m.json")
    assert any("each image by its own values, since" in note for note in notes)
    for gain in (0.001, 40, 1e5):
        image, mask = twelve_bits(9, gain)
        assert model.evaluate([image], [mask]).iou > 0.85
        assert np.array_equal(exported(model)(image), model.predict(image))
        assert model.predict(twelve_bits(9, gain, count=0)[0]).mean() < 0.01 * 255


def test_an_image_scaled_by_its_own_values_is_the_same_in_tiles():
    from cgplex.io.tiles import Tiling
    from cgplex.pipeline.running import run_array

    model = cgplex.train(*zip(*map(twelve_bits, range(2)), strict=True), scaling="each", **QUICK)
    image = np.block([[twelve_bits(row + column)[0] for column in range(3)] for row in range(3)])
    tiled = run_array(model.pipeline, image, Tiling(side_px=32))
    assert np.array_equal(tiled, model.predict(image))


def test_a_test_image_on_another_scale_is_scored_and_named(tmp_path):
    def pair(seed, gain):
        image, mask = twelve_bits(seed, gain)
        return image.astype(np.uint16), mask

    write_folder(tmp_path / "train", [pair(0, 1), pair(1, 1)])
    write_folder(tmp_path / "test", [pair(2, 16)])
    notes = []
    cgplex.train(tmp_path, output=tmp_path / "run", notify=notes.append, **QUICK)
    assert any("predict would refuse" in note and "0.png" in note for note in notes)
    assert "predict would refuse" in (tmp_path / "run/report.html").read_text("utf-8")


def test_start_refuses_data_on_another_scale(model):
    with pytest.raises(CgplexError, match=r"images\[0\]: does not fit the model of `start`"):
        cgplex.train(*twelve_bits(0, gain=16), start=model, **QUICK)


def test_a_list_of_images_gives_a_list(model):
    images = [twelve_bits(seed)[0] for seed in (7, 8, 9)]
    found = model.predict(images)
    assert isinstance(found, list)
    assert np.array_equal(found, [model.predict(image) for image in images])
    assert np.array_equal(model.predict(images[0].tolist()), found[0])
    with pytest.raises(CgplexError, match="one image, not a list"):
        model.measure(images)


@pytest.mark.parametrize("shrink", [1, 2])
def test_more_channels_than_opencv_takes(shrink, tmp_path):
    def cube(seed):
        labels = discs(seed)[1][:48] > 0
        noise = np.random.default_rng(seed).normal(100, 10, (*labels.shape, 150))
        return (noise + 80 * labels[..., None] * (np.arange(150) >= 130)).astype("u1"), labels

    pairs = zip(cube(0), cube(1), strict=True)
    model = cgplex.train(*pairs, shrink=shrink, output=tmp_path / "run", **QUICK)
    image, labels = cube(2)
    assert model.evaluate([image], [labels]).iou > 0.85
    for form in (image, np.moveaxis(image, 2, 0)):
        assert np.array_equal(exported(model)(form), model.predict(image))
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(image, 2, 0), metadata={"axes": "CYX"})
    assert not model.predict_files(tmp_path / "a.tif", tmp_path / "out").failed
    assert np.array_equal(model.predict(tmp_path / "a.tif"), model.predict(image))
    assert "mean_intensity_149" in model.measure(image)


def test_more_channels_than_the_limit_are_refused_by_name():
    image = np.random.default_rng(0).integers(256, size=(8, 8, 513), dtype=np.uint8)
    with pytest.raises(CgplexError, match=r"images\[0\]: has 513 channels; the limit is 512"):
        cgplex.train([image], [np.eye(8, dtype=bool)], **QUICK)


@pytest.mark.parametrize("shape", [(1, 400_000), (400_000, 1), (3, 150_000)])
def test_a_thin_image_is_not_padded_many_times_over(model, shape, tmp_path):
    image = np.resize(twelve_bits(9)[0], shape)
    tifffile.imwrite(tmp_path / "thin.tif", image)
    tracemalloc.start()
    try:
        assert not model.predict_files(tmp_path / "thin.tif", tmp_path / "out", jobs=1).failed
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80 * image.size


def test_empty_images_flatter_no_score_of_a_run(tmp_path):
    images, labels = scenes(range(2), noise=60)
    blanks = [(discs(seed, count=0, noise=5)[0], np.zeros((64, 64), "u1")) for seed in range(12)]
    pairs = [(image, np.uint8(own > 0) * 255) for image, own in zip(images, labels, strict=True)]
    write_folder(tmp_path / "train", pairs + blanks[:10])
    write_folder(tmp_path / "test", blanks[10:])
    shown = []
    options = QUICK | {"generations": 0, "output": tmp_path / "run", "progress": shown.append}
    model = cgplex.train(tmp_path, **options)

    found = model.predict([image for image, _ in pairs + blanks[:10]])
    masks = [(mask > 0, own > 0) for (_, mask), own in zip(pairs + blanks, found, strict=False)]
    expected = np.mean([(a & b).sum() / (a | b).sum() for a, b in masks if (a | b).any()])
    assert expected < 0.4
    assert model.score == model.training["scores"]["train"]["iou"] == pytest.approx(expected)
    assert max(progress.score for progress in shown) < 0.4

    facts = json.loads(run("evaluate", tmp_path / "run", tmp_path, "--json").stdout)
    assert (facts["empty_images"], facts["objects_missed"]) == (2, 0)
    assert facts["iou"] == (0 if facts["empty_images_flagged"] else None)
    assert "Empty images: " in run("evaluate", tmp_path / "run", tmp_path).stdout


def test_a_training_image_among_the_test_images_is_not_scored(tmp_path):
    pairs = [(image, np.uint8(labels > 0)) for image, labels in map(discs, range(3))]
    write_folder(tmp_path / "train", pairs[:2])
    write_folder(tmp_path / "test", pairs[1:])
    model = cgplex.train(tmp_path, **QUICK)
    assert model.training["scores"]["test"]["images"] == 1
    assert [each["name"] for each in model.evaluate(tmp_path).images] == ["1"]


def test_axes_that_only_channels_suggested_are_not_stored(tmp_path):
    image, labels = discs(0)
    tifffile.imwrite(tmp_path / "a.tif", [image, ~image], photometric="minisblack", metadata=None)
    tifffile.imwrite(tmp_path / "a_mask.tif", np.uint8(labels > 0))
    model = cgplex.train(tmp_path, channels=0, **QUICK)
    tifffile.imwrite(tmp_path / "pages.tif", [image] * 10, metadata=None)
    with pytest.raises(CgplexError, match=r"pages\.tif.*`axes="):
        model.predict(tmp_path / "pages.tif")
