"""The same files, however the work is spread or broken off."""

import os
import subprocess
import sys
import threading

import cv2
import pytest
from cluster import dask_cluster

from cgplex import CgplexError
from cgplex.prediction import pool


@pytest.fixture
def expected(kit, tmp_path):
    """What one thread makes of the folder "in", which holds a damaged file."""
    kit.folder(tmp_path / "in", 24)[3].write_bytes(b"\x89PNG")
    batch = kit.model("instance").predict_files(tmp_path / "in", tmp_path / "serial", jobs=1)
    assert (len(batch.predicted), [each.path.name for each in batch.failed]) == (23, ["003.png"])
    return kit.contents(tmp_path / "serial")


@pytest.mark.parametrize("worth_processes", [1, 1000])
def test_threads_and_processes(kit, tmp_path, out, expected, monkeypatch, worth_processes):
    monkeypatch.setattr(pool, "FILES_WORTH_PROCESSES", worth_processes)
    assert len(kit.model("instance").predict_files(tmp_path / "in", out, jobs=2).failed) == 1
    assert kit.contents(out) == expected


def test_one_job_is_one_thread(kit, tmp_path, out):
    before, seen = (cv2.getNumThreads(), threading.active_count()), set()

    def look(done, _):
        if done:
            seen.add((cv2.getNumThreads(), threading.active_count()))

    kit.model().predict_files(kit.folder(tmp_path, 3), out, jobs=1, progress=look)
    assert seen == {(1, before[1])}
    assert cv2.getNumThreads() == before[0]


def test_a_cluster_that_loses_a_worker(kit, tmp_path, out, expected, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dask_cluster() as cluster:

        def kill_midway(done, _):
            if done == 8:
                cluster.kill_worker()

        model, address = kit.model("instance"), cluster.address
        batch = model.predict_files("in", "out", scheduler=address, progress=kill_midway)
        assert [worker.poll() is None for worker in cluster.workers] == [False, True]
        ranking = kit.ensemble().suggest("in", scheduler=address)
    assert [str(each.path) for each in batch.failed] == [os.path.normpath("in/003.png")]
    assert kit.contents(out) == expected
    assert ranking.images == kit.ensemble().suggest("in", jobs=1).images


def test_a_lost_scheduler_is_named_and_the_call_is_resumed(kit, tmp_path, out, expected):
    model, inputs = kit.model("instance"), tmp_path / "in"
    with dask_cluster(workers=1) as cluster:

        def kill_midway(done, _):
            if done == 2:
                cluster.scheduler.kill()

        with pytest.raises(CgplexError, match=r"`scheduler=.*`: the scheduler is gone"):
            model.predict_files(inputs, out, scheduler=cluster.address, progress=kill_midway)
    assert len(model.predict_files(inputs, out, resume=True).skipped) >= 2
    assert kit.contents(out) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_call_is_resumed(kit, tmp_path, out, expected):
    kit.model("instance").save(tmp_path / "model.json")
    program = (
        "import os, cgplex; cgplex.load('model.json').predict_files('in', 'out', jobs=2, "
        "progress=lambda done, total: done == 10 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -9
    assert len(kit.model("instance").predict_files(tmp_path / "in", out, resume=True).skipped) == 9
    assert kit.contents(out) == expected
    assert [path.name for path in (out / ".cgplex").iterdir()] == ["ledger.sqlite"]
