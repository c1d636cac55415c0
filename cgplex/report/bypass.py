"""What the score loses when a node hands on its first input, or a sum goes without a term."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan
from typing import Any

import numpy as np

from cgplex.dataset.dataset import Sample, spread
from cgplex.errors import CgplexError
from cgplex.metrics import Scores, combine, headline, score_image
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.losses import digest
from cgplex.pipeline.lowering import RESULT, SCALED, Call, lower, walk
from cgplex.pipeline.running import reserve_memory
from cgplex.report.excerpt import MOST_WHOLE_PIXELS, excerpt

BUDGET_MS = 500
"""By the operators' declared costs and not by the clock, so that a run's page repeats."""

MOST_IMAGES = 8
_LEAST_PIXELS = 256**2
_SCORING_MS_PER_MEGAPIXEL = {"semantic": 2, "multiclass": 6, "instance": 12}
_RESAMPLING_MS_PER_MEGAPIXEL = 0.4
_FLAT = (0, 0), (255, 0)


@dataclass(frozen=True)
class Bypass:
    """The whole pipeline's score on a sample, and each change's loss; NaN if it then fails."""

    score: float
    losses: Mapping[Any, float]
    images: int
    window: int | None
    """The side of the square that was cut from each image, if they were too large."""


def measure_bypass(pipeline: Pipeline, samples: Sequence[Sample]) -> Bypass:
    """The losses by node. A call's first input is already resampled to the node's own scale."""
    calls, nodes = lower(pipeline), {step.name for step in pipeline.steps}
    changes = {
        call.name: replace(call, function=_first, arguments={}, origin=None)
        for call in calls
        if call.name in nodes
    }
    return _measure(pipeline, calls, changes, samples)


def measure_losses(pipeline: Pipeline, samples: Sequence[Sample]) -> dict[str, Any]:
    """The score lost without each term, as the plain data of `Losses`. Empty without sums."""
    calls, sums = lower(pipeline), [step for step in pipeline.steps if step.is_sum]
    if not sums:
        return {}
    changes = {
        (call.name, index): _without_term(call, index)
        for call in calls
        if isinstance(call.origin, Step) and call.origin.is_sum
        for index in range(len(call.inputs))
    }
    measured = _measure(pipeline, calls, changes, samples)
    lost = {key: None if isnan(x) else round(x, 4) + 0.0 for key, x in measured.losses.items()}
    return {
        "pipeline": digest(pipeline),
        "metric": headline(pipeline.task),
        "score": round(measured.score, 4),
        "images": measured.images,
        "window": measured.window,
        "terms": {s.name: [lost[s.name, index] for index in range(len(s.inputs))] for s in sums},
    }


def _first(*planes: np.ndarray) -> np.ndarray:
    return planes[0]


def _without_term(call: Call, index: int) -> Call:
    curves = list(call.arguments["curves"])
    curves[index] = _FLAT
    return replace(call, arguments={**call.arguments, "curves": curves})


def _measure(
    pipeline: Pipeline, calls: list[Call], changes: Mapping[Any, Call], samples: Sequence[Sample]
) -> Bypass:
    """Use as many whole images as the budget allows, or else a window of each."""
    reruns = [list(_rerun(calls, changed)) for changed in changes.values()]
    cost = sum(_ms_per_megapixel(pipeline, each) for each in (calls, *reruns))
    affordable = max(1e6 * BUDGET_MS / cost, _LEAST_PIXELS)
    samples = [sample for sample in samples if sample.foreground_pixels] or samples
    largest = max(sample.height * sample.width for sample in samples)
    is_too_large = largest > min(1.25 * affordable, MOST_WHOLE_PIXELS)
    window = int(min(affordable, MOST_WHOLE_PIXELS) ** 0.5) if is_too_large else None
    chosen = spread(samples, min(max(int(affordable / largest), 1), MOST_IMAGES))
    parts = (excerpt(sample, window) if window else sample for sample in chosen)
    table = [_scores(pipeline, calls, reruns, *part.load()) for part in parts]
    whole, *changed = (
        (combine(images)[headline(pipeline.task)] or 0.0) if all(images) else nan
        for images in zip(*table, strict=True)
    )
    losses = {key: whole - score for key, score in zip(changes, changed, strict=True)}
    return Bypass(whole, losses, len(chosen), window)


def _rerun(calls: Sequence[Call], changed: Call) -> Iterator[Call]:
    """The changed call, and those that it affects."""
    yield changed
    stale = {changed.name}
    for call in calls:
        if stale.intersection(call.inputs) or call.name == RESULT:
            stale.add(call.name)
            yield call


def _ms_per_megapixel(pipeline: Pipeline, calls: Sequence[Call]) -> float:
    def cost(call: Call) -> float:
        if isinstance(step := call.origin, Step):
            return step.operator.cost_of(step.parameters)
        return _RESAMPLING_MS_PER_MEGAPIXEL

    return _SCORING_MS_PER_MEGAPIXEL[pipeline.task] + sum(cost(c) / c.finest**2 for c in calls)


def _scores(
    pipeline: Pipeline,
    calls: Sequence[Call],
    reruns: Sequence[Sequence[Call]],
    image: np.ndarray,
    labels: np.ndarray,
) -> list[Scores]:
    """The whole pipeline's scores, then those after each rerun: none if it fails."""
    reserve_memory(labels.shape)
    values = {SCALED: pipeline.lenient().scaling.apply(image)}
    values |= {call.name: value for call, value in walk(calls, values, labels.shape)}

    def score(result: np.ndarray) -> Scores:
        return score_image(pipeline.task, labels, result, pipeline.classes, with_counts=False)

    def after(rerun: Sequence[Call]) -> Scores:
        try:
            return score(next(v for c, v in walk(rerun, values, labels.shape) if c.name == RESULT))
        except CgplexError:  # A user's operator may not expect what now reaches it.
            return {}

    return [score(values[RESULT]), *map(after, reruns)]
