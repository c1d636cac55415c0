"""What the score loses when each node hands on its first input unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cgplex.dataset.dataset import Sample, spread
from cgplex.errors import CgplexError
from cgplex.metrics import headline, score_image
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.lowering import RESULT, SCALED, lower, walk
from cgplex.report.excerpt import MOST_WHOLE_PIXELS, excerpt

BUDGET_MS = 500
"""By the operators' declared costs and not by the clock, so that a run's page repeats."""

MOST_IMAGES = 8
_LEAST_PIXELS = 256**2
_SCORING_MS_PER_MEGAPIXEL = {"semantic": 2, "multiclass": 6, "instance": 12}


@dataclass(frozen=True)
class Bypass:
    """The whole pipeline's score on a sample, and the loss for each node; NaN if it then fails."""

    score: float
    losses: Mapping[str, float]
    images: int
    window: int | None
    """The side of the square that was cut from each image, if they were too large."""


def measure_bypass(pipeline: Pipeline, samples: Sequence[Sample]) -> Bypass:
    """Use as many whole images as the budget allows, or else a window of each."""
    samples = [sample for sample in samples if sample.foreground_pixels] or samples
    affordable = max(1e6 * BUDGET_MS / _ms_per_megapixel(pipeline), _LEAST_PIXELS)
    largest = max(sample.height * sample.width for sample in samples)
    is_too_large = largest > min(2 * affordable, MOST_WHOLE_PIXELS)
    window = int(min(affordable, MOST_WHOLE_PIXELS) ** 0.5) if is_too_large else None
    chosen = spread(samples, min(max(round(affordable / largest), 1), MOST_IMAGES))
    parts = (excerpt(sample, window) if window else sample for sample in chosen)
    tables = [_scores(pipeline, *part.load()) for part in parts]
    whole, *without = np.mean(tables, axis=0).tolist()
    losses = {s.name: whole - x for s, x in zip(pipeline.steps, without, strict=True)}
    return Bypass(whole, losses, len(chosen), window)


def _ms_per_megapixel(pipeline: Pipeline) -> float:
    """A node runs again for each one before it; the endpoints and the scoring run for all."""
    steps = sum(n * s.operator.cost_of(s.parameters) for n, s in enumerate(pipeline.steps, 1))
    ending = sum(step.operator.cost_of(step.parameters) for step in pipeline.endpoints)
    ending += _SCORING_MS_PER_MEGAPIXEL[pipeline.task]
    return steps / pipeline.shrink**2 + (pipeline.nodes + 1) * ending


def _scores(pipeline: Pipeline, image: np.ndarray, labels: np.ndarray) -> list[float]:
    """The whole pipeline's score, then that without each node."""
    calls = lower(pipeline)
    values = {SCALED: pipeline.lenient().scaling.apply(image)}
    values |= {call.name: value for call, value in walk(calls, values, labels.shape)}

    def score(result: np.ndarray) -> float:
        scores = score_image(pipeline.task, labels, result, pipeline.classes, with_counts=False)
        return scores[headline(pipeline.task)] or 0.0

    def without(step: Step) -> float:
        changed, below = {step.name}, []
        for call in calls:
            if changed.intersection(call.inputs) or call.name == RESULT:
                changed.add(call.name)
                below.append(call)
        given = values | {step.name: values[step.inputs[0]]}
        try:
            result = next(v for call, v in walk(below, given, labels.shape) if call.name == RESULT)
        except CgplexError:  # A user's operator may not expect what now reaches it.
            return float("nan")
        return score(result)

    return [score(values[RESULT]), *map(without, pipeline.steps)]
