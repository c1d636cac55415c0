"""Messages on standard error that more than one command gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


def say(message: str) -> None:
    """Tell the user something that is not the command's result."""
    click.echo(message, err=True)


@contextmanager
def announce_compilation() -> Iterator[None]:
    """Say so, once, if numba has to compile instead of loading from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                say("Compiling the inner loops. This happens once after installing.")
            self.said = True

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
