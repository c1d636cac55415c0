"""Predicting many files into one folder."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cgplex import __version__
from cgplex.dataset.names import counted, some
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.model import Model
from cgplex.operators import Operator
from cgplex.options import refuse_unknown, take
from cgplex.pipeline.storage import graph_entry
from cgplex.results.drafts import Drafter, destinations
from cgplex.results.folder import open_folder, refuse, stamp
from cgplex.results.inputs import RESULT_FOLDERS, find_inputs, identity
from cgplex.results.ledger import Entry
from cgplex.results.options import PredictOptions
from cgplex.results.pool import Failure, Progress, for_each_file
from cgplex.results.tables import TABLES
from cgplex.workers import count_jobs


@dataclass(frozen=True)
class Batch:
    """What became of each input."""

    predicted: tuple[Path, ...]
    skipped: tuple[Path, ...]
    """Under `resume`, those whose results were up to date."""
    failed: tuple[Failure, ...]
    notes: tuple[str, ...]


def predict_files(
    model: Model,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> Batch:
    options, root = take(PredictOptions, keywords), Path(output)
    refuse_unknown(keywords, PredictOptions)
    jobs = count_jobs(jobs)
    paths, notes = find_inputs(inputs)
    _check_apart(paths, root)
    settings = _settings(options)
    with open_folder(root, options.overwrite) as folder:
        folder.give_to(_fingerprint(model), options.overwrite)
        names = dict(zip(paths, folder.name(paths), strict=True))
        done = {p for p in paths if options.resume and folder.is_done(names[p], p, settings)}
        # Stamped before they are read, so that a file which changes meanwhile is not done.
        stamps = {path: stamp(path) for path in paths if path not in done}
        if not options.overwrite:
            files = (file for path in stamps for file in destinations(model, options, names[path]))
            refuse(folder.foreign([*files, *(() if options.masks_only else TABLES)]))

        by_path = {os.fspath(path.absolute()): names[path] for path in stamps}
        work = Drafter(model, options, folder.drafts, by_path)
        outcomes = for_each_file(work, list(stamps), jobs, scheduler, progress, folder.drafts)
        predicted, failed = [], []
        try:
            with closing(outcomes):
                for path, draft in outcomes:
                    if isinstance(draft, Failure):
                        failed.append(draft)
                        continue
                    source = identity(path), stamps[path], draft.source_digest
                    folder.publish(Entry(names[path], *source, [*draft.files], settings), draft)
                    predicted.append(path)
        finally:
            folder.write_tables(keep_edited=options.masks_only)
    skipped = tuple(path for path in paths if path in done)
    return Batch(tuple(predicted), skipped, tuple(failed), notes + _renamed(names))


def _check_apart(paths: Sequence[Path], root: Path) -> None:
    results = {(root / name).resolve() for name in RESULT_FOLDERS}
    for path in paths:
        if path.parent.resolve() in results or path.resolve().parent in results:
            raise CgplexError(f"{path}: lies where the results go. Choose another folder with -o.")


def _fingerprint(model: Model) -> str:
    """A hash of all that decides the results, and of nothing else in the model."""
    pipeline, scaling, reading = model.pipeline, model.pipeline.scaling, model.reading
    operators = [step.operator for step in (*pipeline.steps, *pipeline.endpoints)]
    facts = [
        *(model.task, graph_entry(pipeline), pipeline.shrink, pipeline.values),
        {dtype: np.array(ranges, float).tolist() for dtype, ranges in scaling.ranges.items()},
        [asdict(each) for each in model.classes],
        *(reading.channels, reading.project, reading.axes),
        [_code(operator) for operator in operators if not operator.built_in],
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _code(operator: Operator) -> str:
    """A user's operator may change under one name."""
    try:
        return inspect.getsource(operator.function)
    except OSError:
        code = inspect.unwrap(operator.function).__code__
        constants = [value for value in code.co_consts if not inspect.iscode(value)]
        return repr((code.co_code, code.co_names, constants))


def _settings(options: PredictOptions) -> dict[str, str]:
    """The kinds of result that are asked for, each with whatever else it depends on."""
    settings = {"masks": __version__}
    if not options.masks_only:
        settings["tables"] = repr(options.pixel_size)
    return settings | {kind: "" for kind in ("roi", "geojson") if getattr(options, kind)}


def _renamed(names: dict[Path, str]) -> tuple[str, ...]:
    renamed = [f"{path} is {name}" for path, name in names.items() if name != path.stem]
    note = f"Numbered {counted(len(renamed), 'name')} that another image has: {some(renamed, 3)}."
    return (note,) * bool(renamed)
