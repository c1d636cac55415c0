"""What the score loses when each node hands on its first input unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cgplex.dataset.dataset import Sample, spread
from cgplex.errors import CgplexError
from cgplex.metrics import headline, score_image
from cgplex.operators.registry import Operator
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.report.excerpt import excerpt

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
    """Use as many whole images as the budget allows, or else a window of one."""
    samples = [sample for sample in samples if sample.foreground_pixels] or samples
    affordable = max(1e6 * BUDGET_MS / _ms_per_megapixel(pipeline), _LEAST_PIXELS)
    largest = max(sample.height * sample.width for sample in samples)
    window = int(affordable**0.5) if largest > 2 * affordable else None
    chosen = spread(samples, min(max(round(affordable / largest), 1), MOST_IMAGES))
    chosen = [excerpt(sample, window) for sample in chosen] if window else chosen
    tables = [_scores(pipeline, *sample.load()) for sample in chosen]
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
    pipeline = pipeline.on_any_range()
    scaled = replace(pipeline.scaling, accepts_grey=True).apply(image)
    values = dict(pipeline.walk(scaled))

    def score(variant: Pipeline) -> float:
        try:
            for _, result in variant.walk(scaled):  # noqa: B007
                pass
        except CgplexError:  # A user's operator may not expect what now reaches it.
            return float("nan")
        scores = score_image(
            pipeline.task, labels, pipeline.finish(result), pipeline.classes, False
        )
        return scores[headline(pipeline.task)] or 0.0

    return [score(pipeline), *(score(_without(pipeline, s, values)) for s in pipeline.steps)]


def _without(pipeline: Pipeline, bypassed: Step, values: Mapping[str, np.ndarray]) -> Pipeline:
    """The part of the pipeline below a node, fed with the values that do not change."""
    changed, below = {bypassed.name}, []
    for step in (*pipeline.steps, *pipeline.endpoints):
        if changed.intersection(step.inputs) or step is pipeline.endpoints[-1]:
            changed.add(step.name)
            below.append(step)
    fed = {name: values[name] for step in below for name in step.inputs if name not in changed}
    fed[bypassed.name] = values[bypassed.inputs[0]]
    constants = [_constant(name, plane) for name, plane in fed.items()]
    return replace(pipeline, inputs=(), steps=(*constants, *below[:-1]), endpoints=(below[-1],))


def _constant(name: str, plane: np.ndarray) -> Step:
    return Step(name, Operator(lambda: plane, (), {}, cost=0, reach=0), (), {})
