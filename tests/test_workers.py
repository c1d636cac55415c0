import os
import signal
import subprocess
import sys
from contextlib import suppress

import cv2
import pytest

from cgplex.workers import one_opencv_thread


def test_calls_that_overlap_restore_opencvs_threads():
    own = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        first, second = one_opencv_thread(), one_opencv_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert cv2.getNumThreads() == 1
        second.__exit__(None, None, None)
        assert cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(own)


PARENT = """
import os, time
from cgplex.workers import Workers

def work(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(300)

with Workers(2) as workers:
    list(workers.map(work, range(2)))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="process groups")
def test_workers_leave_with_a_killed_parent_though_getppid_stays_as_on_windows(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nos.getppid = lambda first=os.getppid(): first\n"
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", PARENT],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        assert len({int(parent.stdout.readline()) for _ in range(2)}) == 2
        parent.kill()
        # The pipe ends only once every process that holds it has gone.
        assert parent.communicate(timeout=30)[0] == b""
    finally:
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
@pytest.mark.parametrize(("sent", "outcome"), [("SIGINT", "[0, 0]"), ("SIGTERM", "process died")])
def test_a_signal_to_a_worker_that_is_starting_hangs_nothing(tmp_path, sent, outcome):
    (tmp_path / "sitecustomize.py").write_text(
        "import signal, sys\nif '--process-name' in sys.orig_argv:\n"
        f"    signal.signal(signal.{sent}, signal.SIG_DFL)\n"
        f"    signal.raise_signal(signal.{sent})\n"
    )
    script = (
        "from cgplex.workers import Workers\n"
        "with Workers(2, shared=(bytes(10**6),)) as workers:\n"
        "    print(list(workers.map(lambda data, at: data[at], range(2))))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert outcome in done.stdout + done.stderr
