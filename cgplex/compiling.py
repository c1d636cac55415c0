"""Compiling inner loops with numba, once for all later runs wherever there is room to keep them."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Let Ctrl-C wait for the block's end. numba crashes on one while it returns a named tuple."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL if before is None else before)
        if caught:
            signal.raise_signal(signal.SIGINT)
