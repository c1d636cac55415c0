"""What a report is told about a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cgplex.dataset.dataset import Dataset
from cgplex.evaluation import Evaluation
from cgplex.pipeline.graph import Pipeline


class HistoryRow(NamedTuple):
    """A run's state at one generation. Scores are the search's own, on varied training images.

    They are IoU, as a mean over any classes, or a smoothed AP50 for instances, or the user's
    fitness. `stage` is "layer 1", "layer 2" and so on, then "refine". `class_index` is always 0.
    """

    run: int
    class_index: int
    stage: str
    generation: int
    best_score: float
    parent_score: float
    active_nodes: int


@dataclass(frozen=True)
class TrainingRun:
    """`scores` and `plain`, those of a plain threshold, are by split."""

    pipeline: Pipeline
    """The chosen one."""
    front: Sequence[tuple[float, Pipeline]]
    """The best pipeline at each size, after its score."""
    settings: Mapping[str, Any]
    training: Mapping[str, Any]
    """As in the model's file."""
    dataset: Dataset
    scores: Mapping[str, Evaluation]
    plain: Mapping[str, Evaluation]
    cross_validation: Evaluation | None
    history: Sequence[HistoryRow]
    command: str
    jobs: int | None
