"""From a dataset and settings to a problem: fit the preprocessing, and plan the stages."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cgplex.cgp.cases import EmptyFrames
from cgplex.cgp.function_set import load_function_set
from cgplex.cgp.functions import choose_endpoint, functions_for
from cgplex.cgp.genome import Function
from cgplex.cgp.objectives import Fitness
from cgplex.cgp.problem import Problem, Stage, target_labels
from cgplex.dataset.dataset import Dataset
from cgplex.errors import CgplexError
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.planes import Input
from cgplex.settings import Settings
from cgplex.training.preparation.empty_frames import make_empty_frames
from cgplex.training.preparation.input_planes import (
    colour_inputs,
    fit_shrink,
    plain_inputs,
    thickness,
)
from cgplex.training.preparation.sampling import Crop, choose_samples, cut_crops, make_case
from cgplex.training.preparation.scaling import fit_scaling
from cgplex.training.preparation.variation import with_variations

SCHEDULE = (("scout", 0.12), ("scout", 0.12), ("refine", 0.3), ("refine", 0.23), ("refine", 0.23))
ENDPOINT_SHARE = 0.6
_MEASURED_IMAGES = 8
_COLOURS_PER_CROP = 1500


def prepare(
    dataset: Dataset, settings: Settings, fitness: Fitness | None, start: Pipeline | None
) -> tuple[Problem, list[Crop]]:
    """Fit the preprocessing on the training split, and sample the cases from it."""
    rng = np.random.default_rng(settings.seed)
    samples, paper = dataset.split("train"), settings.preset == "paper"
    function_set = load_function_set(settings.functions or "default")
    endpoint = choose_endpoint(dataset.task, settings, function_set, start)

    scaling = start.scaling if start else fit_scaling(samples, dataset.mixes_grey, settings.scaling)
    if settings.scaling not in ("auto", "each" if scaling.blanks else "shared"):
        raise CgplexError("`start` keeps its model's scaling. Leave out `scaling`.")
    shrink = start.shrink if start else settings.shrink or 1
    if endpoint.endpoint.scaled_lengths is None:
        shrink = 1
    elif not (start or settings.shrink or paper or fitness):
        measured = choose_samples([s for s in samples if s.foreground_pixels], _MEASURED_IMAGES)
        shrink = fit_shrink([thickness(sample.load()[1]) for sample in measured])
    if settings.shrink not in (None, shrink):
        raise CgplexError(
            f"`shrink` must be {shrink} with this `start` or `endpoint`. Leave it out."
        )
    crops = cut_crops(samples, replace(scaling, any_range=not start), shrink, rng)

    def varied() -> Iterable[Crop]:  # Made anew for each use, since at full size they are large.
        return crops if paper else with_variations(crops, shrink, settings.seed)

    colours, labels = _sample_pixels(varied(), rng)
    order = _class_order(dataset, colours, labels, start)
    targets = range(max(len(order), 1))
    inputs = plain_inputs(scaling.channels)
    if not paper:
        inputs += colour_inputs(
            colours, [target_labels(labels, order, target) for target in targets]
        )
    if shrink > 1:
        inputs.append(Input("detail", "detail", {}))
    if start:
        inputs = list({plane.name: plane for plane in (*inputs, *start.inputs)}.values())

    values = (dataset.background, *(dataset.classes[p - 1].value for p in order)) if order else ()
    reading = replace(dataset.options, images=None, masks=None)
    problem = Problem(
        settings,
        Pipeline(
            dataset.task, scaling, shrink, tuple(inputs), (), (), values, dataset.classes, reading
        ),
        tuple(make_case(crop, inputs, shrink) for crop in varied()),
        EmptyFrames() if paper else make_empty_frames(crops, inputs, shrink, rng),
        order,
        functions_for(function_set, any(crop.is_tile for crop in crops), endpoint, start),
        endpoint,
        _plan(len(targets), endpoint, settings, bool(fitness), bool(start)),
        fitness,
    )
    return problem, crops


def _plan(
    targets: int, endpoint: Function, settings: Settings, own_fitness: bool, started: bool
) -> tuple[Stage, ...]:
    """Find the foreground with the threshold solved; then, if there is more to it, the endpoint."""
    solved = endpoint.endpoint.is_solved and not (own_fitness or settings.fix)
    if started or settings.preset == "paper":
        parts = [("refine" if solved else "endpoint", 1.0, not solved)]
    else:
        share = 1.0 if solved else 1 - ENDPOINT_SHARE
        parts = [(name, share * part, False) for name, part in SCHEDULE]
        parts += [] if solved else [("endpoint", ENDPOINT_SHARE / 2, True)] * 2
    return tuple(
        Stage(name, target, share / targets, evolves)
        for target in range(targets)
        for name, share, evolves in parts
    )


def _sample_pixels(
    crops: Iterable[Crop], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Colours and labels of random pixels, as many of the foreground as of the background."""
    colours, labels = [], []
    for crop in crops:
        for chosen in (np.flatnonzero(crop.labels > 0), np.flatnonzero(crop.labels == 0)):
            chosen = rng.choice(chosen, min(chosen.size, _COLOURS_PER_CROP))
            colours.append(crop.image.reshape(-1, crop.image.shape[2])[chosen])
            labels.append(crop.labels.ravel()[chosen])
    return np.concatenate(colours).astype(float), np.concatenate(labels)


def _class_order(
    dataset: Dataset, colours: np.ndarray, labels: np.ndarray, start: Pipeline | None
) -> tuple[int, ...]:
    """Positions of the classes, those that stand out most in colour first."""
    if dataset.task != "multiclass":
        return ()
    values = [each.value for each in dataset.classes]
    if start:
        return tuple(values.index(value) + 1 for value in start.values[1:])

    def overlap(position: int) -> float:
        inside, outside = colours[labels == position], colours[labels != position]
        if not (len(inside) and len(outside)):
            return 0.0
        gap = (inside.mean(axis=0) - outside.mean(axis=0)) ** 2
        return -float((gap / (inside.var(axis=0) + outside.var(axis=0) + 1)).max())

    return tuple(sorted(range(1, len(values) + 1), key=overlap))
