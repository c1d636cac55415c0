"""Commands that meet in one folder, and runs that would replace or outlive a user's edits."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scenes import binary_folder, cgplex, command, scenes

from cgplex import CgplexError, ge, load, train
from cgplex.pipeline.plugins import load_plugin

IMAGES, LABELS = scenes(range(2))
MASKS = [labels > 0 for labels in LABELS]
fit = partial(train, IMAGES, MASKS, generations=4, runs=1, jobs=1)
BUSY = "another cgplex command is writing there"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def crash(_):
    raise MemoryError


def test_commands_started_together_take_a_folder_each(tmp_path):
    data = binary_folder(tmp_path / "discs", train=2, test=0)
    words = ("train", data, "--generations", 2, "--runs", 1, "--seed")
    started = [subprocess.Popen(command(*words, seed), cwd=tmp_path) for seed in (1, 2)]
    assert [process.wait() for process in started] == [0, 0]
    assert sorted(load(run).settings["seed"] for run in (tmp_path / "runs").iterdir()) == [1, 2]


@pytest.mark.parametrize("option", ["overwrite", "resume"])
def test_a_folder_in_use_is_refused(tmp_path, option):
    def intrude(_):
        with pytest.raises(CgplexError, match=BUSY):
            fit(output=tmp_path, **{option: True})

    assert fit(output=tmp_path, progress=intrude) == load(tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_the_lock_of_a_killed_command_ends_with_it(tmp_path):
    words = ("ge", "run", "parity5", "--generations", 10**6, "--runs", 1, "-o", tmp_path)
    with subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True) as first:
        try:
            assert any("generation" in line for line in first.stderr)
            second = cgplex("ge", "run", "mux6", "--generations", 1, "--runs", 1, "-o", tmp_path)
            with pytest.raises(CgplexError, match=BUSY):
                ge.reproduce(tmp_path, problems=["parity5"], runs=1, generations=1, jobs=1)
        finally:
            first.kill()
    assert second.returncode == 1 and BUSY in second.stderr
    assert fit(output=tmp_path) == load(tmp_path)


def test_a_refused_run_leaves_no_folder(tmp_path):
    for options in ((), ("-o", "deep/run")):
        assert "does not exist" in cgplex("train", "absent", *options, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_overwrite_keeps_the_old_run_until_the_new_one_has_a_model(tmp_path):
    fit(output=tmp_path)
    old = contents(tmp_path)
    with pytest.raises(MemoryError):
        fit(output=tmp_path, overwrite=True, seed=5, progress=crash)
    assert old.items() <= contents(tmp_path).items()
    notes = []
    assert fit(output=tmp_path, resume=True, notify=notes.append) == fit(seed=5) == load(tmp_path)
    assert "`overwrite=True` began" in notes[0] and contents(tmp_path).keys() == old.keys()


def test_resume_keeps_an_edited_model(tmp_path):
    fit(output=tmp_path)
    path = tmp_path / "model.json"
    model = json.loads(path.read_text())
    path.write_text(json.dumps(model, indent=8), newline="\r\n")
    fit(output=tmp_path, resume=True)

    model["front"].pop()
    model["training"]["note"] = "mine"
    path.write_text(json.dumps(model))
    edited = contents(tmp_path)
    with pytest.raises(CgplexError, match=r"model\.json: was edited"):
        fit(output=tmp_path, resume=True, generations=8)
    assert contents(tmp_path) == edited
    path.rename(tmp_path / "mine.json")
    assert fit(output=tmp_path, resume=True, generations=8) == load(tmp_path)


def test_an_edit_made_while_the_run_goes_on_is_kept_too(tmp_path):
    fit(output=tmp_path)
    path = tmp_path / "model.json"
    with pytest.raises(CgplexError, match="was edited"):
        fit(output=tmp_path, resume=True, generations=8, progress=lambda _: path.write_text("{"))
    assert path.read_text() == "{"


PLUGIN = """
import functools
import cv2, numpy as np
import cgplex, lab_helpers

SIDE = 3
TABLE = np.arange(256, dtype=np.uint8) // 1
NAMES = {"a", "b", "c"}

class Gain:
    def __init__(self, by):
        self.by = by
    def apply(self, image):
        return np.maximum(image, self.by * 1)

GAIN = Gain(10)

@functools.cache
def kernel():
    return np.ones((2, 2), np.uint8)

def helper(image, times=1):
    return cv2.dilate(cv2.blur(image, (SIDE, len(NAMES))), kernel(), iterations=times)

@cgplex.operator
def mine(image):
    "Smooths."
    import lab_late
    return lab_helpers.lift(GAIN.apply(TABLE[helper(image)])) // lab_late.BY  # A comment.
"""
SOURCES = {
    "mine.py": PLUGIN,
    "lab_helpers.py": "def lift(image):\n    return image | 1\n",
    "lab_late.py": "BY = 1\n",
}


def test_resume_notices_each_edit_of_a_plugin_that_can_matter(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def resume(old="", new=""):
        for name, text in SOURCES.items():
            (tmp_path / name).write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, name.removesuffix(".py"), raising=False)
        load_plugin(tmp_path / "mine.py")
        return fit(output=tmp_path / "run", resume=True)

    first = resume()
    for edit in [
        ("// lab_late", "* lab_late"),
        ("SIDE = 3", "SIDE = 5"),
        ("// 1", "// 2"),
        ("cv2.dilate", "cv2.erode"),
        ("times=1", "times=2"),
        ("(2, 2)", "(3, 3)"),
        ("Gain(10)", "Gain(20)"),
        ("by * 1", "by * 2"),
        ("image | 1", "image | 3"),
        ("BY = 1", "BY = 2"),
    ]:
        with pytest.raises(CgplexError, match="the operator 'mine' was edited"):
            resume(*edit)
    assert resume("Smooths.", "Blurs.") == resume("SIDE = 3", "# Odd.\n\nSIDE = 3") == first


def test_an_unedited_plugin_resumes_in_another_process(tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    data = binary_folder(tmp_path / "discs", train=2, test=0)
    words = ("train", data, "--plugin", "mine.py", "--runs", 1, "--resume", "--generations")
    assert [cgplex(*words, n, cwd=tmp_path).returncode for n in (2, 4)] == [0, 0]
    assert [run.name for run in (tmp_path / "runs").iterdir()] == ["discs"]


def test_a_plugin_is_read_afresh_after_a_quick_edit(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for number in (1, 2):
        (tmp_path / "mine.py").write_text(f"print({number})")
        load_plugin(tmp_path / "mine.py")
    assert capsys.readouterr().out == "1\n2\n"


def test_resume_notices_another_fitness(tmp_path):
    def agreement(truth, found, power):
        return float(np.mean(truth == found)) ** power

    first = fit(output=tmp_path, fitness=partial(agreement, power=1))
    assert fit(output=tmp_path, resume=True, fitness=partial(agreement, power=1)) == first
    for fitness, cause in [(partial(agreement, power=2), "was edited"), (None, "is missing")]:
        with pytest.raises(CgplexError, match=f"the fitness function {cause}"):
            fit(output=tmp_path, resume=True, fitness=fitness)
