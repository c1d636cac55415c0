"""`cgplex.train`: sort out the arguments and the run's folder, then hand over to the search."""

import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.options import refuse_unknown, take
from cgplex.run_folder import CHECKPOINT_FILE, check_free
from cgplex.settings import Settings
from cgplex.training.progress import Progress

if TYPE_CHECKING:
    from cgplex.model import Model


def train(
    data: Any = None,
    labels: Any = None,
    /,
    *,
    output: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    start: "Model | PathLike | None" = None,
    replay: "Model | PathLike | None" = None,
    fitness: Callable[[np.ndarray, np.ndarray], float] | None = None,
    progress: Callable[[Progress], None] | None = None,
    notify: Callable[[str], None] | None = None,
    **options: Any,
) -> "Model":
    """Evolve a pipeline from a folder, or from images and their masks as arrays or paths.

    Ctrl-C ends the search early and returns the best model so far.

    Parameters
    ----------
    output
        A folder for the model, report, history and checkpoint. Without it nothing is written.
    jobs, scheduler
        How many cores to use, by default all, or a Dask scheduler. Neither changes the result.
    resume, overwrite
        What to do if `output` holds a run. A resumed run keeps the settings that are not given.
    start
        A model to go on evolving.
    replay
        A model whose settings and generations to repeat, which makes a timed run exact.
    fitness
        `fitness(truth, predicted)`, from 0 to 1, to maximise instead of IoU or AP.
    progress, notify
        Called with a `Progress` every second or two, and with notes on how the data were read.
    **options
        The command line's other options, as in `task="instance"`, `time="90s"` or `seed=1`.

    Examples
    --------
    >>> model = cgplex.train("demo/nuclei", time="30s")  # doctest: +SKIP
    """
    began = time.monotonic()
    from cgplex.dataset.load import read_dataset, require_foreground, take_arrays
    from cgplex.model import Model, load
    from cgplex.training.checkpoint import BUDGETS, read_checkpoint
    from cgplex.training.request import Request, run

    data, labels = take_arrays(data, labels, options)
    folder = None if output is None else Path(output)
    if folder:
        check_free(folder, resume, overwrite)
    elif resume:
        raise CgplexError("resume needs the run's folder as output.")
    if jobs is not None and jobs < 1:
        raise CgplexError(f"--jobs must be at least 1, not {jobs}.")
    started, replayed = (
        m if m is None or isinstance(m, Model) else load(m) for m in (start, replay)
    )

    inherited: dict[str, Any] = {}
    if started:
        inherited |= {name: getattr(started.reading, name) for name in ("task", "channels")}
    if replayed:
        inherited |= vars(replayed.reading) | dict(replayed.settings)
    checkpoint = None
    if folder and resume and (folder / CHECKPOINT_FILE).exists():
        checkpoint = read_checkpoint(folder / CHECKPOINT_FILE)
        inherited |= checkpoint.reading | checkpoint.settings
    if options.keys() & set(BUDGETS):
        inherited |= dict.fromkeys(BUDGETS)
    known = {declared.name for cls in (ReadOptions, Settings) for declared in fields(cls)}
    keywords = {name: value for name, value in inherited.items() if name in known} | options
    reading, settings = take(ReadOptions, keywords), take(Settings, keywords)
    refuse_unknown(keywords, ReadOptions, Settings)

    dataset = read_dataset(data, labels, reading, jobs=jobs)
    require_foreground(dataset)
    request = Request(
        source=data if labels is None else None,
        reading=reading,
        settings=settings,
        folder=folder,
        checkpoint=checkpoint,
        start=started,
        start_path=None if isinstance(start, Model) else start,
        replay=replayed,
        fitness=fitness,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress or _ignore,
        notify=notify or _ignore,
        began=began,
    )
    return run(request, dataset)


def _ignore(_: object) -> None:
    pass
