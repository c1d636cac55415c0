"""Cross-validation: every training image is scored by a model that never saw it."""

from dataclasses import replace

import numpy as np

from cgplex.dataset.dataset import Dataset, Sample
from cgplex.errors import CgplexError
from cgplex.evaluation import Evaluation
from cgplex.pipeline.graph import Pipeline
from cgplex.prediction.evaluate import evaluate


def split_folds(dataset: Dataset, folds: int, seed: int) -> list[tuple[Dataset, list[Sample]]]:
    """For each fold, the data to train on and the samples held out.

    The planes of a stack stay together, since they show nearly the same thing.
    """
    samples = dataset.split("train")
    files: dict[str, list[Sample]] = {}
    for sample in samples:
        files.setdefault(sample.image, []).append(sample)
    groups = list(files.values())
    filled = [any(sample.foreground_pixels for sample in group) for group in groups]
    if folds > len(groups) or sum(filled) < 2:
        raise CgplexError(
            f"`folds={folds}` needs as many training images, two of them with objects. There are "
            f"{len(groups)}, {sum(filled)} with objects."
        )
    shuffled = np.random.default_rng(seed).permutation(len(groups)).tolist()
    order = sorted(shuffled, key=lambda index: not filled[index])
    splits = []
    for fold in range(folds):
        held = [sample for index in order[fold::folds] for sample in groups[index]]
        names = {sample.name for sample in held}
        rest = (*(s for s in samples if s.name not in names), *dataset.split("val"))
        splits.append((replace(dataset, samples=rest), held))
    return splits


def score_fold(fold: Pipeline, main: Pipeline, held: list[Sample], jobs: int | None) -> Evaluation:
    """A bit depth that only the held-out images have is scaled as in the main fit."""
    if own := fold.scaling.ranges:
        fold = replace(fold, scaling=replace(fold.scaling, ranges={**main.scaling.ranges, **own}))
    return evaluate([fold], held, "folds", jobs, lenient=True)[0]


def pooled(folds: list[Evaluation]) -> Evaluation:
    rows = (row for fold in folds for row in zip(fold.names, fold.scores, strict=True))
    names, scores = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
    notes = tuple(note for fold in folds for note in fold.notes)
    return replace(folds[0], names=names, scores=scores, notes=notes)
