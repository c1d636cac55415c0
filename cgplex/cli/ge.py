"""`cgplex ge`: grammatical evolution."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

import click

from cgplex import ge
from cgplex.cli.console import announce_compilation, say
from cgplex.cli.flags import flags_of, given, json_flag
from cgplex.errors import CgplexError
from cgplex.ge.published import RUNS
from cgplex.ge.settings import PAPER_PROBLEMS, Settings, Spread

if TYPE_CHECKING:
    from cgplex.ge import Generation, LogicProblem, Result, Run

_LOG_SECONDS = 5
_SHOWN_INPUTS = 40
# Errors are pass or fail here, so epsilon has no part.
_SETTINGS = [declared.name for declared in fields(Settings) if declared.name != "epsilon"]


@click.group("ge")
def command() -> None:
    """Grammatical evolution with Lexi² selection."""


@command.command()
@click.argument("problem", required=False)
@click.option("--data", metavar="TABLE", help="Your own table, in place of PROBLEM.")
@click.option("--target", metavar="COLUMN", help="The table's column to predict.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out.")
@click.option("--grammar", metavar="FILE", help="A BNF file to use in place of the default.")
@click.option("--test-share", type=float, help="Share of rows held out.  [car, led: 0.3; else 0]")
@flags_of(Settings, *_SETTINGS)
@flags_of(Spread)
@click.option("-o", "--output", metavar="FOLDER", help="Save each run and generation as CSV here.")
@click.option("--overwrite", is_flag=True, help="Replace the results in the output folder.")
@json_flag
def run(
    problem: str | None,
    data: str | None,
    target: str | None,
    ignore: tuple[str, ...],
    grammar: str | None,
    test_share: float | None,
    output: str | None,
    overwrite: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Evolve an expression for PROBLEM (mux11, parity5, car, led, muxN, parityN) or a table."""
    from cgplex.ge.results import reserved, write_result

    options = given(flags)
    settings = Settings(**{name: options[name] for name in _SETTINGS if name in options})
    if "tiebreak" in options and settings.selection != "lexi2":
        say(f"--tiebreak has no effect with --selection {settings.selection}.")
    chosen = _problem(problem, data, target, ignore, grammar)
    if test_share is not None:
        chosen = replace(chosen, test_share=test_share)
    if data:
        say(_describe(chosen))
    with reserved(output, overwrite) if output else nullcontext():
        result = _evolve(chosen, settings, options)
        if output:
            write_result(result, output)
            say(f"Saved history.csv, runs.csv and result.json in {output}.")
    click.echo(result.to_json() if as_json else _report(result))


@command.command()
@click.option("-o", "--output", default="runs/lexi2", show_default=True, metavar="FOLDER")
@click.option(
    "--problem",
    "problems",
    type=click.Choice(PAPER_PROBLEMS, False),
    multiple=True,
    help="Only this problem. May be repeated.",
)
@click.option("--runs", type=int, help=f"Runs of each method on each problem.  [default: {RUNS}]")
@flags_of(Settings, "generations", "seed")
@flags_of(Spread)
def reproduce(output: str, **flags: Any) -> None:
    """Repeat the Lexi² paper's experiment, with its tables and figures. Run it again to resume."""
    with announce_compilation(), _progress() as show:
        report = ge.reproduce(
            output,
            on_progress=lambda done, total: show(done / total, f"{done} of {total} runs"),
            **given(flags),
        )
    click.echo(report.read_text("utf-8").partition("\n## Figures")[0])
    say(f"The tables and figures are in {report}.")


def _problem(
    name: str | None,
    data: str | None,
    target: str | None,
    ignore: tuple[str, ...],
    grammar: str | None,
) -> "LogicProblem":
    if data and target and not name:
        return ge.LogicProblem.from_table(data, target, grammar, ignore=ignore)
    if not name or data or target or ignore:
        raise CgplexError(
            "Give either a problem, as in 'cgplex ge run mux11', "
            "or a table with both --data FILE and --target COLUMN."
        )
    problem = ge.benchmark(name)
    if grammar:
        return replace(problem, grammar=ge.Grammar.read(grammar, n_vars=len(problem.samples.names)))
    return problem


def _describe(problem: "LogicProblem") -> str:
    samples = problem.samples
    inputs = [f"x[{i}] {name}" for i, name in enumerate(samples.names[:_SHOWN_INPUTS])]
    more = f", and {len(samples.names) - len(inputs)} more" if samples.names[len(inputs) :] else ""
    classes = ", ".join(f"{number} {name}" for name, number in samples.classes.items())
    text = f"{len(samples.target)} rows. Inputs: {', '.join(inputs)}{more}."
    return text + (f"\nClasses: {classes}." if classes else "")


def _evolve(problem: "LogicProblem", settings: Settings, options: dict[str, Any]) -> "Result":
    runs, done = settings.runs, 0

    def on_generation(row: "Generation") -> None:
        share = (done + row.generation / (settings.generations + 1)) / runs
        place = f"run {done + 1} of {runs}, generation {row.generation}"
        show(share, f"{place}: best error {row.best_error:.4g}, mean nodes {row.mean_nodes:.0f}")

    def on_run(finished: "Run") -> None:
        nonlocal done
        done += 1
        show(done / runs, f"run {done} of {runs} ended with error {finished.train_error:.4g}")

    with announce_compilation(), _progress() as show:
        return ge.evolve(problem, on_generation=on_generation, on_run=on_run, **options)


@contextmanager
def _progress() -> Iterator[Callable[[float, str], None]]:
    """A bar on a terminal, and otherwise a line every few seconds."""
    from rich.console import Console
    from rich.progress import Progress

    console, logged = Console(stderr=True), time.monotonic()

    def log(share: float, text: str) -> None:
        nonlocal logged
        if time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            say(f"{share:4.0%}  {text}")

    if not console.is_terminal:
        yield log
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda share, text: bar.update(task, completed=share, description=text)


def _report(result: "Result") -> str:
    summaries = [run.summary() for run in result.runs]
    columns = [name for name, value in summaries[0].items() if isinstance(value, int | float)]
    rows = {str(number): summary for number, summary in enumerate(summaries, 1)}
    if len(rows) > 1:
        rows["mean"] = {name: fmean(summary[name] for summary in summaries) for name in columns}
    lines = [" run" + "".join(f"{name.replace('_', ' '):>13}" for name in columns)]
    for label, row in rows.items():
        cells = (f"{row[name]:13.{4 if 'error' in name else 1}f}" for name in columns)
        lines.append(f"{label:>4}{''.join(cells)}")
    solved = sum(run.train_error == 0 for run in result.runs)
    lines += ["", f"Runs with no training error: {solved} of {len(result.runs)}."]
    lines += [f"Best expression (run {result.runs.index(result.best) + 1}):"]
    return "\n".join([*lines, result.best.expression])
