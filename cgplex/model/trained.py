"""A trained model: one pipeline in use, and the best found at every other size."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from cgplex.dataset.model import Class, Task
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.messages import counted
from cgplex.model.front import Front
from cgplex.model.images import ImageLike, is_many, one_plane, only_one, read_stack
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.tiling import run_array

if TYPE_CHECKING:
    from cgplex.evaluation import Evaluation
    from cgplex.results.batch import Batch
    from cgplex.results.uncertainty import Ranking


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
    def front(self) -> Front:
        """The best pipeline found at each size, each as a model of its own."""
        return Front(self)

    def predict(self, image: ImageLike | Sequence[ImageLike], *, any_range: bool = False) -> Any:
        """Segment an (H, W) or (H, W, C) array in RGB order, or a file. A list gives a list.

        Returns 0 and 255 (semantic), labels from 1 (instance) or the classes' own values
        (multiclass). A file that holds a stack gives a stack. An image on another scale than the
        training images is refused, unless `any_range` is set.
        """
        if isinstance(image, Sequence) and is_many(image):
            return [self.predict(each, any_range=any_range) for each in image]
        image = cast(ImageLike, image)
        pipeline = self._taking(any_range).pipeline
        if not isinstance(image, str | os.PathLike):
            return run_array(pipeline, one_plane(self, image))
        stack = read_stack(self, image)
        try:
            results = [run_array(pipeline, plane) for plane in stack.pixels]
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

        return predict_files(self._taking(options.get("any_range")), inputs, output, **options)

    def measure(
        self, image: ImageLike, pixel_size: Any = None, *, any_range: bool = False
    ) -> dict[str, np.ndarray]:
        """Segment an image and measure its objects: the columns of objects.csv, by name."""
        from cgplex.results.prediction import measure_image

        return measure_image(self._taking(any_range), only_one(image), pixel_size)

    def disagreement(self, image: ImageLike, *, any_range: bool = False) -> np.ndarray:
        """At each pixel, 255 times the share of pipelines that differ from the majority.

        The pipelines are an ensemble's members, or else the better ones of the front.
        """
        from cgplex.results.uncertainty import disagreement

        return disagreement(self._taking(any_range), only_one(image))

    def suggest(
        self, inputs: PathLike | Iterable[PathLike], *, any_range: bool = False, **options: Any
    ) -> "Ranking":
        """Rank image files by disagreement, the one most worth annotating first.

        Takes `jobs`, `scheduler` and `progress(done, total)`.
        """
        from cgplex.results.uncertainty import suggest

        return suggest(self._taking(any_range), inputs, **options)

    def trace(self, image: ImageLike, *, any_range: bool = False) -> dict[str, np.ndarray]:
        """The image at every input, node and endpoint, by name."""
        return self._taking(any_range).pipeline.trace(one_plane(self, image))

    def evaluate(
        self,
        data: Any = None,
        masks: Any = None,
        /,
        *,
        jobs: int | None = None,
        any_range: bool = False,
        **options: Any,
    ) -> "Evaluation":
        """Score on a folder, only its test split if it has one, or on images and masks.

        Masks are read as in training, unless `options` say otherwise.
        """
        from cgplex.dataset.load import read_as_trained, take_arrays
        from cgplex.evaluation import evaluate

        data, masks = take_arrays(data, masks, options)
        dataset = read_as_trained(
            data, masks, self.reading, self.task, options, classes=self.classes or None, jobs=jobs
        )
        held_out = dataset.scored("test") or dataset.scored("val")
        samples, split = held_out or dataset.samples, held_out[0].split if held_out else "all"
        (result,) = evaluate([self._taking(any_range).pipeline], samples, split, self.classes, jobs)
        return replace(result, notes=dataset.notes)

    def _taking(self, any_range: object) -> "Model":
        return replace(self, pipeline=self.pipeline.on_any_range()) if any_range else self

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically."""
        from cgplex.model.file import save

        save(self, path)

    def draw(self, path: PathLike, image: ImageLike | None = None) -> None:
        """Draw the graph as .svg, .png, .pdf or .dot; with an image, show it at every node."""
        from cgplex.report.graph import draw

        draw(self._taking(any_range=True), path, image)

    def to_python(self) -> str:
        """A script that defines `segment(image)` and does not need cgplex."""
        from cgplex.export import to_python

        return to_python(self)

    def __str__(self) -> str:
        return str(self.pipeline)

    def __repr__(self) -> str:
        return f"<cgplex.Model: {self.task}, {counted(self.nodes, 'node')}>"

    def _repr_html_(self) -> str:
        from cgplex.report.graph import to_html

        return to_html(self)

    def _repr_svg_(self) -> str:
        from cgplex.report.graph import to_svg

        return to_svg(self)
