"""Compiling inner loops with numba, once for all later runs wherever there is room to keep them."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator for a function that numba compiles on its first call."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Neither the install nor the home folder can be written.
            return njit(nogil=True, **options)(function)

    return decorate
