"""A trained model: one pipeline in use, and the best found at every other size."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from cgplex.dataset.images import read_image, select_channels
from cgplex.dataset.model import Class, Task
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.files import PathLike, write_text
from cgplex.metrics import headline
from cgplex.options import refuse_unknown, take
from cgplex.pipeline import schema, storage
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.tiling import run_array
from cgplex.run_folder import MODEL_FILE

if TYPE_CHECKING:
    from cgplex.evaluation import Evaluation
    from cgplex.results.batch import Batch
    from cgplex.results.uncertainty import Ranking

MAX_MODEL_BYTES = 50_000_000

ImageLike = np.ndarray | PathLike


class Row(NamedTuple):
    score: float
    pipeline: Pipeline


@dataclass(frozen=True, repr=False)
class Model:
    """An evolved pipeline. It is immutable, so it can be pickled and shared among threads."""

    pipeline: Pipeline
    rows: tuple[Row, ...] = ()
    classes: tuple[Class, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    settings: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    """What the run measured and how to replay it, as in the file."""

    @property
    def task(self) -> Task:
        return self.pipeline.task

    @property
    def nodes(self) -> int:
        """Active operator nodes: not the inputs, not the endpoint."""
        return self.pipeline.nodes

    @property
    def score(self) -> float | None:
        """The score that the front was ranked by, or None for a pipeline edited by hand."""
        return next((row.score for row in self.rows if row.pipeline == self.pipeline), None)

    @property
    def front(self) -> "Front":
        """The best pipeline found at each size, each as a model of its own."""
        return Front(self)

    def predict(self, image: ImageLike) -> np.ndarray:
        """Segment an (H, W) or (H, W, C) array in RGB order, or a file.

        Returns 0 and 255 (semantic), labels from 1 (instance) or the classes' own values
        (multiclass). A file that holds a stack gives a stack.
        """
        if not isinstance(image, str | os.PathLike):
            return run_array(self.pipeline, self.plane(image))
        stack = self.read(image)
        try:
            results = [run_array(self.pipeline, plane) for plane in stack.pixels]
        except CgplexError as error:
            raise CgplexError(f"{image}: {error}") from error
        if not stack.stack_shape:
            return results[0]
        return np.stack(results).reshape(*stack.stack_shape, *results[0].shape)

    def predict_files(
        self, inputs: PathLike | Iterable[PathLike], output: PathLike, **options: Any
    ) -> "Batch":
        """Write masks, overlays and tables for image files, or folders of them.

        Takes the options of `cgplex predict`, and `progress(done, total)`. A file that cannot be
        predicted does not stop the rest: look at `failed` in what is returned.
        """
        from cgplex.results.batch import predict_files

        return predict_files(self, inputs, output, **options)

    def measure(self, image: ImageLike, pixel_size: Any = None) -> dict[str, np.ndarray]:
        """Segment an image and measure its objects: the columns of objects.csv, by name."""
        from cgplex.results.prediction import measure_image

        return measure_image(self, image, pixel_size)

    def disagreement(self, image: ImageLike) -> np.ndarray:
        """At each pixel, 255 times the share of pipelines that differ from the majority.

        The pipelines are an ensemble's members, or else the better ones of the front.
        """
        from cgplex.results.uncertainty import disagreement

        return disagreement(self, image)

    def suggest(self, inputs: PathLike | Iterable[PathLike], **options: Any) -> "Ranking":
        """Rank image files by disagreement, the one most worth annotating first.

        Takes `jobs`, `scheduler` and `progress(done, total)`.
        """
        from cgplex.results.uncertainty import suggest

        return suggest(self, inputs, **options)

    def trace(self, image: ImageLike) -> dict[str, np.ndarray]:
        """The image at every input, node and endpoint, by name."""
        return self.pipeline.trace(self.plane(image))

    def read(self, path: PathLike) -> Any:
        """Decode a file as the training images were, and check its channels."""
        reading = self.reading
        image = read_image(
            path, channels=reading.channels, project=reading.project, axes=reading.axes
        )
        self.check_channels(path, image.pixels.shape[-1])
        return image

    def check_channels(self, path: PathLike, found: int) -> None:
        wanted = self.pipeline.scaling.channels
        if found != wanted and {found, wanted} != {1, 3}:  # A file says itself what is alpha.
            raise CgplexError(
                f"{path}: has {found} channel(s), and the model was trained on {wanted}."
            )

    def plane(self, image: ImageLike) -> np.ndarray:
        """One plane with the model's channels. Of a stack, the middle one."""
        if isinstance(image, str | os.PathLike):
            pixels = self.read(image).pixels
            return pixels[len(pixels) // 2]
        return select_channels(image, self.reading.channels) if self.reading.channels else image

    def evaluate(
        self, data: Any = None, masks: Any = None, /, *, jobs: int | None = None, **options: Any
    ) -> "Evaluation":
        """Score on a folder, only its test split if it has one, or on images and masks.

        Masks are read as in training, unless `options` say otherwise.
        """
        from cgplex.dataset.load import read_dataset, take_arrays
        from cgplex.evaluation import evaluate

        data, masks = take_arrays(data, masks, options)
        inherited = asdict(self.reading) | {"task": self.task, "scribbles": False}
        keywords = inherited | options
        reading = take(ReadOptions, keywords)
        refuse_unknown(keywords, ReadOptions)
        dataset = read_dataset(data, masks, reading, classes=self.classes or None, jobs=jobs)
        held_out = dataset.split("test") or dataset.split("val")
        samples, split = held_out or dataset.samples, held_out[0].split if held_out else "all"
        (result,) = evaluate([self.pipeline], samples, split, self.classes, jobs)
        notes = dataset.notes
        if self.reading.scribbles and "scribbles" not in options:
            notes += ("The masks are read as full masks. If they are strokes, pass --scribbles.",)
        return replace(result, notes=notes)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically."""
        write_text(path, storage.readable_json(self.to_dict()) + "\n")

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        pipeline = self.pipeline
        rows = [
            {"nodes": p.nodes, "score": score, "pipeline": storage.graph_entry(p)}
            for score, p in self.rows
        ]
        classes = {"classes": [asdict(each) for each in self.classes], "values": pipeline.values}
        return {
            "format": schema.FORMAT,
            "version": schema.VERSION,
            "task": self.task,
            **(classes if self.classes else {}),
            "preprocessing": asdict(pipeline.scaling) | {"shrink": pipeline.shrink},
            "pipeline": storage.graph_entry(pipeline),
            "reading": asdict(self.reading),
            "settings": dict(self.settings),
            "training": dict(self.training),
            "front": rows,
        }

    def draw(self, path: PathLike, image: ImageLike | None = None) -> None:
        """Draw the graph as .svg, .png, .pdf or .dot; with an image, show it at every node."""
        from cgplex.report.graph import draw

        draw(self, path, image)

    def to_python(self) -> str:
        """A script that defines `segment(image)` and does not need cgplex."""
        from cgplex.export import to_python

        return to_python(self)

    def __str__(self) -> str:
        return str(self.pipeline)

    def __repr__(self) -> str:
        return f"<cgplex.Model: {self.task}, {self.nodes} nodes>"

    def _repr_svg_(self) -> str:
        from cgplex.report.graph import to_svg

        return to_svg(self)


class Front(Sequence[Model]):
    """A model's pipelines by rising size and score."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._models = [replace(model, pipeline=row.pipeline) for row in model.rows]

    def __len__(self) -> int:
        return len(self._models)

    @overload
    def __getitem__(self, index: int) -> Model: ...
    @overload
    def __getitem__(self, index: slice) -> list[Model]: ...
    def __getitem__(self, index: int | slice) -> Model | list[Model]:
        return self._models[index]

    def best(self, nodes: int) -> Model:
        """The best pipeline of at most this many nodes."""
        models = self._models or [self._model]
        fitting = [model for model in models if model.nodes <= nodes]
        if not fitting:
            raise CgplexError(f"--nodes {nodes}: the smallest pipeline has {models[0].nodes}.")
        return max(fitting, key=lambda model: model.score or 0)

    def _table(self) -> list[tuple[str, str, str]]:
        training = self._model.training
        ranked_by = str(training.get("ranked_by", headline(self._model.task)))
        rows = [
            (str(m.nodes), f"{m.score:.3f}", "chosen" * (m.pipeline == self._model.pipeline))
            for m in self._models
        ]
        return [("nodes", ranked_by, ""), *rows]

    def __repr__(self) -> str:
        table = self._table()
        width = len(table[0][1])
        return "\n".join(f"{n:>5}  {score:>{width}}  {mark}".rstrip() for n, score, mark in table)

    def _repr_html_(self) -> str:
        from html import escape

        rows = [
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self._table())
            for tag in ["td" if number else "th"]
        ]
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def load(path: PathLike) -> Model:
    """Read a model.json, or the one in a run's folder. No code from the file is run."""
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
