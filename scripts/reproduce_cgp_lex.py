"""Repeat the CGP-LEX paper's experiment on its coins, with three ways to choose the parent.

    python scripts/reproduce_cgp_lex.py COINS [-o runs/cgp-lex] [--runs 10] [--jobs N]

COINS is a folder with the authors' images and masks. Finished runs in the output folder are kept.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import cgplex
from cgplex.settings import PAPER_GENERATIONS
from cgplex.workers import Workers

METHODS = {
    "best": "plain CGP",
    "unguarded": "ε-lexicase as written",
    "lexicase": "guarded ε-lexicase",
}


def train(coins: Path, generations: int, job: tuple[str, int, Path]) -> None:
    selection, seed, folder = job
    began = time.process_time()
    paper = {
        "preset": "paper",
        "task": "semantic",
        "endpoint": "ellipse",
        "generations": generations,
    }
    cgplex.train(
        coins, output=folder, overwrite=True, selection=selection, seed=seed, jobs=1, **paper
    )
    (folder / "seconds.json").write_text(json.dumps(time.process_time() - began))


def curves(folder: Path, generations: np.ndarray) -> np.ndarray:
    """The parent's IoU and active nodes at each of the generations."""
    with (folder / "history.csv").open() as file:
        columns = ("generation", "parent_score", "active_nodes")
        rows = np.array([[float(row[name]) for name in columns] for row in csv.DictReader(file)])
    return rows[np.searchsorted(rows[:, 0], generations, side="right") - 1, 1:]


def spread(values: list[float], digits: int) -> str:
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"


def summarise(output: Path, runs: int, last: int) -> None:
    generations = np.unique(np.geomspace(1, last, 200).astype(int))
    figure = Figure(figsize=(11, 10), layout="constrained")
    panels = figure.subplot_mosaic(
        [["iou", "nodes"], *([m, m] for m in METHODS)], height_ratios=[2, 1, 1, 1]
    )
    print(
        "| Parent choice | Model's IoU | Its nodes | Last parent's IoU | Its nodes | CPU seconds |"
    )
    print("|---" * 6 + "|")
    for selection, label in METHODS.items():
        folders = [output / f"{selection}-{seed}" for seed in range(runs)]
        models = [cgplex.load(folder) for folder in folders]
        parents = np.array([curves(folder, generations) for folder in folders])
        for column, name in enumerate(("iou", "nodes")):
            low, high = np.percentile(parents[..., column], (25, 75), axis=0)
            panels[name].plot(generations, parents[..., column].mean(axis=0), label=label)
            panels[name].fill_between(generations, low, high, alpha=0.2)
        typical = sorted(models, key=lambda model: model.score)[runs // 2]
        typical.draw(output / f"{selection}.png")
        panels[selection].imshow(Image.open(output / f"{selection}.png"))
        panels[selection].set_title(f"{label}: the median run's model, IoU {typical.score:.3f}")
        panels[selection].axis("off")
        cells = [
            spread([model.score for model in models], 3),
            spread([model.nodes for model in models], 1),
            spread(parents[:, -1, 0].tolist(), 3),
            spread(parents[:, -1, 1].tolist(), 1),
            spread([json.loads((folder / "seconds.json").read_text()) for folder in folders], 0),
        ]
        print("|", " | ".join([label, *cells]), "|")
    panels["iou"].set(xscale="log", xlabel="generation", ylabel="the parent's training IoU")
    panels["nodes"].set(xscale="log", xlabel="generation", ylabel="the parent's active nodes")
    panels["iou"].legend()
    figure.savefig(output / "cgp-lex.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("coins", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/cgp-lex"))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--generations", type=int, default=PAPER_GENERATIONS)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    jobs = [
        (m, seed, options.output / f"{m}-{seed}") for seed in range(options.runs) for m in METHODS
    ]
    with Workers(options.jobs, shared=(options.coins, options.generations)) as workers:
        list(workers.map(train, [job for job in jobs if not (job[2] / "seconds.json").exists()]))
    summarise(options.output, options.runs, options.generations)


if __name__ == "__main__":
    main()
