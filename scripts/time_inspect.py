"""Time `cgplex inspect` on generated one-megapixel pairs, and report its peak memory.

python scripts/time_inspect.py [--pairs 1000] [--jobs 1]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

SIDE_PX = 1000
DISTINCT_PAIRS = 10


def make_folder(folder: Path, pairs: int, channels: int) -> None:
    """Noisy PNGs with 200 labelled discs each. Beyond the first ten, the files are links."""
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir()
    for number in range(min(pairs, DISTINCT_PAIRS)):
        labels = np.zeros((SIDE_PX, SIDE_PX), np.uint16)
        for label, centre in enumerate(rng.integers(0, SIDE_PX, (200, 2)).tolist(), 1):
            cv2.circle(labels, centre, 15, label, -1)
        image = rng.normal(60, 10, (*labels.shape, channels)) + 100 * (labels > 0)[..., None]
        cv2.imwrite(str(folder / f"images/{number}.png"), image.clip(0, 255).astype(np.uint8))
        cv2.imwrite(str(folder / f"masks/{number}.png"), labels)
    for number in range(DISTINCT_PAIRS, pairs):
        for kind in (folder / "images", folder / "masks"):
            (kind / f"{number}.png").hardlink_to(kind / f"{number % DISTINCT_PAIRS}.png")


def measure(folder: Path, jobs: int) -> str:
    command = [sys.executable, "-m", "cgplex", "inspect", str(folder), "--jobs", str(jobs)]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("cgplex inspect failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    processor = usage.ru_utime + usage.ru_stime
    return f"{time.perf_counter() - start:.1f} s ({processor:.1f} s of CPU), {megabytes:.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time cgplex inspect.")
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    for name, channels in (("grey", 1), ("RGB", 3)):
        with tempfile.TemporaryDirectory() as scratch:
            make_folder(Path(scratch), arguments.pairs, channels)
            print(f"{arguments.pairs} {name} pairs: {measure(Path(scratch), arguments.jobs)}")
