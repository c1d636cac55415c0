"""The paper's seven figures. Curves are means over runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgplex.files import atomic
from cgplex.ge.comparison import Outcomes, final
from cgplex.ge.published import SOLVED
from cgplex.ge.results import Run

# Black for lexicase, then Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7")
_STEPS = {
    "by_error": "by error",
    "by_tiebreak_1": "by the first tie-breaker",
    "by_tiebreak_2": "by the second tie-breaker",
    "at_random": "at random",
}

Panel = Callable[[Axes, dict[str, list[Run]]], None]


def draw_figures(outcomes: Outcomes, folder: Path) -> list[Path]:
    """Save each figure that the problems allow, and return the files."""
    paths = []
    for name, problems, rows in _plan(list(outcomes)):
        if problems:
            paths.append(folder / f"{name}.png")
            with atomic(paths[-1]) as draft:
                _figure({p: outcomes[p] for p in problems}, rows).savefig(draft, dpi=90)
    return paths


def _plan(problems: list[str]) -> Iterator[tuple[str, list[str], dict[str, Panel]]]:
    """Each figure's name, its columns, and the label and drawing of each of its rows."""
    boolean = [problem for problem in problems if problem in SOLVED]
    yield "1-best-error", boolean, {"best error": partial(_curves, "best_error")}
    yield "2-test-error", [p for p in problems if p not in boolean], {"test error": _boxes}
    yield "3-nodes", problems, {"mean nodes": partial(_curves, "mean_nodes")}
    yield "4-invalid", problems, {"log10 of invalid individuals": _invalid}
    steps: dict[str, Panel] = {label: partial(_curves, step) for step, label in _STEPS.items()}
    yield "5-deciding-step", problems, {f"parents chosen\n{k}": draw for k, draw in steps.items()}
    for number, kind in ((6, "fitness"), (7, "remainders")):
        draw = partial(_curves, f"{kind}_diversity")
        yield f"{number}-{kind}-diversity", problems, {f"{kind} diversity": draw}


def _figure(outcomes: Outcomes, rows: dict[str, Panel]) -> Figure:
    size = max(8.0, 2.8 * len(outcomes)), 0.9 + 2.1 * len(rows)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(rows), len(outcomes), squeeze=False)
    for row, (label, draw) in zip(grid, rows.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, methods in zip(row, outcomes.values(), strict=True):
            draw(axes, methods)
            axes.spines[["top", "right"]].set_visible(False)
    for axes, problem in zip(grid[0], outcomes, strict=True):
        axes.set_title(problem)
    lines, labels = grid[0, 0].get_legend_handles_labels()
    if lines:
        figure.legend(lines, labels, loc="outside lower center", ncols=7, frameon=False, fontsize=8)
        for axes in grid[-1]:
            axes.set_xlabel("generation")
    return figure


def _mean(runs: Sequence[Run], column: str) -> np.ndarray:
    return np.mean([[getattr(row, column) for row in run.history] for run in runs], axis=0)


def _curves(column: str, axes: Axes, methods: dict[str, list[Run]]) -> None:
    curves = {method: _mean(runs, column) for method, runs in methods.items()}
    _plot(axes, curves, first=int(column in _STEPS))
    axes.set_ylim(0, 1.05 * max(curve.max() for curve in curves.values()) or 1)


def _invalid(axes: Axes, methods: dict[str, list[Run]]) -> None:
    """A generation with no invalid individual in any run leaves a gap."""
    _plot(axes, {method: np.ma.log10(_mean(runs, "invalid")) for method, runs in methods.items()})


def _plot(axes: Axes, curves: dict[str, np.ndarray], first: int = 0) -> None:
    for (method, curve), colour in zip(curves.items(), _COLOURS, strict=True):
        axes.plot(range(first, len(curve)), curve[first:], color=colour, linewidth=1, label=method)


def _boxes(axes: Axes, methods: dict[str, list[Run]]) -> None:
    errors = [final(runs, "error") for runs in methods.values()]
    labels = [method.replace("+", "\n+") for method in methods]
    axes.boxplot(errors, tick_labels=labels, medianprops={"color": _COLOURS[5]})
    axes.tick_params("x", labelsize=8)
