"""The `cgplex` command. Each subcommand is the `command` of the module with its name."""

import os
from importlib import import_module
from typing import Any

import click

from cgplex import __version__
from cgplex.errors import CgplexError

COMMANDS = ("demo", "inspect", "train", "predict", "evaluate", "show", "export", "suggest", "ge")


class _Commands(click.Group):
    """Imports a subcommand only when it is needed, and turns mistakes into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"cgplex.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CgplexError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cgplex")
def main() -> None:
    """Evolve a short, readable OpenCV pipeline from a few annotated images."""
    # Nothing here gains from threaded linear algebra, and --jobs 1 means one thread in all.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
