"""After the search: score its front by running each pipeline plainly, and pick one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cgplex.cgp import candidates
from cgplex.cgp.candidates import Candidate
from cgplex.cgp.front import pick, undominated
from cgplex.cgp.matching import OUTLINE_WEIGHT
from cgplex.cgp.problem import Fitness, Problem
from cgplex.cgp.runs import State
from cgplex.cgp.scoring import checked_fitness
from cgplex.cgp.workspace import Workspace
from cgplex.dataset.dataset import Dataset, Sample
from cgplex.labels import Class
from cgplex.metrics import Scores, headline, score_image
from cgplex.pipeline.scaling import Scaling
from cgplex.prediction.evaluate import evaluate
from cgplex.training.preparation.sampling import Crop
from cgplex.workers import one_opencv_thread

RANKED_PIXELS = 10_000_000
"""Beyond this many training pixels, the front is scored on the search's sample of them."""


class RankingSet(NamedTuple):
    """The images that rank the front, and the scaling that they need."""

    name: str
    samples: Sequence[Sample]
    scaling: Scaling
    classes: tuple[Class, ...]


def choose_ranking_set(dataset: Dataset, crops: Sequence[Crop], scaling: Scaling) -> RankingSet:
    validation, samples = dataset.scored("val"), dataset.split("train")
    if any(sample.foreground_pixels for sample in validation):
        return RankingSet("val", validation, scaling, dataset.classes)
    if sum(sample.height * sample.width for sample in samples) <= RANKED_PIXELS:
        return RankingSet("train", samples, scaling, dataset.classes)
    kept, pixels = [], 0
    for crop in crops:
        if pixels < RANKED_PIXELS and (not crop.is_tile or (crop.labels > 0).any()):
            height, width = crop.labels.shape
            load = partial(tuple, (crop.image, crop.labels))
            kept.append(replace(samples[0], height=height, width=width, load=load))  # type: ignore[arg-type]
            pixels += crop.labels.size
    unscaled = Scaling(scaling.channels, {"uint8": ((0, 255),) * scaling.channels})
    return RankingSet("sampled train", kept, unscaled, dataset.classes)


def rank(
    problem: Problem,
    state: State,
    ranking_set: RankingSet,
    jobs: int | None,
    earlier: Sequence[Candidate] = (),
) -> tuple[list[Candidate], Candidate, str]:
    """The front with its true scores, the pick from it, and the name of those scores."""
    settings, space = problem.settings, Workspace(problem)
    with one_opencv_thread():
        found = candidates.merged_front(space, state)
    found += [each for each in earlier if not each.pipeline.is_ensemble]
    if settings.ensemble:
        found.append(candidates.ensemble(space, state))
    elif settings.selection == "best":
        found.append(candidates.unpruned(space, state))

    pipelines = [replace(candidate.pipeline, scaling=ranking_set.scaling) for candidate in found]
    task = problem.template.task
    metric, scorer = (
        headline(task),
        partial(score_image, task, classes=ranking_set.classes, with_counts=False),
    )
    if problem.fitness:
        metric, scorer = "fitness", partial(_own_score, problem.fitness)
    results = evaluate(pipelines, ranking_set.samples, "", jobs, scorer, lenient=True)
    searched = [each.score for each in found]
    found = [c._replace(score=r.means[metric] or 0.0) for c, r in zip(found, results, strict=True)]
    with one_opencv_thread():
        merits = [
            _merit(result.means, metric) * problem.empty_frames.discount_for(each.pipeline)
            for each, result in zip(found, results, strict=True)
        ]
    if ranking_set.name != "val":  # Only the search's varied copies tell what holds on others.
        merits = [(true + varied) / 2 for true, varied in zip(merits, searched, strict=True)]

    front, chosen = front_and_pick(found, merits, settings.tolerance)
    if settings.ensemble or settings.selection == "best":
        chosen = found[-1]
        others = [each for each in front if each.pipeline.nodes != chosen.pipeline.nodes]
        front = sorted([*others, chosen], key=lambda each: each.pipeline.nodes)
    return front, chosen, f"{ranking_set.name} {metric}"


def front_and_pick(
    found: Sequence[Candidate], merits: Sequence[float], tolerance: float
) -> tuple[list[Candidate], Candidate]:
    """Choose by merit. A smaller row with as high a score would mislead, and is left out."""
    pairs = zip(found, merits, strict=True)
    ranked = undominated(pairs, lambda pair: pair[0].pipeline.nodes, lambda pair: pair[1])
    chosen = pick(ranked, lambda pair: pair[1], tolerance)[0]
    size = chosen.pipeline.nodes
    rows = [each for each, _ in ranked if each.pipeline.nodes >= size or each.score < chosen.score]
    return undominated(rows, lambda each: each.pipeline.nodes, lambda each: each.score), chosen


def _merit(means: Scores, metric: str) -> float:
    if metric == "ap50":
        ap50, mean_ap = means["ap50"] or 0.0, means["mean_ap"] or 0.0
        return (1 - OUTLINE_WEIGHT) * ap50 + OUTLINE_WEIGHT * mean_ap
    return means[metric] or 0.0


def _own_score(fitness: Fitness, truth: np.ndarray, found: np.ndarray) -> Scores:
    return {"fitness": checked_fitness(fitness, truth, found)}
