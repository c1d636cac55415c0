"""The paper's tables: final results beside the published ones, with its statistical tests."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from cgplex.files import write_csv, write_text
from cgplex.ge import published
from cgplex.ge.results import Run

# The runs of each problem and method.
Outcomes = dict[str, dict[str, list[Run]]]

MEASURES = ("error", "length", "nodes", "depth")
ALPHA = 0.05
BONFERRONI = ALPHA / (len(published.METHODS) - 1)
_LEGEND = f"""\
Each cell holds the mean over runs, with the paper's in brackets. Error is that of the best
individual, on the test split where there is one. Length, nodes and depth are the last generation's
means. Against lexicase, by Student's t-test: † p < {ALPHA}; ‡ p < {ALPHA} / 6 (Bonferroni)."""


class Cell(NamedTuple):
    """One measure of one method on one problem. A test that cannot be made is None."""

    problem: str
    method: str
    measure: str
    mean: float
    sd: float | None
    shapiro_p: float | None
    t_test_p: float | None
    paper_mean: float
    paper_t_test_p: float | None


def final(runs: Sequence[Run], measure: str) -> np.ndarray:
    """Each run's result."""
    if measure == "error":
        return np.array([r.train_error if r.test_error is None else r.test_error for r in runs])
    return np.array([getattr(run.history[-1], f"mean_{measure}") for run in runs])


def compare(problem: str, methods: dict[str, list[Run]]) -> Iterator[Cell]:
    """Test each method's results for normality, and against those of lexicase."""
    for position, (method, runs) in enumerate(methods.items()):
        for measure in MEASURES:
            values, baseline = final(runs, measure), final(methods["lexicase"], measure)
            yield Cell(
                problem,
                method,
                measure,
                mean=float(values.mean()),
                sd=float(values.std(ddof=1)) if len(values) > 1 else None,
                shapiro_p=_shapiro(values),
                t_test_p=_t_test(values, baseline) if position else None,
                paper_mean=published.MEANS[problem][measure][position],
                paper_t_test_p=(None, *published.P_VALUES[problem][measure])[position],
            )


def write_tables(outcomes: Outcomes, figures: Sequence[Path], folder: Path) -> Path:
    """Write statistics.csv, and report.md, whose path is returned."""
    cells = {problem: list(compare(problem, methods)) for problem, methods in outcomes.items()}
    write_csv(folder / "statistics.csv", Cell._fields, (c for own in cells.values() for c in own))
    parts = ["# Lexi², reproduced"]
    if boolean := [problem for problem in outcomes if problem in published.SOLVED]:
        parts += ["## Solved runs", _solved_table(outcomes, boolean)]
    parts += ["## Final results", _LEGEND]
    for problem, own in cells.items():
        parts += [f"### {problem}", _result_table(own), _normality(own)]
    parts += ["## Figures", *(f"![{path.stem}]({path.name})" for path in figures)]
    write_text(folder / "report.md", "\n\n".join(parts) + "\n")
    return folder / "report.md"


def _shapiro(values: np.ndarray) -> float | None:
    return float(stats.shapiro(values).pvalue) if len(values) > 2 and np.ptp(values) else None


def _t_test(one: np.ndarray, other: np.ndarray) -> float | None:
    if not (np.ptp(one) or np.ptp(other)):
        return None
    # From the moments, since `ttest_ind` warns when all runs of one method agree.
    moments = [x for v in (one, other) for x in (v.mean(), v.std(ddof=1), len(v))]
    return float(stats.ttest_ind_from_stats(*moments).pvalue)


def _solved_table(outcomes: Outcomes, problems: list[str]) -> str:
    def solved(problem: str, method: str, position: int) -> str:
        errors, paper = final(outcomes[problem][method], "error"), published.SOLVED[problem]
        return f"{(errors == 0).sum()} of {len(errors)} ({paper[position]} of {published.RUNS})"

    rows = ([m, *(solved(p, m, i) for p in problems)] for i, m in enumerate(published.METHODS))
    return _markdown(["Method", *(f"{problem} (paper)" for problem in problems)], rows)


def _result_table(cells: list[Cell]) -> str:
    rows = {method: [method] for method in published.METHODS}
    for cell in cells:
        ours, paper = (
            _marked(cell.mean, cell.t_test_p),
            _marked(cell.paper_mean, cell.paper_t_test_p),
        )
        rows[cell.method].append(f"{ours} ({paper})")
    return _markdown(["Method", *map(str.capitalize, MEASURES)], rows.values())


def _normality(cells: list[Cell]) -> str:
    tested = [cell.shapiro_p for cell in cells if cell.shapiro_p is not None]
    rejected = sum(p < ALPHA for p in tested)
    return f"Shapiro-Wilk rejects normality in {rejected} of the {len(tested)} cells it can test."


def _marked(value: float, p: float | None) -> str:
    mark = "" if p is None or p >= ALPHA else "†" if p >= BONFERRONI else "‡"
    return np.format_float_positional(value, 3, fractional=False, trim="-") + mark


def _markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
