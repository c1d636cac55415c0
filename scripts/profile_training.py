"""Say where a search spends its time, and how much a second core gives.

python scripts/profile_training.py FOLDER [--task semantic] [--time 10s] [--cores]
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
from cgplex.cgp import growth, refinement, runs, scoring
from cgplex.cgp.gain import Gain
from cgplex.operators import Operator

SPENT: dict[str, float] = Counter()
OPEN: list[str] = []
"""The parts that are under way, the innermost last."""


def timed(module: Any, name: str, part: str) -> None:
    """Count a function's time within the search's steps, less that of the parts which it calls."""
    function: Callable[..., Any] = getattr(module, name)

    def wrapper(*arguments: Any) -> Any:
        if not OPEN and module is not runs:
            return function(*arguments)
        OPEN.append(part)
        began = time.perf_counter()
        result = function(*arguments)
        seconds = time.perf_counter() - began
        SPENT[OPEN.pop()] += seconds
        if OPEN:
            SPENT[OPEN[-1]] -= seconds
        return result

    setattr(module, name, wrapper)


def profile(folder: str, task: str, budget: str) -> None:
    timed(Operator, "apply", "operators and endpoint")
    for name in ("__init__", "__call__", "on_screen"):
        timed(Gain, name, "judging branches")
    for module in (growth, refinement):
        timed(module, "solve", "solving curves")
    for name in ("best_threshold", "best_filters"):
        timed(scoring, name, "true scores")
    timed(runs, "step", "the rest")
    cgplex.train(folder, task=task, time=budget, jobs=1)
    search = sum(SPENT.values())
    print(folder, *(f"{part}: {seconds / search:.0%}" for part, seconds in SPENT.items()), sep="  ")


def compare_cores(folder: str, task: str) -> None:
    """The whole command, with two runs of the default budget of work."""
    seconds = []
    for jobs in ("1", "2"):
        with tempfile.TemporaryDirectory() as run:
            words = ["train", folder, "--task", task, "-o", run, "--runs", "2", "--jobs", jobs]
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
    parser.add_argument("--time", default="10s", help="the budget of the search to profile")
    parser.add_argument("--cores", action="store_true", help="compare one core with two instead")
    options = parser.parse_args()
    if options.cores:
        compare_cores(options.folder, options.task)
    else:
        profile(options.folder, options.task, options.time)
