"""A run's folder, repeating a run, and surviving interruptions, with real processes."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from cluster import dask_cluster
from PIL import Image
from scenes import QUICK, binary_folder, cgplex, command, discs

from cgplex import CgplexError, ge, load, train

LONG = ("--generations", 500, "--runs", 2)
posix = pytest.mark.skipif(sys.platform != "linux", reason="signals and /proc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return binary_folder(tmp_path_factory.mktemp("data") / "discs")


@pytest.fixture(scope="module")
def unbroken(folder):
    train(folder, output=folder.parent / "unbroken", generations=500, runs=2, jobs=1)
    return (folder.parent / "unbroken" / "model.json").read_text()


def start(folder, run, *options):
    """Launch training, and return once it has saved some progress."""
    process = subprocess.Popen(
        command("train", folder, "-o", run, *options),
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert any(": search score" in line for line in process.stderr)
    return process


def assert_no_process_is_left(group):
    def alive():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            try:
                state, _, found = stat.read_text().rpartition(")")[2].split()[:3]
            except OSError:
                continue
            if int(found) == group and state != "Z":
                return True
        return False

    for _ in range(300):
        if not alive():
            return
        time.sleep(0.1)
    pytest.fail("a worker outlived the command")


def test_the_command_line_from_training_to_scores(folder, tmp_path):
    trained = cgplex("train", folder, "--generations", 30, "--jobs", 1, cwd=tmp_path)
    run = tmp_path / "runs" / "discs"
    model = load(run)
    assert str(model) in trained.stdout and "plain threshold" in trained.stdout
    scores = json.loads(cgplex("evaluate", run / "model.json", folder, "--json").stdout)
    assert (scores["split"], scores["nodes"], len(scores["images"])) == ("test", model.nodes, 2)
    assert f"{scores['iou']:.3f}" in trained.stdout
    smallest = json.loads(cgplex("evaluate", run, folder / "train", "--nodes", 0, "--json").stdout)
    assert (smallest["nodes"], smallest["iou"]) == (0, pytest.approx(model.front[0].score))

    assert (
        cgplex("predict", run, folder / "test" / "images", "-o", tmp_path / "out").returncode == 0
    )
    assert np.array_equal(Image.open(tmp_path / "out/masks/0.png"), model.predict(discs(50)[0]))
    with (run / "history.csv").open() as file:
        history = list(csv.DictReader(file))
    assert {row["run"] for row in history} == {"0"}
    assert (history[0]["stage"], history[-1]["stage"]) == ("layer 1", "refine")

    refused = cgplex("train", folder, "-o", run)
    assert refused.returncode and "--resume" in refused.stderr and "--overwrite" in refused.stderr
    untested = cgplex("train", folder / "train", "--generations", 1, "--jobs", 1, cwd=tmp_path)
    assert "new ones will score lower" in untested.stdout
    cgplex("train", folder, "--generations", 1, "--jobs", 1, cwd=tmp_path)
    assert load(run) == model != load(tmp_path / "runs" / "discs-2")


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from cgplex.cli import main; main(['--help'], standalone_mode=False);"
        "sys.exit(bool({'numpy', 'cv2', 'numba', 'pydantic'} & set(sys.modules)))"
    )
    assert "train" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_jobs_do_not_change_the_model_and_the_seed_does(folder):
    model = train(folder, **QUICK)
    assert train(folder, **QUICK | {"jobs": 2}) == model
    assert train(folder, seed=1, **QUICK).rows != model.rows


def test_test_images_never_steer_a_run(folder):
    assert train(folder / "train", **QUICK).rows == train(folder, **QUICK).rows


def test_a_validation_split_ranks_the_front(tmp_path):
    folder = binary_folder(tmp_path)
    (folder / "test").rename(folder / "val")
    model = train(folder, **QUICK)
    assert model.training["ranked_by"] == "val iou"
    assert model.score == pytest.approx(model.evaluate(folder / "val").iou)


def test_a_timed_run_can_be_replayed(folder):
    timed = train(folder, time="2s", runs=2, jobs=1)
    assert train(folder, replay=timed, jobs=1) == timed


def test_a_plugin_reaches_the_workers_and_is_asked_for_later(folder, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import cv2, cgplex\n@cgplex.operator(side=cgplex.Range(2, 6))\n"
        "def my_blur(image, side):\n    return cv2.blur(image, (side, side))\n"
    )
    (tmp_path / "set.toml").write_text('operators = ["my_blur"]')
    options = ("--plugin", "mine.py", "--functions", "set.toml", "--generations", 10, "--jobs", 2)
    assert "my_blur(" in cgplex("train", folder, "-o", "run", *options, cwd=tmp_path).stdout
    missing = cgplex("evaluate", "run", folder, cwd=tmp_path)
    assert missing.returncode and "my_blur" in missing.stderr and "--plugin" in missing.stderr
    assert not cgplex("evaluate", "run", folder, "--plugin", "mine.py", cwd=tmp_path).returncode


@posix
def test_after_kill_9_resume_gives_the_unbroken_model(folder, unbroken, tmp_path):
    process = start(folder, tmp_path, *LONG, "--jobs", 2)
    while not json.loads((tmp_path / "checkpoint.json").read_text())["states"]["main"]["nodes"]:
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    assert_no_process_is_left(process.pid)
    assert cgplex("train", folder, "-o", tmp_path, "--resume", "--jobs", 1).returncode == 0
    assert (tmp_path / "model.json").read_text() == unbroken


@posix
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_the_best_model_so_far(folder, tmp_path, sent):
    process = start(folder, tmp_path, "--time", "1h", "--task", "instance", "--jobs", 2)
    os.killpg(process.pid, sent)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 130 and "Traceback" not in errors, errors
    assert_no_process_is_left(process.pid)
    model = load(tmp_path)
    assert model.evaluate(folder).iou > 0.5 and model.training["interrupted"]
    assert train(folder, replay=model, jobs=1).rows == model.rows


def test_resume_extends_a_finished_run_and_refuses_changes_by_name(tmp_path):
    folder, run = binary_folder(tmp_path / "data"), tmp_path / "run"
    first = train(folder, output=run, seed=3, **QUICK)
    assert train(folder, output=run, resume=True, jobs=1) == first
    longer = train(folder, output=run, resume=True, generations=60, jobs=1)
    assert longer.training["generations"]["main"] == [60, 60]
    assert train(folder, replay=longer, jobs=1) == longer
    with pytest.raises(CgplexError, match="`seed` was 3 and is now 4"):
        train(folder, output=run, resume=True, seed=4)
    Image.fromarray(discs(9)[0]).save(folder / "train/images/1.png")
    with pytest.raises(CgplexError, match="changed: train/1"):
        train(folder, output=run, resume=True)
    assert load(run) == longer


@posix
def test_a_full_disk_is_reported_and_leaves_earlier_files_whole(folder, tmp_path):
    import resource

    train(folder, output=tmp_path, **QUICK)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    failed = subprocess.run(
        command("train", folder, "-o", tmp_path, "--resume", "--generations", 40, "--jobs", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1 and "checkpoint.json: cannot be written" in failed.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_unwritable_folder_is_reported_before_the_search(folder, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CgplexError, match="cannot be written"):
        train(folder, output=tmp_path / "file" / "run", time="1h", jobs=1)


def test_a_cluster_that_loses_a_worker_gives_the_same_model(tmp_path):
    folder, settings = binary_folder(tmp_path), {"generations": 20, "folds": 2, "runs": 3}
    expected = train(folder, jobs=1, **settings)
    with dask_cluster() as cluster:
        reports = []

        def kill_one_midway(progress):
            reports.append(progress)
            if len(reports) == 4:
                cluster.kill_worker()

        # Workers have no use for the files: they are sent the cases.
        found = train(folder, scheduler=cluster.address, progress=kill_one_midway, **settings)
        assert cluster.workers[0].poll() is not None
        runs = [
            ge.evolve(ge.benchmark("mux6"), runs=3, generations=5, **where)
            for where in ({"jobs": 1}, {"scheduler": cluster.address})
        ]
    assert found == expected
    assert [run.expression for run in runs[0].runs] == [run.expression for run in runs[1].runs]
