"""Scoring pipelines on annotated images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np

from cgplex.dataset.model import IGNORE, Class, Sample
from cgplex.errors import CgplexError
from cgplex.messages import counted, some
from cgplex.metrics import Scores, combine, score_image, spell_score
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.tiling import Tiling, run_array
from cgplex.workers import Workers, count_jobs, one_opencv_thread

Scorer = Callable[[np.ndarray, np.ndarray], Scores]


@dataclass(frozen=True)
class Evaluation:
    """Scores for each image, and those of the set as attributes: `iou`, `ap50` and so on."""

    split: str
    nodes: int
    names: tuple[str, ...]
    scores: tuple[Scores, ...]
    notes: tuple[str, ...] = ()

    @cached_property
    def means(self) -> Scores:
        return _shown(combine(self.scores))

    @property
    def class_iou(self) -> Scores:
        """For a multiclass model, each class's IoU by name."""
        return _nested(self.means).get("class_iou", {})

    @property
    def images(self) -> list[dict[str, Any]]:
        return [{"name": n} | _nested(s) for n, s in zip(self.names, self.scores, strict=True)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "scores" or name not in self.scores[0]:
            raise AttributeError(f"This evaluation has no score '{name}'.")
        return self.means[name]

    def summary(self) -> dict[str, Any]:
        return _nested(self.means)

    def to_dict(self) -> dict[str, Any]:
        return self.summary() | {"nodes": self.nodes, "split": self.split, "images": self.images}

    def __repr__(self) -> str:
        means = ", ".join(f"{key}={spell_score(value)}" for key, value in self.means.items())
        return f"Evaluation({len(self.names)} {self.split} images: {means})"


def _shown(scores: Scores) -> Scores:
    return {key: value for key, value in scores.items() if not key.startswith("dice:")}


def _nested(scores: Scores) -> dict[str, Any]:
    plain: dict[str, Any] = {key: value for key, value in scores.items() if ":" not in key}
    classes = {key[4:]: value for key, value in scores.items() if key.startswith("iou:")}
    return plain | ({"class_iou": classes} if classes else {})


def tolerant(pipeline: Pipeline) -> Pipeline:
    """For a run's own held-out images, which must not cost it its model."""
    return replace(pipeline, scaling=replace(pipeline.scaling, any_range=True, accepts_grey=True))


def evaluate(
    pipelines: Sequence[Pipeline],
    samples: Iterable[Sample],
    split: str,
    classes: Sequence[Class],
    jobs: int | None,
    scorer: Scorer | None = None,
    lenient: bool = False,
) -> list[Evaluation]:
    """Run each pipeline plainly on each sample, which is read once.

    Large samples take turns, so that memory does not grow with the cores, which work on tiles.
    With `lenient`, a sample that prediction would refuse is scored too, and named in a note.
    """
    samples, cores = list(samples), count_jobs(jobs)
    score = scorer or partial(score_image, pipelines[0].task, classes=classes)
    scaling, refused = pipelines[0].scaling, {}
    if lenient:
        pipelines = [tolerant(pipeline) for pipeline in pipelines]

    def score_sample(tiling: Tiling, sample: Sample) -> list[Scores]:
        image, labels = sample.load()
        if (labels == IGNORE).all():  # Nothing is known about it, so it has no score.
            return []
        try:
            scaling.converter(image)
        except CgplexError as error:
            refused[sample] = f"{sample.image}{sample.plane}: {error.__cause__}"
        try:
            return [score(labels, run_array(pipeline, image, tiling)) for pipeline in pipelines]
        except CgplexError as error:
            raise CgplexError(f"{sample.image or sample.name}{sample.plane}: {error}") from error

    rows: list[list[Scores]] = []
    for are_large, alike in groupby(samples, lambda s: Tiling().is_large((s.height, s.width))):
        group = list(alike)
        at_once = 1 if are_large else min(cores, len(group))
        with one_opencv_thread(), Workers(at_once, threads=True) as workers:
            rows += workers.map(partial(score_sample, Tiling(cores // at_once)), group)
    scored = [(sample.name, row) for sample, row in zip(samples, rows, strict=True) if row]
    if not scored:
        raise CgplexError(
            f"{samples[0].annotation}: every pixel is ignored, so nothing can be scored."
        )
    names, table = zip(*scored, strict=True)
    notes: tuple[str, ...] = ()
    if lenient and refused:
        causes = some((refused[sample] for sample in samples if sample in refused), 3)
        notes = (f"Scored {counted(len(refused), 'image')} that predict would refuse. {causes}.",)
    return [
        Evaluation(split, pipeline.nodes, names, scores, notes)
        for pipeline, scores in zip(pipelines, zip(*table, strict=True), strict=True)
    ]
