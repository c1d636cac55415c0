import copy
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import QUICK, coloured, discs, scenes

import cgplex
from cgplex import CgplexError

IMAGE = discs(99)[0]
HAND_WRITTEN = {
    "format": "cgplex-model",
    "version": 1,
    "task": "semantic",
    "preprocessing": {
        "channels": 1,
        "accepts_grey": False,
        "ranges": {"uint8": [[0, 255]]},
        "shrink": 1,
    },
    "pipeline": {
        "inputs": [{"name": "grey", "source": "channel", "parameters": {"index": 0}}],
        "steps": [
            {"name": "n1", "operator": "median", "inputs": ["grey"], "parameters": {"radius": 1}},
            {"name": "unused", "operator": "invert", "inputs": ["n1"]},
        ],
        "endpoints": [
            {
                "name": "result",
                "operator": "threshold",
                "inputs": ["n1"],
                "parameters": {"level": 99, "bright": True},
            }
        ],
    },
}


@pytest.fixture(scope="module")
def model():
    return cgplex.train(*scenes(range(3)), **QUICK)


def test_a_saved_model_comes_back_whole(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert cgplex.load(tmp_path) == model == pickle.loads(pickle.dumps(model))
    tree = json.loads((tmp_path / "model.json").read_text())
    assert tree["settings"]["seed"] == 0
    assert tree["training"]["versions"]["numpy"] == np.__version__


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, [IMAGE] * 16))
    assert all(np.array_equal(result, model.predict(IMAGE)) for result in results)


def test_any_row_of_the_front_is_a_model(model):
    sizes, scores = [row.nodes for row in model.front], [row.score for row in model.front]
    assert sizes == sorted(set(sizes)) and scores == sorted(set(scores))
    assert model.nodes == min(
        n
        for n, s in zip(sizes, scores, strict=True)
        if s >= scores[-1] - model.settings["tolerance"]
    )
    for row in model.front:
        assert model.front.best(row.nodes).pipeline == row.pipeline
        assert row.evaluate(*scenes(range(3))).ap50 == pytest.approx(row.score)
    assert model.front._repr_html_().count("<tr>") == len(sizes) + 1
    with pytest.raises(CgplexError, match="smallest"):
        model.front.best(-1)


def test_a_trace_has_every_node_and_ends_in_the_result(model):
    trace = model.trace(IMAGE)
    assert {step.name for step in model.pipeline.steps} < trace.keys()
    assert np.array_equal(trace["result"], model.predict(IMAGE))


def test_predicting_loads_no_search_code(model, tmp_path):
    model.save(tmp_path / "model.json")
    script = (
        f"import sys, numpy, cgplex; model = cgplex.load({str(tmp_path)!r});"
        "model.predict(numpy.zeros((5, 5), 'u1'));"
        "print([m for m in ('numba', 'cgplex.cgp', 'scipy', 'matplotlib') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_hand_written_model_runs(tmp_path):
    from scipy.ndimage import median_filter

    (tmp_path / "model.json").write_text(json.dumps(HAND_WRITTEN), "utf-8-sig")
    model = cgplex.load(tmp_path)
    assert (model.nodes, model.score) == (1, None)
    assert np.array_equal(
        model.predict(IMAGE), 255 * (median_filter(IMAGE, 3, mode="nearest") > 99)
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"median"', '"medain"', r"steps\[0\] \(n1\).*Did you mean 'median'"),
        ('"median"', '"my_filter"', "no operator 'my_filter'.*`plugin`"),
        ('"radius": 1', '"radius": 99', "radius takes whole numbers 1 to 15, not 99"),
        ('"radius": 1', '"radius": "1"', "radius takes whole numbers"),
        ('"radius": 1', '"radios": 1', "Did you mean 'radius'"),
        ('["grey"]', '["gray"]', "Did you mean 'grey'"),
        ('["grey"]', '["grey", "grey"]', "takes 1 input"),
        ('"unused"', '"n1"', "already taken"),
        ('"index": 0', '"index": 2', "index must be from 0 to 0"),
        ('"version": 1', '"version": 3', "Upgrade cgplex"),
        ('"shrink": 1', '"shrink": 0', "preprocessing.shrink"),
        ("[0, 255]", "[9, 9]", "low below high"),
        ('"task":', '"task"', "not valid JSON.*line 1"),
        ("cgplex-model", "other", "not a cgplex model"),
    ],
)
def test_a_slip_in_a_hand_edit_is_named(tmp_path, old, new, cause):
    (tmp_path / "edited.json").write_text(json.dumps(HAND_WRITTEN).replace(old, new))
    with pytest.raises(CgplexError, match=f"edited.json: .*{cause}"):
        cgplex.load(tmp_path / "edited.json")


@pytest.fixture(scope="module")
def class_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("classes") / "model.json"
    cgplex.train(*zip(*map(coloured, range(3)), strict=True), task="multiclass", **QUICK).save(path)
    tree = json.loads(path.read_text())
    return path, tree | {"front": tree["front"][:1], "settings": {}, "training": {}}


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


ODD = [
    None,
    True,
    -1,
    0,
    1,
    3,
    10**30,
    0.5,
    1e308,
    float("nan"),
    "",
    "n1",
    "vote",
    "\ud800",
    [],
    [[]],
    [1],
    {},
]


@settings(max_examples=400)
@given(data=st.data())
def test_a_damaged_file_gives_a_model_that_runs_or_a_clear_error(class_file, data):
    path, tree = class_file[0], copy.deepcopy(class_file[1])
    holder, key = data.draw(st.sampled_from(list(places(tree))))
    if data.draw(st.integers(0, 4)):
        holder[key] = data.draw(st.sampled_from(ODD))
    else:
        del holder[key]
    path.write_text(json.dumps(tree))
    try:
        assert cgplex.load(path).predict(coloured(0)[0]).shape == (64, 64)
    except CgplexError as error:
        assert "model" in str(error) or "channels" in str(error)
