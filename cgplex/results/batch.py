"""Predicting many files into one folder."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cgplex import __version__
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.messages import counted, some
from cgplex.model import Model
from cgplex.options import refuse_unknown, take
from cgplex.results.drafts import Drafter, destinations
from cgplex.results.fingerprints import identity, model_fingerprint, stamp
from cgplex.results.folder import open_folder, refuse_foreign
from cgplex.results.inputs import find_inputs
from cgplex.results.layout import RESULT_FOLDERS, TABLES
from cgplex.results.ledger import Entry
from cgplex.results.options import PredictOptions
from cgplex.results.pool import Failure, Progress, for_each_file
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
    """Workers write drafts, and this process moves each image's into place as they come."""
    options, root = take(PredictOptions, keywords), Path(output)
    refuse_unknown(keywords, PredictOptions)
    jobs = count_jobs(jobs)
    paths, notes = find_inputs(inputs)
    _check_apart(paths, root)
    settings = _settings(options)
    with open_folder(root, options.overwrite) as folder:
        folder.give_to(model_fingerprint(model), options.overwrite)
        names = dict(zip(paths, folder.names_for(paths), strict=True))
        done = {p for p in paths if options.resume and folder.is_done(names[p], p, settings)}
        # Stamped before they are read, so that a file which changes meanwhile is not done.
        stamps = {path: stamp(path) for path in paths if path not in done}
        if not options.overwrite:
            files = (file for path in stamps for file in destinations(model, options, names[path]))
            refuse_foreign(folder.foreign([*files, *(() if options.masks_only else TABLES)]))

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


def _settings(options: PredictOptions) -> dict[str, str]:
    """The kinds of result that are asked for, each with whatever else it depends on."""
    settings = {"masks": __version__}
    if not options.masks_only:
        settings["tables"] = repr(options.pixel_size)
    return settings | {kind: "" for kind in ("roi", "geojson") if getattr(options, kind)}


def _renamed(names: dict[Path, str]) -> tuple[str, ...]:
    renamed = [f"{path} is {name}" for path, name in names.items() if name != path.stem]
    note = f"Numbered {counted(len(renamed), 'name')} that another image has: {some(renamed, 3)}."
    return (note,) if renamed else ()
