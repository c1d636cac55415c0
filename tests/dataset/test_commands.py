import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from skimage.measure import label

from cgplex.cli import main
from cgplex.demos import demo
from cgplex.errors import CgplexError
from cgplex.training.inspection import inspect


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(("name", "task"), [("coins", "semantic"), ("nuclei", "instance")])
def test_the_demo_folders_as_inspect_reports_them(tmp_path, name, task):
    assert run("demo", tmp_path).exit_code == 0
    report = json.loads(run("inspect", tmp_path / name, "--json").stdout)
    assert report["task"] == task
    assert {image["split"] for image in report["images"]} == {"train", "test"}
    for image in report["images"]:
        with Image.open(
            tmp_path / name / image["split"] / "masks" / f"{image['name']}.png"
        ) as file:
            mask = np.asarray(file)
        assert (image["height"], image["width"], image["channels"]) == (*mask.shape, 1)
        assert image["foreground_pixels"] == np.count_nonzero(mask)
        assert image["objects"] == (mask if task == "instance" else label(mask)).max()


def test_demo_overwrites_nothing(tmp_path):
    assert demo(tmp_path) == demo(tmp_path) == [tmp_path / "coins", tmp_path / "nuclei"]
    (tmp_path / "coins/SOURCE.md").write_text("mine")
    with pytest.raises(CgplexError, match="exists"):
        demo(tmp_path)
    assert (tmp_path / "coins/SOURCE.md").read_text() == "mine"


def test_inspect_prints_pairs_and_draws_a_sheet(folder, tmp_path, grey, objects):
    folder.put("images/a\x1b[2J.png", grey)
    folder.put("masks/a\x1b[2J.png", objects)
    sheet = tmp_path / "sheet.png"
    output = run("inspect", folder.root, "--sheet", sheet).stdout
    for expected in (r"masks/a\x1b[2J.png", "64 × 48", "uint8 0..255", "Task:      instance"):
        assert expected in output
    with Image.open(sheet) as picture:
        pixels = np.asarray(picture).reshape(-1, 3)
    assert len(np.unique(pixels[np.ptp(pixels, axis=1) > 0], axis=0)) == 3
    again = run("inspect", folder.root, "--sheet", sheet)
    assert again.exit_code == 1
    assert "--overwrite" in again.stderr


def test_unknown_settings_are_refused(folder):
    with pytest.raises(CgplexError, match="Did you mean 'scribbles'"):
        inspect(folder.root, scribble=True)


def test_help_does_not_load_numpy():
    script = "import sys, cgplex.cli.inspect, cgplex.cli.demo; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
