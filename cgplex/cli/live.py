"""Training's progress: a bar in a terminal, and a line now and then anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cgplex.cli.console import say
from cgplex.training import Progress

_LOG_SECONDS = 5


@contextmanager
def live_progress() -> Iterator[Callable[[Progress], None]]:
    first: tuple[float, float] | None = None

    def describe(progress: Progress) -> str:
        nonlocal first
        now = time.monotonic()
        first = first if first and first[1] <= progress.done else (now, progress.done)
        text = (
            f"{progress.stage}: search score {progress.score:.3f} with {progress.nodes} nodes, "
            f"{progress.generations} generations"
        )
        if gained := progress.done - first[1]:
            text += f", {(now - first[0]) * (1 - progress.done) / gained:.0f} s left"
        return text

    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn
        from rich.progress import Progress as Bar

        with Bar(
            BarColumn(20),
            "{task.description}",
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
        ) as bar:
            task = bar.add_task("reading the images", total=1)
            yield lambda p: bar.update(
                task, completed=p.done, description=describe(p), refresh=True
            )
        return

    logged = -float("inf")

    def log(progress: Progress) -> None:
        nonlocal logged
        text = describe(progress)
        if time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            say(f"{progress.done:4.0%} {text}")

    yield log
