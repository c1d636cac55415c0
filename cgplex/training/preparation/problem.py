"""From a dataset and settings to a problem: fit the preprocessing, and make the cases."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cgplex.cgp.cases import EmptyFrames
from cgplex.cgp.function_set import load_function_set
from cgplex.cgp.functions import choose_endpoint, functions_for
from cgplex.cgp.problem import Fitness, Problem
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
from cgplex.training.preparation.sampling import Crop, choose_samples, cut_crops
from cgplex.training.preparation.scaling import fit_scaling
from cgplex.training.preparation.targets import make_case, object_radii
from cgplex.training.preparation.variation import SCREEN_CASES, varied_crops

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

    functions = functions_for(function_set, any(crop.is_tile for crop in crops), start)

    def varied() -> Iterable[Crop]:  # Made anew for each use, since at full size they are large.
        if paper:
            return [crops[index] for index in np.random.default_rng(0).permutation(len(crops))]
        return varied_crops(crops, shrink, settings.seed, dataset.task)

    colours, labels = _sample_pixels(varied(), rng)
    order = _class_order(dataset, colours, labels, start)
    inputs = plain_inputs(scaling.channels)
    if not paper:
        inputs += colour_inputs(colours, [labels == label for label in order] or [labels > 0])
    if shrink > 1:
        inputs.append(Input("detail", "detail", {}))
    if start:
        inputs = list({plane.name: plane for plane in (*inputs, *start.inputs)}.values())

    values = (dataset.background, *(dataset.classes[p - 1].value for p in order)) if order else ()
    reading = replace(dataset.options, images=None, masks=None)
    template = Pipeline(
        dataset.task, scaling, shrink, tuple(inputs), (), (), values, dataset.classes, reading
    )
    with_cores = len(endpoint.operator.inputs) > 1
    cases = tuple(make_case(crop, template, order, with_cores) for crop in varied())
    frames = EmptyFrames() if paper else make_empty_frames(crops, shrink, rng)
    images, split = crops[-1].source + 1, -(-len(cases) // 3) if paper else SCREEN_CASES
    bare = (
        Crop(image, np.zeros(image.shape[:2], np.int32), False, number)
        for number, image in enumerate(frames.images, images)
    )
    rest = cases[split:] + tuple(make_case(crop, template, order, with_cores) for crop in bare)
    radii = object_radii(cases if paper else cases[split:], shrink)
    problem = Problem(
        settings, template, cases[:split], rest, images, frames, radii, functions, endpoint,
        fitness, start,
    )  # fmt: skip
    return problem, crops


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
