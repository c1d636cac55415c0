"""Python values that a caller may well pass: each works, or is refused by name."""

import json
from datetime import timedelta
from functools import partial

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from scenes import binary_folder, scenes

import cgplex
from cgplex import CgplexError
from cgplex.cli import main
from cgplex.settings import Settings
from cgplex.training.outcome import command

IMAGES, LABELS = scenes(range(2))
fit = partial(cgplex.train, IMAGES, [labels > 0 for labels in LABELS], runs=1, jobs=1)


def test_a_list_of_functions_is_used_stored_resumed_and_replayed(tmp_path):
    @cgplex.operator
    def my_blur(image):
        return cv2.blur(image, (5, 5))

    first = fit(functions=["local_contrast", my_blur], generations=40, output=tmp_path)
    used = {step.operator.name for row in first.rows for step in row.pipeline.steps}
    assert used - {"add_curves"} == {"local_contrast", "my_blur"}
    stored = json.loads((tmp_path / "model.json").read_text())
    assert stored["settings"]["functions"] == ["local_contrast", "my_blur"]
    longer = fit(output=tmp_path, resume=True, generations=50)
    assert (
        fit(replay=tmp_path) == fit(replay=longer, functions=("local_contrast", my_blur)) == longer
    )
    with pytest.raises(CgplexError, match="`functions` was"):
        fit(output=tmp_path, resume=True, functions=[my_blur])


@pytest.mark.parametrize("functions", [["smooth"], ["smooth", "local_contrast"], ["fast", "canny"]])
def test_the_command_of_a_run_with_a_list_repeats_it(tmp_path, monkeypatch, functions):
    monkeypatch.chdir(binary_folder(tmp_path, train=2, test=0))
    settings = {"functions": functions, "generations": 3, "runs": 1}
    model = cgplex.train("train", **settings)
    words = command("train", model.reading, Settings(**settings), ["-o", "run"]).split()[1:]
    assert CliRunner().invoke(main, words).exit_code == 0
    assert cgplex.load("run") == model


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"functions": {"smooth", "erode"}}, {"functions": ["erode", "smooth"]}),
        ({"functions": np.array(["smooth", "erode"])}, {"functions": ["smooth", "erode"]}),
        ({"fix": {"level": 127, "bright": True}}, {"fix": ["level=127", "bright=True"]}),
        ({"time": timedelta(minutes=2)}, {"time": "120s"}),
        ({"seed": None, "tolerance": None}, {}),
        ({"ensemble": np.True_}, {"ensemble": True}),
    ],
)
def test_other_spellings_of_a_setting(given, meant):
    assert json.dumps(vars(Settings(**given))) == json.dumps(vars(Settings(**meant)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"functions": []}, "`functions` is empty"),
        ({"functions": ["smooth", "erod"]}, "Did you mean 'erode'"),
        ({"functions": [cv2.erode]}, "declared with @cgplex.operator"),
        ({"endpoint": ["watershed"]}, "declared with @cgplex.endpoint"),
        ({"ensemble": "no"}, "`ensemble` must be True or False"),
        ({"fitness": "dice"}, r"fitness must be a function of \(truth, predicted\)"),
        ({"fitness": lambda found: 1}, "fitness must be a function"),
        ({"progress": True}, "progress must be a function"),
        ({"notify": True}, "notify must be a function"),
        ({"output": True}, "output must be a path"),
        ({"masks": LABELS}, "masks must be a path"),
        ({"start": {"format": "cgplex"}}, "start must be a Model or its path"),
    ],
)
def test_a_wrong_kind_of_value_is_refused_by_name(options, message):
    with pytest.raises(CgplexError, match=message):
        fit(generations=0, **options)


@pytest.mark.parametrize("function", ["name", cv2.equalizeHist, partial(cv2.blur, ksize=(3, 3))])
def test_only_a_def_can_be_an_operator(function):
    with pytest.raises(CgplexError, match="write it with def"):
        cgplex.operator(function)
