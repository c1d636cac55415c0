"""Scoring pipelines on annotated images."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from cgplex.dataset.dataset import Sample
from cgplex.errors import CgplexError
from cgplex.evaluation import Evaluation
from cgplex.io.tiles import Tiling
from cgplex.labels import IGNORE
from cgplex.messages import counted, some
from cgplex.metrics import Scores, score_image
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.running import run_array
from cgplex.workers import Workers, count_jobs, one_opencv_thread

Scorer = Callable[[np.ndarray, np.ndarray], Scores]


def evaluate(
    pipelines: Sequence[Pipeline],
    samples: Iterable[Sample],
    split: str,
    jobs: int | None,
    scorer: Scorer | None = None,
    lenient: bool = False,
) -> list[Evaluation]:
    """Run each pipeline plainly on each sample, which is read once.

    Large samples take turns, so that memory does not grow with the cores, which work on tiles.
    With `lenient`, a sample that prediction would refuse is scored too, and named in a note.
    """
    samples, cores = list(samples), count_jobs(jobs)
    score = scorer or partial(score_image, pipelines[0].task, classes=pipelines[0].classes)
    scaling, refused = pipelines[0].scaling, {}
    if lenient:
        pipelines = [pipeline.lenient() for pipeline in pipelines]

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
