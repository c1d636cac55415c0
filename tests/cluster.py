"""A real Dask scheduler and its workers, each a process of its own on the loopback interface."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Cluster:
    address: str
    scheduler: subprocess.Popen
    workers: tuple[subprocess.Popen, ...]

    def kill_worker(self, index=0):
        """As a lost machine would: without notice, and with nothing to restart it."""
        self.workers[index].kill()
        self.workers[index].wait()


@contextmanager
def dask_cluster(workers=2):
    """Yield a `Cluster`. Its workers have one thread each, and a working directory of their own."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((folder / "log").open("w"))

        def start(program, *flags):
            local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{program}", *local, *flags],
                cwd=folder,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)},
                stdout=log,
                stderr=log,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port=0", "--scheduler-file=scheduler.json")
        address = _address(scheduler, folder)
        started = [start("worker", "--nthreads=1", "--no-nanny", address) for _ in range(workers)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=_PATIENCE_SECONDS)
        yield Cluster(address, scheduler, tuple(started))


def _address(scheduler, folder):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while scheduler.poll() is None and time.monotonic() < deadline:
        try:
            return json.loads((folder / "scheduler.json").read_text())["address"]
        except (OSError, ValueError):
            time.sleep(0.05)
    raise RuntimeError(f"The scheduler did not start:\n{(folder / 'log').read_text()}")
