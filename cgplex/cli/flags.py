"""Command-line flags, made from the settings' own declarations."""

from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cgplex.options import as_flags, flag

if TYPE_CHECKING:
    from cgplex.model import Model

F = TypeVar("F", bound=Callable[..., Any])

json_flag = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
jobs_flag = click.option(
    "--jobs", type=click.IntRange(1), help="How many cores to use.  [default: all]"
)
scheduler_flag = click.option(
    "--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster."
)
nodes_flag = click.option(
    "--nodes", type=click.IntRange(0), help="Use the best pipeline of at most this many nodes."
)


def _load_plugins(_context: click.Context, _parameter: Any, paths: tuple[str, ...]) -> None:
    for path in paths:
        from cgplex.pipeline.plugins import load_plugin

        load_plugin(path)


plugin_flag = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE.py",
    expose_value=False,
    callback=_load_plugins,
    help="Run this file, which defines your own operators or endpoints.",
)


def open_model(path: str, nodes: int | None) -> "Model":
    """The model that the MODEL argument and --nodes name."""
    from cgplex.model import load

    model = load(path)
    return model if nodes is None else model.front.best(nodes)


def flags_of(settings: Any, *only: str) -> Callable[[F], F]:
    """Add a flag for each option of a dataclass. Pass what arrives through `given`."""

    def decorate(command: F) -> F:
        for declared in reversed(fields(settings)):
            facts = declared.metadata
            if not facts or (only and declared.name not in only):
                continue
            has_default = declared.default is not False and declared.default not in (None, ())
            negation = "/" + flag(f"no_{declared.name}") if facts["kind"] is bool else ""
            command = click.option(
                flag(declared.name) + negation,
                type=click.Choice(facts["choices"], False) if facts["choices"] else facts["kind"],
                is_flag=facts["kind"] is bool,
                multiple=facts["many"],
                default=None,
                metavar=facts["metavar"],
                help=as_flags(facts["help"])
                + (f"  [default: {declared.default}]" if has_default else ""),
            )(command)
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user typed, so that the API's defaults serve for the rest."""
    return {name: value for name, value in flags.items() if value not in (None, ())}
