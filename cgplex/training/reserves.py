"""The seconds that a `time` budget keeps back for what follows the search."""

import time
from collections.abc import Iterator, Sequence

from cgplex.dataset.dataset import Dataset, Sample
from cgplex.labels import Task
from cgplex.workers import count_jobs

# Seconds per megapixel on one core: to rank a whole front, and to score the pick.
_RATES = {"semantic": (0.25, 0.04), "multiclass": (0.4, 0.06), "instance": (0.6, 0.08)}


def deadlines(
    seconds: float, end: float, closing: float, spent: Sequence[float]
) -> Iterator[float]:
    """When each fit must end, given the seconds that each has had before a resume.

    The budget of `seconds` runs out at the monotonic time `end`, and `closing` are kept back.
    """
    now = time.monotonic()
    each = max(end - now - closing, (end - now) / 2, seconds / 4) / len(spent)
    for own in spent:
        now += max(each - own, 0)
        yield now


def ranking_seconds(task: Task, samples: Sequence[Sample], jobs: int | None) -> float:
    return _megapixels(samples) * _RATES[task][0] / count_jobs(jobs)


def closing_seconds(dataset: Dataset, jobs: int | None, report: bool) -> float:
    """For the scores on every split, and perhaps the report."""
    megapixels = _megapixels(dataset.samples)
    scores = megapixels * _RATES[dataset.task][1] / count_jobs(jobs)
    return scores + (0.7 + 0.05 * min(megapixels, 32) if report else 0)


def _megapixels(samples: Sequence[Sample]) -> float:
    return sum(sample.height * sample.width for sample in samples) / 1e6
