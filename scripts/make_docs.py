"""Write the two pages that come from declarations in the code: operators and the command line."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from cgplex.cgp.function_set import BUILT_IN, load_function_set
from cgplex.cli import main
from cgplex.discovery import modules_of
from cgplex.endpoints import ENDPOINTS
from cgplex.operators import OPERATORS, Operator
from cgplex.operators.evidence import SUM
from cgplex.operators.phrases import fill
from cgplex.pipeline.planes import SOURCES

FAMILIES = [
    m
    for m in modules_of("cgplex.operators")
    if any(op.function.__module__ == m.__name__ for op in OPERATORS.values())
]
DOCS = Path(__file__).resolve().parents[1] / "docs"
GENERATED = "<!-- Written by scripts/make_docs.py. -->"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table(*header: str) -> list[str]:
    return ["", row(*header), "|---" * len(header) + "|"]


def described(operator: Operator) -> list[str]:
    parameters = [f"`{name}`: {p.describe()}" for name, p in operator.parameters.items()]
    inputs = "..." if not operator.inputs else ", ".join(operator.inputs)
    return [
        f"`{operator.name}({inputs})`",
        operator.summary,
        "<br>".join(parameters),
        example(operator),
    ]


def example(operator: Operator) -> str:
    """Its phrase, with each parameter in the middle of its range."""
    values = {name: p.values[(len(p.values) - 1) // 2] for name, p in operator.parameters.items()}
    names = {name: f"*{name}*" for name in operator.inputs}
    return fill(operator.phrase_of(values), names | values)


def operators_page() -> Iterator[str]:
    sets = {name: load_function_set(name).weights for name in BUILT_IN}
    yield f"""# Operators

{GENERATED}

An operator takes one or two uint8 planes and returns one. A `level` divides a plane into the
regions above it and the rest. Sizes are in pixels of the step's own
[scale](model-format.md#scales). "In words" is how a model describes the step, here with each
parameter in the middle of its range. Operators marked * depend on the whole image, so huge images
give them a whole plane. To choose among them or add your own, see [Extending](extending.md)."""
    for family in FAMILIES:
        yield f"\n## {(family.__doc__ or '').splitlines()[0].rstrip('.')}"
        yield from table("Operator", "Result", "Parameters", "In words", "Function sets")
        for operator in OPERATORS.values():
            if operator.function.__module__ == family.__name__:
                name, *rest = described(operator)
                member = ", ".join(key for key, weights in sets.items() if operator in weights)
                yield row(name + " *" * (operator.reach is None), *rest, member)
    yield f"""
## Sums

`{SUM.name}(...)` passes each of its inputs through a curve, and adds the results to a plane of
evidence. Its curves are solved and not evolved, so no function set lists it. See
[the model format](model-format.md#sums)."""
    yield "\n## Input planes"
    yield from table("Source", "Plane")
    yield from (row(f"`{name}`", source.__doc__ or "") for name, source in SOURCES.items())
    yield "\n## Endpoints\n\nThose with `...` join other endpoints, for classes and ensembles."
    yield from table("Endpoint", "Result", "Parameters", "In words")
    yield from (row(*described(each)) for each in ENDPOINTS.values() if each.built_in)


def command_sections(command: click.Command, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, command.name if parent else "cgplex")
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from command_sections(command.get_command(context, name) or command, context)
        return
    yield f"\n## {context.command_path}\n"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`\n"
    yield inspect.cleandoc(command.help or "").replace("\b", "")
    records = [
        r
        for o in command.params
        if isinstance(o, click.Option) and (r := o.get_help_record(context))
    ]
    yield from table("Option", "Meaning") if records else []
    yield from (row(f"`{flags}`", meaning) for flags, meaning in records)


def command_line_page() -> Iterator[str]:
    yield f"""# The command line

{GENERATED}

A MODEL is a model.json or a run's folder. `--json` puts only JSON on standard output; notes and
progress go to standard error. The exit status is 0 for success, 1 for bad input, 2 for a mistyped
command and 130 for an interrupted run."""
    yield from command_sections(main, None)


PAGES = {"operators.md": operators_page, "command-line.md": command_line_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text("\n".join(page()) + "\n", encoding="utf-8")
