"""Command-line flags, made from the settings' own declarations."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import click

from cgplex.options import flag

F = TypeVar("F", bound=Callable[..., Any])

json_flag = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


def flags_of(settings: Any, *only: str) -> Callable[[F], F]:
    """Add a flag for each option of a dataclass. Pass what arrives through `given`."""

    def decorate(command: F) -> F:
        for declared in reversed(fields(settings)):
            facts = declared.metadata
            if not facts or (only and declared.name not in only):
                continue
            has_default = declared.default is not False and declared.default not in (None, ())
            command = click.option(
                flag(declared.name),
                type=click.Choice(facts["choices"], False) if facts["choices"] else facts["kind"],
                is_flag=facts["kind"] is bool,
                multiple=facts["many"],
                default=None,
                metavar=facts["metavar"],
                help=facts["help"] + (f"  [default: {declared.default}]" if has_default else ""),
            )(command)
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user typed, so that the API's defaults serve for the rest."""
    return {name: value for name, value in flags.items() if value not in (None, ())}
