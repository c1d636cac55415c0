"""Between a model and its model.json."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cgplex.dataset.model import Class
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.files import PathLike, write_text
from cgplex.model.trained import Model, Row
from cgplex.options import refuse_unknown, take
from cgplex.pipeline import schema, storage
from cgplex.run_folder import MODEL_FILE

MAX_MODEL_BYTES = 50_000_000


def save(model: Model, path: PathLike) -> None:
    write_text(path, storage.readable_json(to_dict(model)) + "\n")


def to_dict(model: Model) -> dict[str, Any]:
    """The content of a model.json."""
    pipeline = model.pipeline
    rows = [
        {"nodes": p.nodes, "score": score, "pipeline": storage.graph_entry(p)}
        for score, p in model.rows
    ]
    classes = {"classes": [asdict(each) for each in model.classes], "values": pipeline.values}
    return {
        "format": schema.FORMAT,
        "version": schema.VERSION,
        "task": model.task,
        **(classes if model.classes else {}),
        "preprocessing": storage.preprocessing_entry(pipeline),
        "pipeline": storage.graph_entry(pipeline),
        "reading": asdict(model.reading),
        "settings": dict(model.settings),
        "training": dict(model.training),
        "front": rows,
    }


def load(path: PathLike) -> Model:
    """Read a model.json, or the one in a run's folder. No code from the file is run."""
    if not isinstance(path, str | os.PathLike):
        raise CgplexError(f"A model is loaded from a path, not from a {type(path).__name__}.")
    path = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise CgplexError(f"is larger than any model, over {MAX_MODEL_BYTES // 10**6} MB.")
        return from_json(path.read_bytes())
    except OSError as error:
        raise CgplexError(f"{path}: cannot be read: {error.strerror}.") from error
    except CgplexError as error:
        raise CgplexError(f"{path}: {error}") from error


def from_json(data: bytes | str) -> Model:
    entry = storage.parse(data)
    pipeline = storage.build(entry, entry.pipeline, "pipeline")
    rows = tuple(
        Row(row.score, storage.build(entry, row.pipeline, f"front[{index}].pipeline"))
        for index, row in enumerate(entry.front)
    )
    classes = tuple(Class(each.value, each.name) for each in entry.classes)
    return Model(
        pipeline, rows, classes, _reading(dict(entry.reading)), entry.settings, entry.training
    )


def _reading(keywords: dict[str, Any]) -> ReadOptions:
    try:
        reading = take(ReadOptions, keywords)
        refuse_unknown(keywords, ReadOptions)
    except (TypeError, ValueError) as error:
        raise CgplexError(f"reading: {error}") from error
    return reading
