"""Predicting many files into one folder."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cgplex.dataset.records import Record
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.messages import counted, some
from cgplex.options import refuse_unknown, take
from cgplex.pipeline.graph import Pipeline
from cgplex.prediction.corrections import CorrectionDrafter
from cgplex.prediction.drafts import Draft, Drafter, destinations
from cgplex.prediction.fingerprints import identity, model_fingerprint, stamp
from cgplex.prediction.folder import CORRECTED, Folder, open_folder, refuse_foreign
from cgplex.prediction.inputs import find_inputs
from cgplex.prediction.layout import GEOJSON, MASK, REPLACED, RESULT_FOLDERS, ROI_SET, TABLES
from cgplex.prediction.masks import SUFFIXES
from cgplex.prediction.options import PredictOptions
from cgplex.prediction.pool import Failure, Progress, Slot, for_each_file
from cgplex.workers import count_jobs


@dataclass(frozen=True)
class Batch:
    """What became of each input."""

    predicted: tuple[Path, ...]
    skipped: tuple[Path, ...]
    """Under `resume`, those whose results were up to date."""
    failed: tuple[Failure, ...]
    notes: tuple[str, ...]
    measured: tuple[Path, ...] = ()
    """Under `resume`, those whose corrected masks were measured instead of predicted."""


@dataclass(frozen=True)
class _Work:
    """Predicts an image, or describes its corrected mask."""

    drafter: Drafter
    corrections: Mapping[str, CorrectionDrafter]
    """By the image's absolute path."""

    def __call__(self, path: Path, slot: Slot) -> Draft:
        return self.corrections.get(_key(path), self.drafter)(path, slot)


def predict_files(
    pipeline: Pipeline,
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
    with open_folder(root, options.overwrite) as folder:
        folder.give_to(model_fingerprint(pipeline), _reading(pipeline), options.overwrite)
        names = dict(zip(paths, folder.names_for(paths), strict=True))
        drafter = Drafter(pipeline, options, folder.drafts, {_key(p): names[p] for p in paths})
        # Stamped before they are read, so that a file which changes meanwhile is not done.
        stamps = {path: stamp(path) for path in paths}
        due, work = _plan(folder, drafter, names)
        if not options.overwrite:
            hint = (
                "" if options.resume else " `resume=True` keeps corrected masks, and measures them."
            )
            refuse_foreign(folder.foreign(_files_to_write(work, due)), hint)

        outcomes = for_each_file(work, list(due), jobs, scheduler, progress, folder.drafts)
        predicted, measured, failed = list[Path](), list[Path](), list[Failure]()
        try:
            with closing(outcomes):
                for path, draft in outcomes:
                    if isinstance(draft, Failure):
                        failed.append(draft)
                        continue
                    content = draft.source_digest if stamp(path) == stamps[path] else ""
                    files, correction = [*draft.files], work.corrections.get(_key(path))
                    files += [MASK.format(correction.mask.name)] if correction else []
                    source = identity(path), stamps[path], content
                    folder.publish(Record(names[path], *source, files, due[path]), draft)
                    (measured if correction else predicted).append(path)
        finally:
            folder.write_tables(keep_edited=options.masks_only)
        if not failed:
            folder.discard_outdated()
        stale = [each.path for each in failed if folder.has_results(names[each.path])]
    lost = {each.path for each in failed}
    notes += _renamed({path: name for path, name in names.items() if path not in lost})
    skipped = tuple(path for path in paths if path not in due)
    return Batch(
        tuple(predicted), skipped, tuple(failed), notes + _kept(root, stale), tuple(measured)
    )


def _plan(
    folder: Folder, drafter: Drafter, names: Mapping[Path, str]
) -> tuple[dict[Path, dict[str, str]], _Work]:
    """The images that are not up to date, with the settings of their new results, and the work."""
    options, due, corrections = drafter.options, {}, {}
    for path, name in names.items():
        record = folder.unchanged(name, path) if options.resume else None
        correction = folder.correction(record) if record else None
        settings = _settings(options)
        if record and correction:
            if settings.keys() == {"masks"}:
                continue
            own = _with_earlier_outlines(options, record, folder)
            settings = _settings(own) | {CORRECTED: correction[1]}
            corrections[_key(path)] = CorrectionDrafter(
                drafter.pipeline, own, drafter.folder, {_key(path): name}, correction[0].absolute()
            )
        if not (record and folder.is_done(record, settings)):
            due[path] = settings
    return due, _Work(drafter, corrections)


def _with_earlier_outlines(
    options: PredictOptions, record: Record, folder: Folder
) -> PredictOptions:
    """Outlines from an earlier call follow a corrected mask, unless they were edited too."""

    def has(pattern: str) -> bool:
        file = pattern.format(record.name)
        return file in record.files and not folder.foreign([file])

    return replace(
        options, roi=options.roi or has(ROI_SET), geojson=options.geojson or has(GEOJSON)
    )


def _files_to_write(work: _Work, due: Iterable[Path]) -> list[str]:
    files = []
    for key in map(_key, due):
        drafter = work.corrections.get(key, work.drafter)
        name = drafter.names[key]
        kept = [MASK.format(name) + suffix for suffix in SUFFIXES if key in work.corrections]
        files += [f for f in destinations(drafter.pipeline, drafter.options, name) if f not in kept]
    return files if work.drafter.options.masks_only else [*files, *TABLES]


def _key(path: Path) -> str:
    return os.fspath(path.absolute())


def _reading(pipeline: Pipeline) -> dict[str, Any]:
    """What training on the folder cannot tell from its masks alone."""
    reading = {name: getattr(pipeline.reading, name) for name in ("channels", "project", "axes")}
    if pipeline.classes:
        named = (f"{c.value}={c.name}" for c in pipeline.classes if c.name != str(c.value))
        reading["class_name"] = [text for text in named if re.fullmatch(r"\d+=.+", text)]
        reading["background"] = pipeline.values[0]
    return {"task": pipeline.task} | reading


def _check_apart(paths: Sequence[Path], root: Path) -> None:
    results = {(root / name).resolve() for name in RESULT_FOLDERS}
    for path in paths:
        if path.parent.resolve() in results or path.resolve().parent in results:
            raise CgplexError(
                f"{path}: lies where the results go. Choose another folder with `output`."
            )


def _settings(options: PredictOptions) -> dict[str, str]:
    """The kinds of result that are asked for, each with whatever else it depends on."""
    settings = {"masks": ""}
    if not options.masks_only:
        settings["tables"] = repr(options.pixel_size)
    return settings | {kind: "" for kind in ("roi", "geojson") if getattr(options, kind)}


def _kept(root: Path, stale: Sequence[Path]) -> tuple[str, ...]:
    notes = []
    if stale:
        notes.append(f"These files failed, and keep their earlier results: {some(stale, 3)}.")
    if (root / REPLACED).is_dir():
        notes.append(
            f"What `overwrite=True` replaced is kept in {root / REPLACED}. Delete that folder "
            "once you no longer need it."
        )
    return tuple(notes)


def _renamed(names: dict[Path, str]) -> tuple[str, ...]:
    renamed = [f"{path} is {name}" for path, name in names.items() if name != path.stem]
    note = f"Numbered {counted(len(renamed), 'name')} that another image has: {some(renamed, 3)}."
    return (note,) if renamed else ()
