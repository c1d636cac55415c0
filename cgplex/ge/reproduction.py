"""The Lexi² paper's experiment: every problem with every method, resumable run by run."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

from cgplex.errors import CgplexError
from cgplex.files import PathLike, write_text
from cgplex.ge.benchmarks import benchmark
from cgplex.ge.comparison import Outcomes, write_tables
from cgplex.ge.figures import draw_figures
from cgplex.ge.grammar import Individual
from cgplex.ge.published import METHODS, RUNS
from cgplex.ge.results import Generation, Run
from cgplex.ge.runs import perform
from cgplex.ge.settings import PAPER_PROBLEMS, Settings, Spread
from cgplex.locks import locked


def reproduce(
    folder: PathLike,
    *,
    problems: Sequence[str] = PAPER_PROBLEMS,
    runs: int = RUNS,
    generations: int = Settings.generations,
    seed: int = Settings.seed,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    """Make the runs that `folder` lacks, write tables and figures there, and return the report.

    Run n of every method has the same seed, so the same first population and test split.
    """
    problems = [problems] if isinstance(problems, str) else problems
    folder, problems, spread = Path(folder), list(dict.fromkeys(problems)), Spread(jobs, scheduler)
    if not problems or not set(problems) <= set(PAPER_PROBLEMS):
        raise CgplexError(f"The problems are any of {', '.join(PAPER_PROBLEMS)}, not {problems}.")
    settings = {method: _settings(method, runs, generations, seed) for method in METHODS}
    with locked(folder):
        _claim(folder, {"generations": int(generations), "seed": int(seed)})
        outcomes = _complete(folder, problems, settings, spread, on_progress)
        return write_tables(outcomes, draw_figures(outcomes, folder), folder)


def _complete(
    folder: Path,
    problems: list[str],
    settings: dict[str, Settings],
    spread: Spread,
    on_progress: Callable[[int, int], None],
) -> Outcomes:
    """Every run: from its file, or else made and saved."""
    runs, generations = settings["lexicase"].runs, settings["lexicase"].generations
    paths = {
        (problem, method, number): folder / "runs" / f"{problem}-{method}-{number + 1}.json"
        for problem, method, number in product(problems, METHODS, range(runs))
    }
    finished = {key: run for key, path in paths.items() if (run := _load(path, generations))}
    missing = [key for key in paths if key not in finished]
    tasks = [(problems.index(p), settings[method], number) for p, method, number in missing]
    on_progress(len(finished), len(paths))
    for key, run in zip(missing, perform([*map(benchmark, problems)], tasks, spread), strict=True):
        write_text(paths[key], json.dumps(asdict(run)))
        finished[key] = run
        on_progress(len(finished), len(paths))

    return {
        problem: {method: [finished[problem, method, n] for n in range(runs)] for method in METHODS}
        for problem in problems
    }


def _settings(method: str, runs: int, generations: int, seed: int) -> Settings:
    selection = "lexi2" if METHODS[method] else "lexicase"
    tiebreak = (METHODS[method] or "nodes",)
    return Settings(selection, tiebreak, runs=runs, generations=generations, seed=seed)


def _claim(folder: Path, settings: dict[str, int]) -> None:
    """Make sure that the folder is new, or holds this same experiment."""
    record, text = folder / "experiment.json", json.dumps(settings)
    if record.is_file():
        if (earlier := record.read_text("utf-8", "replace").strip()) != text:
            raise CgplexError(
                f"{folder}: holds runs made with {earlier[:80]}. "
                "Give those settings to resume, or name another folder."
            )
    elif folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise CgplexError(f"{folder}: holds other files. Name a new or empty folder.")
    else:
        write_text(record, text + "\n")


def _load(path: Path, generations: int) -> Run | None:
    """The saved run, or None if it has to be made (again)."""
    try:
        saved = json.loads(path.read_bytes())
        best = saved["individual"]
        best |= {key: tuple(best[key]) for key in ("genome", "remainders")}
        history = tuple(Generation(*row) for row in saved["history"])
        run = Run(Individual(**best), saved["train_error"], saved["test_error"], history)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return run if len(history) == generations + 1 else None
