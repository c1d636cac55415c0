"""Train on SET/train and score on SET/test, for cgplex and for any peers, in one run.

    python scripts/benchmark.py SETS coins:semantic dsb_fluo:instance --seconds 20 60 --seeds 3 \\
        --variant 'plain CGP=--selection best' \\
        --peer 'U-Net=python peer.py unet {set} --task {task} --seconds {seconds} --seed {seed}'

A peer is a command whose last line is JSON with "test", and if it likes "nodes" and
"predict_ms_per_mpx". Each result is appended to --log, and results already there are not
measured again, so the table and --plot can gather several calls. Every run has one thread.
"""

import argparse
import json
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, product
from pathlib import Path
from statistics import median
from typing import Any

Result = dict[str, Any]
KEY = ("set", "task", "method", "seconds", "seed")
COLUMNS = ("nodes", "predict_ms_per_mpx", "wall_s", "peak_mb")


def run_cgplex(folder: str, task: str, seconds: str, seed: str, *options: str) -> Result:
    """Train through the command line, start-up and report included; then score and time."""
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "cgplex", "train", f"{folder}/train", "-o", run]
        command += ["--task", task, "--time", seconds, "--seed", seed, "--jobs", "1", *options]
        began = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        wall = time.monotonic() - began

        import cv2

        import cgplex
        from cgplex.dataset.load import load_dataset

        model = cgplex.load(run)
    cv2.setNumThreads(1)
    scores = model.evaluate(f"{folder}/test", jobs=1)
    images = [s.load()[0] for s in load_dataset(f"{folder}/test", model.reading, jobs=1).samples]
    began = time.process_time()
    pixels = sum(model.predict(image).size for image in images)
    return {
        "test": scores.ap50 if task == "instance" else scores.iou,
        "class_iou": scores.class_iou,
        "nodes": model.nodes,
        "predict_ms_per_mpx": (time.process_time() - began) * 1e9 / pixels,
        "wall_s": wall,
        "peak_mb": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024,
        "pipeline": str(model),
    }


def measure(sets: Path, template: str, run: Result, log: Path) -> None:
    words = [word.format(**run | {"set": sets / run["set"]}) for word in shlex.split(template)]
    output = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    result = json.loads(output.splitlines()[-1]) | run
    with log.open("a") as file:
        file.write(json.dumps(result) + "\n")
    print(*run.values(), f"{result['test']:.3f}", file=sys.stderr)


def read_log(log: Path) -> list[Result]:
    lines = log.read_text().splitlines() if log.exists() else []
    return sorted(map(json.loads, lines), key=lambda result: [result[key] for key in KEY])


def groups(results: list[Result], *keys: str) -> list[tuple[tuple[Any, ...], list[Result]]]:
    grouped = groupby(results, lambda result: tuple(result[key] for key in keys))
    return [(key, list(members)) for key, members in grouped]


def print_table(results: list[Result]) -> None:
    header = [*KEY[:-1], "seeds", "median test", "range", *COLUMNS]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for key, runs in groups(results, *KEY[:-1]):
        tests = [run["test"] for run in runs]
        cells = [*key, len(runs), f"{median(tests):.3f}", f"{min(tests):.3f} to {max(tests):.3f}"]
        columns = ([run[name] for run in runs if name in run] for name in COLUMNS)
        cells += [f"{median(values):.1f}" if values else "" for values in columns]
        print("|", " | ".join(map(str, cells)), "|")


def plot(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = groups(results, "set", "task")
    figure = Figure(figsize=(12, 2.8 * (len(panels) // 4 + 1)), layout="constrained")
    methods, lines = sorted({result["method"] for result in results}), {}
    for number, ((name, task), members) in enumerate(panels, 1):
        axes = figure.add_subplot(len(panels) // 4 + 1, 4, number)
        for (method,), runs in groups(members, "method"):
            points = [(s, [r["test"] for r in same]) for (s,), same in groups(runs, "seconds")]
            seconds, index = [s for s, _ in points], methods.index(method)
            style = {"color": f"C{index}", "marker": "os^Dv"[index % 5]}
            (lines[method],) = axes.plot(seconds, [median(t) for _, t in points], **style)
            ends = [[end(t) for _, t in points] for end in (min, max)]
            axes.vlines(seconds, *ends, color=style["color"])
        axes.set(title=name, xscale="log", xlabel="seconds of one core")
        axes.set(xlim=(3, 1000), ylabel="test AP50" if task == "instance" else "test IoU")
    figure.legend(lines.values(), lines, loc="lower right", bbox_to_anchor=(0.95, 0.15))
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds a folder for each set")
    parser.add_argument("sets", nargs="*", metavar="SET[:TASK]", help="by default all, as semantic")
    parser.add_argument("--seconds", type=int, nargs="+", default=[60])
    parser.add_argument("--seeds", type=int, default=5, help="0 only prints what is in the log")
    parser.add_argument("--variant", action="append", default=[], metavar="NAME=OPTIONS")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--only", metavar="NAME", help="run just this variant or peer")
    parser.add_argument("--parallel", type=int, default=1, help="runs at once; a core each")
    parser.add_argument("--log", type=Path, default=Path("runs/benchmark.jsonl"))
    parser.add_argument("--plot", type=Path, help="draw score against time")
    options = parser.parse_args()

    ours = shlex.join([sys.executable, __file__, "--one"]) + " {set} {task} {seconds} {seed} "
    variants = dict(entry.split("=", 1) for entry in ["cgplex=", *options.variant])
    methods = {name: ours + extra for name, extra in variants.items()}
    methods |= dict(entry.split("=", 1) for entry in options.peer)
    names = options.sets or sorted(path.parent.name for path in options.folder.glob("*/test"))
    done = {tuple(result[key] for key in KEY) for result in read_log(options.log)}
    options.log.parent.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.parallel) as pool:
        futures = []
        for seed, seconds, name, method in product(
            range(options.seeds), options.seconds, names, methods
        ):
            key = (*f"{name}:semantic".split(":")[:2], method, seconds, seed)
            if key not in done and options.only in (None, method):
                run = dict(zip(KEY, key, strict=True))
                futures.append(
                    pool.submit(measure, options.folder, methods[method], run, options.log)
                )
        for future in futures:
            future.result()
    print_table(read_log(options.log))
    if options.plot:
        plot(read_log(options.log), options.plot)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(run_cgplex(*sys.argv[2:])))
    else:
        main()
