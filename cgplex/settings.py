"""The settings of a training run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from cgplex.errors import CgplexError
from cgplex.options import check, option

PAPER_GENERATIONS = 20_000
_SECONDS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
}


@dataclass(frozen=True)
class Settings:
    """What is searched for, how, and for how long. With the data, these fix the model."""

    time: float | None = option(
        None,
        "A wall-clock budget for the whole command, such as 90s or 5m. Without a budget, a fixed "
        "amount of work is done, about a minute of one core.",
        metavar="TIME",
    )
    generations: int | None = option(None, "A budget of generations per run.", kind=int, low=0)
    seed: int = option(0, "The seed of all random choices.", kind=int, low=0)
    runs: int | None = option(
        None, "Searches side by side, whose fronts merge into one: 1, or 3 for an ensemble.",
        kind=int, low=1, high=255,
    )  # fmt: skip
    selection: str = option(
        "lexicase",
        "lexicase: guarded epsilon-lexicase over score and size; best: plain CGP, with no size "
        "control; unguarded: epsilon-lexicase as the paper words it.",
        choices=("lexicase", "best", "unguarded"),
    )
    cases: str = option(
        "mean",
        "What lexicase weighs beside size: the mean score, or each image's score as well.",
        choices=("mean", "images"),
    )
    tolerance: float = option(
        0.001, "How much score a smaller pipeline may give up.", kind=float, low=0, high=1
    )
    preset: str = option(
        "default",
        "paper: the genome, mutation, functions and budget of the CGP-LEX paper.",
        choices=("default", "paper"),
    )
    functions: str | tuple[str, ...] | None = option(
        None,
        "The function set: default, fast, paper, a TOML file or an operator's name. Repeat it to "
        "join several.",
        many=True,
        metavar="NAME|FILE",
    )
    endpoint: str | None = option(
        None,
        "The last step: threshold, grow_cores, watershed, components, ellipse, hough or your own. "
        "By default grow_cores for instances and threshold otherwise.",
        metavar="NAME",
    )
    fix: tuple[str, ...] = option(
        (),
        "Hold a parameter of the endpoint, as in level=127 for a fixed threshold.",
        many=True,
        metavar="NAME=VALUE",
    )
    max_nodes: int = option(30, "The most active nodes, for each class.", kind=int, low=4, high=200)
    shrink: int | None = option(
        None,
        "Work at 1/N of the images' size. By default it follows the objects' thickness.",
        kind=int, low=1, high=32,
    )  # fmt: skip
    scaling: str = option(
        "auto",
        "shared: one range of values for all images; each: every image by its own values; auto: "
        "each, if the training images' scales differ.",
        choices=("auto", "shared", "each"),
    )
    ensemble: bool = option(False, "Make the vote of all runs the model.", kind=bool)
    folds: int | None = option(
        None, "Also cross-validate in this many folds, for an honest estimate.", kind=int, low=2
    )

    def __post_init__(self) -> None:
        check(self)
        settled = {
            "time": None if self.time is None else seconds(self.time),
            "runs": self.runs or (3 if self.ensemble else 1),
            "functions": self.preset if self.functions is None else _function_names(self.functions),
            "endpoint": None if self.endpoint is None else _name(self.endpoint, is_endpoint=True),
            "fix": tuple(_assignments(self.fix)),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if self.time is not None and self.generations is not None:
            raise CgplexError("`time` and `generations` are both budgets. Give only one.")
        if self.ensemble and self.runs == 1:
            raise CgplexError("`ensemble=True` is a vote of several runs. Give `runs=3` or more.")


def _function_names(functions: Iterable[Any]) -> str | tuple[str, ...]:
    names = tuple(dict.fromkeys(_name(item, is_endpoint=False) for item in functions))
    if not names:
        raise CgplexError('`functions` is empty. List some operators, as in ["smooth", "erode"].')
    return names if len(names) > 1 else names[0]


def _name(given: Any, is_endpoint: bool) -> str:
    """A model file holds names, so a function must be the one that its name stands for."""
    if isinstance(given, str | os.PathLike):
        return str(os.fspath(given))
    from cgplex.endpoints import ENDPOINTS
    from cgplex.operators import OPERATORS

    for name, declared in (ENDPOINTS if is_endpoint else OPERATORS).items():
        if given is declared or given is declared.function:
            return name
    setting, decorator = ("endpoint", "endpoint") if is_endpoint else ("functions", "operator")
    raise CgplexError(
        f"`{setting}`: {getattr(given, '__name__', given)!r} is neither a name nor a function "
        f"declared with @cgplex.{decorator}."
    )


def _assignments(entries: Iterable[Any]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, Mapping):
            yield from (f"{name}={value}" for name, value in entry.items())
        else:
            yield str(entry)


def seconds(duration: Any) -> float:
    """Seconds from a number, a timedelta, or text such as "90s", "1.5 min" or "1h30m"."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    text = str(duration).lower().replace(" ", "")
    parts = re.findall(r"(\d*\.?\d+)([a-z]*)", text)
    units = [_SECONDS.get(unit or "s") or _SECONDS.get(unit.removesuffix("s")) for _, unit in parts]
    if "".join(map("".join, parts)) == text and all(units) and "ms" not in text:
        total = sum(
            float(number) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True)
        )
        if total > 0:
            return total
    raise CgplexError(f"`time` takes a duration such as 90s, 5m or 1h, not {duration!r}.")
