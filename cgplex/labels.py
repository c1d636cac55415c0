"""What the labels of an annotated image mean."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["semantic", "instance", "multiclass"]

IGNORE = -1
"""The label of a pixel that no score counts."""


@dataclass(frozen=True)
class Class:
    """One foreground class: the value that stands for it in the user's masks, and its name."""

    value: int
    name: str
