"""The seconds that a `time` budget keeps back for what follows the search."""

from collections.abc import Sequence

from cgplex.dataset.dataset import Dataset, Sample
from cgplex.labels import Task
from cgplex.workers import count_jobs

# Seconds per megapixel on one core: to rank a whole front, and to score the pick.
_RATES = {"semantic": (0.1, 0.025), "multiclass": (0.25, 0.04), "instance": (0.4, 0.06)}


def ranking_seconds(task: Task, samples: Sequence[Sample], jobs: int | None) -> float:
    return _megapixels(samples) * _RATES[task][0] / count_jobs(jobs)


def closing_seconds(dataset: Dataset, jobs: int | None, report: bool) -> float:
    """For the scores on every split, and perhaps the report."""
    megapixels = _megapixels(dataset.samples)
    scores = megapixels * _RATES[dataset.task][1] / count_jobs(jobs)
    return scores + (0.7 + 0.05 * min(megapixels, 32) if report else 0)


def _megapixels(samples: Sequence[Sample]) -> float:
    return sum(sample.height * sample.width for sample in samples) / 1e6
