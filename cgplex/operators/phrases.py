"""An operator's phrase: a template that says in plain words what is bright in its result.

`{name}` stands for an input or a parameter, and `{name:unit}` for a size: see `_Sizes`.
`[this|that]` words the bright end of the result and the dark end, and `[this]` holds for both.
"""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any

from cgplex.messages import counted

_ENDS = re.compile(r"\[([^][|]*)(?:\|([^][|]*))?\]")


class _Sizes(Formatter):
    """`px` is a length and `3px` thrice that, `span` the width of a radius, and `area` a count."""

    def __init__(self, grid: int) -> None:
        self._grid = grid

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "area":
            pixels = value * self._grid**2
        elif format_spec == "span":
            pixels = (2 * value + 1) * self._grid
        elif format_spec.endswith("px"):
            pixels = value * float(format_spec.removesuffix("px") or 1) * self._grid
        else:
            return format(value, format_spec)
        return counted(round(pixels), "pixel")


def fill(template: str, values: Mapping[str, Any], grid: int = 1, dark: bool = False) -> str:
    """The words, for a step whose own pixels are `grid` of the full image's wide."""
    chosen = _ENDS.sub(lambda ends: ends[2] if dark and ends[2] is not None else ends[1], template)
    return _Sizes(grid).vformat(chosen, (), values)


def has_dark_end(template: str) -> bool:
    return bool(_ENDS.search(template))


def fields(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name}
