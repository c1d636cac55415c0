"""`cgplex.train`: sort out the arguments and the run's folder, then hand over to the search."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.locks import locked
from cgplex.options import check_function, check_path
from cgplex.run_folder import check_free
from cgplex.training.progress import Progress
from cgplex.workers import count_jobs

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
    from cgplex.training.inheritance import inherit
    from cgplex.training.request import Request, run

    data, labels = take_arrays(data, labels, options)
    for name in ("images", "masks"):
        check_path(name, options.get(name))
    check_path("output", output)
    check_function("fitness", fitness, "truth", "predicted")
    check_function("progress", progress, "progress")
    check_function("notify", notify, "note")
    folder = None if output is None else Path(output)
    if resume and not folder:
        raise CgplexError("resume needs the run's folder as output.")
    count_jobs(jobs)  # Refuse a wrong value before anything is written.
    notify = notify or _ignore
    with locked(folder) if folder else nullcontext():
        if folder:
            check_free(folder, resume, overwrite)
        plan = inherit(options, start, replay, folder if resume else None, notify)

        dataset = read_dataset(data, labels, plan.reading, jobs=jobs)
        require_foreground(dataset)
        request = Request(
            source=data if labels is None else None,
            plan=plan,
            folder=folder,
            fitness=fitness,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress or _ignore,
            notify=notify,
            began=began,
        )
        return run(request, dataset)


def _ignore(_: object) -> None:
    pass
