"""Time `cgplex show`, the exported script and the report on generated images.

python scripts/time_report.py MODEL

MODEL is a semantic or instance model of 8-bit images. Times are CPU seconds on one thread, each in
a fresh process. That of `show` is the whole command; that of the report includes its imports;
that of the script is the best of five calls.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import cgplex
from cgplex.dataset.load import read_dataset
from cgplex.dataset.options import ReadOptions
from cgplex.prediction.evaluate import evaluate
from cgplex.report.run import HistoryRow, TrainingRun

CASES = ((8, 1000), (200, 400), (200, 1000), (8, 5000))
"""How many images, and their side in pixels."""

_TIME_SEGMENT = """
import cv2, time, timeit
cv2.setNumThreads(1)
image = cv2.imread("images/0.png", cv2.IMREAD_UNCHANGED)
print(min(timeit.repeat(lambda: segment(image), timer=time.process_time, number=1)))
"""


def make_folder(folder: Path, side_px: int, channels: int) -> None:
    """One noisy PNG of labelled discs, 200 to a megapixel."""
    rng = np.random.default_rng(0)
    labels = np.zeros((side_px, side_px), np.uint16)
    for label, centre in enumerate(rng.integers(0, side_px, (side_px**2 // 5000, 2)).tolist(), 1):
        cv2.circle(labels, centre, 15, label, -1)
    image = rng.integers(40, 80, (*labels.shape, channels), np.uint8)
    image[labels > 0] += 100
    for kind, pixels in (("images", image), ("masks", labels)):
        (folder / kind).mkdir()
        cv2.imwrite(str(folder / kind / "0.png"), pixels)


def report_seconds(model_path: str, folder: Path, count: int) -> float:
    """One pair stands for all. The report reads it from disk again for each."""
    model = cgplex.load(model_path)
    dataset = read_dataset(folder, None, ReadOptions(task=model.task), jobs=1)
    (one,) = evaluate([model.pipeline], dataset.samples, "train", 1)
    samples = tuple(replace(dataset.samples[0], name=f"image{n}") for n in range(count))
    scores = {
        "train": replace(one, names=tuple(s.name for s in samples), scores=one.scores * count)
    }
    history = [
        HistoryRow(r, 0, "explore", g, 1, g / 2e3, g % 9) for r in range(4) for g in range(2000)
    ]
    dataset = replace(dataset, samples=samples)
    run = TrainingRun(*model.contents, dataset, scores, scores, None, history, "", 1)
    start = time.process_time()
    from cgplex.report.page import write_report

    write_report(run, folder / "report.html")
    return time.process_time() - start


def show_seconds(model_path: str, folder: Path, suffix: str) -> float:
    words = ["show", model_path, "--image", "images/0.png", "-o", f"graph.{suffix}"]
    usage = partial(resource.getrusage, resource.RUSAGE_CHILDREN)
    before = sum(usage()[:2])
    subprocess.run([sys.executable, "-m", "cgplex", *words], cwd=folder, check=True)
    return sum(usage()[:2]) - before


def compare_script(model_path: str, side_px: int) -> str:
    """Each has a process of its own, since a run changes how memory is reused by the next."""
    model, times = cgplex.load(model_path), []
    with tempfile.TemporaryDirectory() as scratch:
        make_folder(folder := Path(scratch), side_px, model.pipeline.scaling.channels)
        (folder / "pipeline.py").write_text(model.to_python(), encoding="utf-8")
        for setup in (
            "from pipeline import segment",
            f"import cgplex; segment = cgplex.load({model_path!r}).predict",
        ):
            program = [sys.executable, "-c", setup + _TIME_SEGMENT]
            times.append(1000 * float(subprocess.check_output(program, cwd=folder)))
    return f"segment, {side_px} × {side_px}: {times[0]:.1f} ms, and predict {times[1]:.1f} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time show, the script and the report.")
    parser.add_argument("model")
    path = str(Path(parser.parse_args().model).resolve())
    print(repr(model := cgplex.load(path)), f"and a front of {len(model.front)}")
    for side_px in (1000, 2000):
        print(compare_script(path, side_px))
    for count, side_px in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            make_folder(folder := Path(scratch), side_px, model.pipeline.scaling.channels)
            if (count, side_px) == CASES[0]:
                for suffix in ("svg", "png", "pdf"):
                    print(f"show --image, .{suffix}: {show_seconds(path, folder, suffix):.2f} s")
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds = pool.apply(report_seconds, (path, folder, count))
            page = (folder / "report.html").read_bytes()
        print(
            f"report, {count} images of {side_px} × {side_px}: {seconds:.2f} s, "
            f"{len(page) / 1e6:.2f} MB, {page.count(b'<figure>')} pictured"
        )
