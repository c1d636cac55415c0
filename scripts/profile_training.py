"""Say where a search spends its time, and how much a second core gives.

python scripts/profile_training.py FOLDER [--task semantic] [--cores]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import cgplex
from cgplex.cgp import kernels, runs
from cgplex.operators import Operator

SPENT: dict[str, float] = Counter()


def timed(module: Any, name: str, part: str) -> None:
    function: Callable[..., Any] = getattr(module, name)

    def wrapper(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments)
        SPENT[part] += time.perf_counter() - began
        return result

    setattr(module, name, wrapper)


def profile(folder: str, task: str) -> None:
    timed(Operator, "apply", "operators and endpoint")
    for kernel in ("threshold_curve", "soft_precision", "standing"):
        timed(kernels, kernel, "scoring kernels")
    timed(runs, "evolve", "search")
    cgplex.train(folder, task=task, time="10s", jobs=1)
    search = SPENT.pop("search")
    print(folder, *(f"{part}: {seconds / search:.0%}" for part, seconds in SPENT.items()), sep="  ")


def compare_cores(folder: str, task: str) -> None:
    """The whole command, with its default budget of work."""
    seconds = []
    for jobs in ("1", "2"):
        with tempfile.TemporaryDirectory() as run:
            words = ["train", folder, "--task", task, "-o", run, "--jobs", jobs]
            began = time.monotonic()
            subprocess.run(
                [sys.executable, "-m", "cgplex", *words], check=True, capture_output=True
            )
            seconds.append(time.monotonic() - began)
    print(
        f"one core {seconds[0]:.1f} s, two {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Say where a search spends its time.")
    parser.add_argument("folder")
    parser.add_argument("--task", default="semantic")
    parser.add_argument("--cores", action="store_true", help="compare one core with two instead")
    options = parser.parse_args()
    (compare_cores if options.cores else profile)(options.folder, options.task)
