"""Every image's score, worst first, with pictures of the mistakes for as many as fit a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np

from cgplex.dataset.dataset import Sample
from cgplex.io.tiles import Tiling
from cgplex.metrics import headline
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.running import run_array
from cgplex.report import pictures
from cgplex.report.run import TrainingRun
from cgplex.workers import Workers, count_jobs

MOST_PICTURES = 200
MOST_PIXELS = 32_000_000
"""Each pictured image is read and segmented once more, and this bounds the time and memory."""

MOST_BYTES = 2_000_000
_SIDES_PX = (400, 280, 200, 140, 100)
_LEAST_DRAWN_PX = 256


@dataclass(frozen=True)
class ScoredImage:
    name: str
    score: float | None
    """None for an empty image that was left empty."""
    picture: str = ""
    """A data URI, if there is one."""


def gallery(run: TrainingRun) -> dict[str, list[ScoredImage]]:
    """The images of each split, the held-out ones first."""
    ranked = {split: worst_first(run, split) for split in reversed(list(run.scores))}
    pictured = list(_affordable([[sample for _, sample in rows] for rows in ranked.values()]))
    cores = count_jobs(run.jobs)
    at_once = min(cores, len(pictured))
    tiling, most_bytes = Tiling(cores // at_once), MOST_BYTES // len(pictured)
    paint = partial(_picture, run.pipeline.lenient(), tiling, most_bytes)
    with Workers(at_once, threads=True) as workers:
        uris = dict(zip(pictured, workers.map(paint, pictured), strict=True))
    return {
        split: [ScoredImage(sample.name, score, uris.get(sample, "")) for score, sample in rows]
        for split, rows in ranked.items()
    }


def worst_first(run: TrainingRun, split: str) -> list[tuple[float | None, Sample]]:
    """A split's samples with their scores."""
    samples = {sample.name: sample for sample in run.dataset.samples if sample.split == split}
    rows = [
        (each[headline(run.pipeline.task)], samples[each["name"]])
        for each in run.scores[split].images
    ]
    return sorted(rows, key=lambda row: inf if row[0] is None else row[0])


def _affordable(splits: Sequence[Sequence[Sample]]) -> Iterator[Sample]:
    """The worst of each split in turn, and at least one."""
    ranks = [(rank, sample) for samples in splits for rank, sample in enumerate(samples)]
    pixels = 0
    for count, (_, sample) in enumerate(sorted(ranks, key=lambda row: row[0])[:MOST_PICTURES]):
        pixels += sample.height * sample.width
        if count and pixels > MOST_PIXELS:
            return
        yield sample


def _picture(pipeline: Pipeline, tiling: Tiling, most_bytes: int, sample: Sample) -> str:
    side = min(max(sample.height, sample.width, _LEAST_DRAWN_PX), _SIDES_PX[0])
    image, truth = sample.load()
    truth = pictures.sampled(truth, side)  # The full-sized labels make room for the result.
    rgb = pictures.as_seen(pipeline.scaling, image, side)
    found = pictures.found_labels(pipeline, run_array(pipeline, image, tiling), side)
    picture = pictures.mistakes(rgb, truth, found, pipeline.task)
    return pictures.data_uri(_jpeg_within(picture, most_bytes))


def _jpeg_within(picture: np.ndarray, most_bytes: int) -> bytes:
    for side in _SIDES_PX:
        smaller = pictures.fitted(picture, side) if side < max(picture.shape) else picture
        if len(jpeg := pictures.encode(smaller, ".jpg", quality=78)) <= most_bytes:
            break
    return jpeg
