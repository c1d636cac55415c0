"""Messages on standard error that more than one command gives."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import click

from cgplex.options import as_flags

_ONCE = "This happens once after installing."
_EACH_TIME = "To do so only once, set NUMBA_CACHE_DIR to a folder that you can write in."
INTERRUPTED = 130
"""The exit status of a command that Ctrl-C ended."""


def say(message: str) -> None:
    """Tell the user something that is not the command's result. Work goes on if nobody can hear."""
    try:
        click.echo(as_flags(message), err=True)
    except OSError:
        abandon(sys.stderr)


def abandon(stream: TextIO) -> None:
    """Send the rest of a stream nowhere, or Python would fail on it once more as it exits."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)


@contextmanager
def announce_compilation() -> Iterator[None]:
    """Say so, once, if numba has to compile instead of loading from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, began: Any) -> None:
            if not self.said:
                is_kept = began.data["dispatcher"].stats.cache_path
                say(f"Compiling the inner loops. {_ONCE if is_kept else _EACH_TIME}")
            self.said = True

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
