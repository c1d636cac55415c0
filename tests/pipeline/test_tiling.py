"""Tile by tile, any pipeline gives exactly what it gives on the whole image."""

import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgplex import CgplexError, Model
from cgplex.endpoints import ENDPOINTS
from cgplex.endpoints import watershed as endpoints
from cgplex.io.rasters import DiskRaster
from cgplex.io.tiles import Tiling
from cgplex.operators import OPERATORS
from cgplex.operators.evidence import SUM
from cgplex.pipeline.graph import Pipeline, Step, join
from cgplex.pipeline.planes import Input
from cgplex.pipeline.running import run_array, trace
from cgplex.pipeline.scaling import Scaling

INPUTS = (
    Input("green", "channel", {"index": 1}),
    Input("grey", "grey", {}),
    Input("mixed", "mix", {"weights": [0.5, -0.78125, 1.25], "offset": 9}),
    Input("saturation", "saturation", {}),
    Input("detail", "detail", {}),
)
EIGHT_BITS = Scaling(3, {"uint8": ((0, 255),) * 3})
SIXTEEN_BITS = Scaling(3, {"uint16": ((90, 4000), (0, 4095), (300, 3500))})
BUILT_IN = [op for op in OPERATORS.values() if op.built_in]


def picture(seed, shape, top=255, dtype=np.uint8):
    rng = np.random.default_rng(seed)
    field = np.atleast_3d(cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 2))
    field = 0.5 + 0.25 * field / (field.std() + 1e-9) + rng.normal(0, 0.03, field.shape)
    return (field.clip(0, 1) * top).astype(dtype)


def threshold_of(name, level=128):
    return Step("result", ENDPOINTS["threshold"], (name,), {"level": level, "bright": True})


def draw_part(rng, blank, image, endpoint):
    """A random graph, cut at a level that leaves both foreground and background."""
    names, steps = [plane.name for plane in INPUTS], []
    for number in range(rng.integers(0, 6)):
        operator = BUILT_IN[rng.integers(len(BUILT_IN))]
        values = {
            key: declared.values[int(rng.random() ** 2 * len(declared.values))]
            for key, declared in operator.parameters.items()
        }
        inputs = names[-1] if steps else str(rng.choice(names)), str(rng.choice(names))
        inputs, scale = inputs[: len(operator.inputs)], int(rng.choice([1, 1, 1, 2, 4, 8]))
        if rng.random() < 0.25:
            inputs = (names[-1], *map(str, rng.choice(names, 2)))
            knots = [((9, -300), (120, int(rng.integers(-400, 400))), (250, 300)) for _ in inputs]
            operator, values = SUM, {"curves": tuple(knots), "bias": 17}
        steps.append(Step(f"n{number}", operator, inputs, values, scale=scale))
        names.append(steps[-1].name)
    last = names[-1] if steps else str(rng.choice(names))
    part = replace(blank, steps=tuple(steps), endpoints=(threshold_of(last),))
    level = min(int(dict(trace(part, image))[last].mean()), 254)
    end = {
        "threshold": threshold_of(last, level),
        "components": Step("result", ENDPOINTS["components"], (last,), {"level": level}),
        "watershed": Step(
            "result",
            ENDPOINTS["watershed"],
            (last, "grey"),
            {"level": level, "spacing": 4, "depth": 3},
        ),
        "margin": Step("result", ENDPOINTS["margin"], (last,), {"level": level}),
        "grow_cores": Step(
            "result",
            ENDPOINTS["grow_cores"],
            (last, "grey"),
            {"level": level, "core_level": 140, "min_core": 2, "min_mass": 9, "min_area": 5},
        ),
    }[endpoint]
    return replace(part, endpoints=(end,))


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.sampled_from([1, 3, 61, 90, 131]), st.sampled_from([2, 75, 128, 301])),
    shrink=st.sampled_from([1, 1, 2, 3, 4, 7]),
    task=st.sampled_from(["semantic", "instance", "multiclass"]),
    deep=st.booleans(),
    members=st.sampled_from([1, 1, 3]),
    on_disk=st.booleans(),
)
def test_tiles_give_the_whole_image_result(
    tmp_path_factory, seed, shape, shrink, task, deep, members, on_disk
):
    rng = np.random.default_rng(seed)
    image = picture(seed, (*shape, 3), *((4095, np.uint16) if deep else ()))
    values = (7, 300, 2) if task == "multiclass" else ()
    blank = Pipeline(task, SIXTEEN_BITS if deep else EIGHT_BITS, shrink, INPUTS, (), (), values)

    def member():
        if task == "multiclass":
            end, how = ("margin", "classes") if seed % 2 else ("threshold", "ordered classes")
            return join([draw_part(rng, blank, image, end) for _ in "ab"], how)
        ends = ["components", "watershed", "grow_cores"] if task == "instance" else ["threshold"]
        return draw_part(rng, blank, image, rng.choice(ends))

    parts = [member() for _ in range(members)]
    how = "vote"
    pipeline = join(parts, how) if members > 1 else parts[0]
    scratch = tmp_path_factory.getbasetemp() if on_disk else None
    side = max(int(np.sqrt(np.prod(shape)) / rng.uniform(2.1, 5)), 1)
    tiled = run_array(pipeline, image, Tiling(1 + seed % 2, scratch, side, large_pixels=0))
    whole = run_array(pipeline, image)
    assert tiled.dtype == whole.dtype
    assert np.array_equal(tiled, whole)


@given(st.integers(0, 10**6), st.integers(100, 190), st.integers(1, 4000))
def test_flooding_in_bands_changes_no_label(seed, level, band_pixels):
    foreground, markers = picture(seed, (120, 70, 2)).transpose(2, 0, 1)
    whole = endpoints.watershed(foreground, markers, level, spacing=3, depth=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(endpoints, "BAND_PIXELS", band_pixels)
        assert np.array_equal(endpoints.watershed(foreground, markers, level, 3, 2), whole)


def first_channel(scaling):
    plane = Input("first", "channel", {"index": 0})
    return Pipeline("semantic", scaling, 1, (plane,), (), (threshold_of("first", 100),))


def test_an_unseen_dtype_is_judged_by_the_whole_image():
    pipeline = first_channel(Scaling(1, {"uint8": ((0, 255),), "uint16": ((0, 4000),)}))
    image = picture(0, (40, 40), 200, np.float32)
    image[-1, :, 0] = np.arange(3000, 3040)
    tiled = run_array(pipeline, image, Tiling(side_px=8))
    assert np.flatnonzero(tiled).tolist() == list(range(39 * 40, 40 * 40))


def test_a_thin_tile_of_many_channels_is_not_taken_for_channels_first():
    pipeline, image = first_channel(Scaling(9, {"uint8": ((0, 255),) * 9})), picture(1, (33, 40, 9))
    expected = 255 * (image[..., 0] > 100)
    assert np.array_equal(run_array(pipeline, image, Tiling(side_px=16)), expected)


def test_colour_in_one_tile_is_refused_by_a_grey_model():
    image = picture(2, (40, 40)).repeat(3, axis=2)
    image[39, 39, 1] ^= 1
    with pytest.raises(CgplexError, match="3 channel"):
        run_array(first_channel(Scaling(1, {"uint8": ((0, 255),)})), image, Tiling(side_px=8))


def test_predicting_a_large_array_takes_little_more_than_its_mask(monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 1)
    model = Model(first_channel(Scaling(1, {"uint16": ((0, 255),)})))
    image = np.tile(picture(3, (500, 500), dtype=np.uint16)[..., 0], (10, 8))
    tracemalloc.start()
    mask = model.predict(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(mask > 0, image > 100)
    assert peak < 3 * image.size


def test_scratch_files_have_no_name_and_a_missing_folder_is_reported(tmp_path):
    raster = DiskRaster((4, 3), np.dtype(np.int32), tmp_path)
    raster[0:4] = np.arange(12).reshape(4, 3)
    assert raster[1:3].tolist() == [[3, 4, 5], [6, 7, 8]]
    del raster
    assert not list(tmp_path.iterdir())
    with pytest.raises(CgplexError, match="gone: cannot hold"):
        DiskRaster((4, 3), np.dtype(np.int32), tmp_path / "gone")


def test_an_ensembles_labels_are_not_all_in_memory_at_once():
    blank, image = first_channel(Scaling(1, {"uint8": ((0, 255),)})), picture(4, (600, 600))
    ends = [Step("result", ENDPOINTS["components"], ("first",), {"level": n}) for n in range(8)]
    parts = [replace(blank, task="instance", endpoints=(end,)) for end in ends]
    tracemalloc.start()
    run_array(join(parts, "vote"), image, Tiling(side_px=64))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(parts) * image.size / 1.5
