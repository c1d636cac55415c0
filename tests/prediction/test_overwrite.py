"""--overwrite loses nothing that the call has not made good."""

import subprocess
import sys

import pytest


@pytest.fixture
def paths(kit, tmp_path, out):
    """Three images, with one model's results in `out`."""
    paths = kit.folder(tmp_path / "in", 3)
    kit.model().predict_files(paths, out, roi=True)
    return paths


def interrupt_at(number):
    def progress(done, _):
        if done == number:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("level", [128, 99])
def test_nothing_changes_if_every_input_fails(kit, tmp_path, out, paths, level):
    (out / "images.csv").write_text("my notes")
    before = kit.contents(out)
    (tmp_path / "bad.png").write_text("not an image")
    assert kit.model(level=level).predict_files(tmp_path / "bad.png", out, overwrite=True).failed
    assert kit.contents(out) == before
    assert len(kit.model().predict_files(paths, out, resume=True, masks_only=True).skipped) == 3


def test_nothing_changes_on_ctrl_c_before_a_first_result(kit, out, paths):
    before = kit.contents(out)
    with pytest.raises(KeyboardInterrupt):
        kit.model(level=99).predict_files(paths, out, overwrite=True, progress=interrupt_at(0))
    assert len(kit.model().predict_files(paths, out, resume=True).skipped) == 3
    assert kit.contents(out) == before


def test_nothing_changes_on_a_kill_before_a_first_result(kit, tmp_path, out, paths):
    before = kit.contents(out)
    kit.model(level=99).save(tmp_path / "model.json")
    program = (
        "import os, cgplex; cgplex.load('model.json').predict_files('in', 'out', overwrite=True, "
        "progress=lambda *_: os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert kit.contents(out) == before
    assert len(kit.model().predict_files(paths, out, resume=True).skipped) == 3


def test_a_partly_failed_batch_neither_mixes_nor_loses(kit, tmp_path, out, paths):
    before = kit.contents(out)
    paths[1].write_text("damaged")
    batch = kit.model(level=99).predict_files(paths, out, overwrite=True)
    kit.model(level=99).predict_files(paths, tmp_path / "fresh")
    assert kit.contents(out) == kit.contents(tmp_path / "fresh")
    assert kit.contents(out / ".cgplex/replaced/1") == before
    assert str(out / ".cgplex/replaced") in batch.notes[0]


def test_an_interrupted_batch_keeps_the_old_results_aside(kit, tmp_path, out, paths):
    before, model = kit.contents(out), kit.model(level=99)
    with pytest.raises(KeyboardInterrupt):
        model.predict_files(paths, out, overwrite=True, progress=interrupt_at(1))
    assert model.predict_files(paths, out, resume=True).skipped == (paths[0],)
    kit.model(level=77).predict_files(paths, out, overwrite=True)
    assert [path.name for path in (out / ".cgplex/replaced").iterdir()] == ["1"]
    assert kit.contents(out / ".cgplex/replaced/1") == before


def test_a_complete_batch_leaves_nothing_behind(kit, out, paths):
    assert not kit.model(level=99).predict_files(paths, out, overwrite=True).notes
    assert [path.name for path in (out / ".cgplex").iterdir()] == ["ledger.sqlite"]


@pytest.mark.parametrize("level", [128, 99])
def test_what_the_user_made_is_set_aside_for_good(kit, out, paths, level):
    mine = {"masks/001.png": b"hours of work", "objects.csv": b"my notes"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    kit.model(level=level).predict_files(paths, out, overwrite=True)
    assert kit.contents(out / ".cgplex/replaced/1") == mine
    assert kit.read(out / "masks/001.png").any()


def test_an_image_that_now_fails_keeps_its_results(kit, out, paths):
    before = kit.contents(out)
    paths[1].write_text("damaged")
    batch = kit.model().predict_files(paths, out, overwrite=True)
    assert kit.contents(out) == before
    assert f"keep their earlier results: {paths[1]}" in batch.notes[0]
