"""What a report is told about a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cgplex.dataset.model import Dataset
from cgplex.evaluation import Evaluation
from cgplex.model import Model


class HistoryRow(NamedTuple):
    """A run's state at one generation. Scores are the search's own, on varied training images.

    They are IoU, except in the stage "endpoint" of an instance task: there, a smoothed AP50.
    `layer` counts the classes of a multiclass task in the order of `Pipeline.values[1:]`.
    """

    run: int
    layer: int
    stage: str
    generation: int
    best_score: float
    parent_score: float
    active_nodes: int


@dataclass(frozen=True)
class Run:
    """`scores` and `plain`, those of a plain threshold, are by split."""

    model: Model
    dataset: Dataset
    scores: Mapping[str, Evaluation]
    plain: Mapping[str, Evaluation]
    cross_validation: Evaluation | None
    history: Sequence[HistoryRow]
    command: str
    jobs: int | None
