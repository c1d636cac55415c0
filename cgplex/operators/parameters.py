"""The values that a parameter may take, and how a gene picks one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cgplex.errors import CgplexError

GENE_VALUES = 256


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`: whole ones if both ends are, else to three digits.

    The search tries up to `steps` of them, spaced by a constant ratio when `log` is set.
    """

    low: float
    high: float
    steps: int = 32
    log: bool = False

    def __post_init__(self) -> None:
        if self.low > self.high or (self.log and self.low <= 0):
            raise CgplexError(f"{self}: low must not exceed high, and be positive with log=True.")
        if not 1 <= self.steps <= GENE_VALUES:
            raise CgplexError(f"{self}: steps must be from 1 to {GENE_VALUES}.")

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    @cached_property
    def values(self) -> tuple[Any, ...]:
        spaced = (np.geomspace if self.log else np.linspace)(self.low, self.high, self.steps)
        rounded = (round(x) if self.whole else float(f"{x:.3g}") for x in spaced.tolist())
        return tuple(dict.fromkeys(min(max(x, self.low), self.high) for x in rounded))

    def allows(self, value: Any) -> bool:
        kinds = (int,) if self.whole else (int, float)
        return type(value) in kinds and self.low <= value <= self.high

    def describe(self) -> str:
        return f"{'whole numbers ' if self.whole else ''}{self.low} to {self.high}"


@dataclass(frozen=True)
class Level(Range):
    """A grey level above which lie the objects. The search starts it at the best threshold."""

    low: float = 0
    high: float = 254
    steps: int = 255


@dataclass(frozen=True, init=False)
class Choice:
    """One of a few numbers, words or truth values."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        plain = all(type(value) in (bool, int, float, str) for value in values)
        if not (plain and 1 <= len(values) <= GENE_VALUES):
            raise CgplexError(f"Choice takes 1 to {GENE_VALUES} numbers or words, not {values}.")
        object.__setattr__(self, "values", values)

    def allows(self, value: Any) -> bool:
        return value in self.values

    def describe(self) -> str:
        return " or ".join(map(str, self.values))


Parameter = Range | Choice
