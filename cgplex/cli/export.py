"""`cgplex export`."""

from pathlib import Path

import click

from cgplex.cli.flags import nodes_flag, open_model, plugin_flag
from cgplex.files import write_text


@click.command("export")
@click.argument("model", type=click.Path())
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Its suffix picks the language, as .py does Python.  [default: print Python]",
)
@nodes_flag
@plugin_flag
def command(model: str, output: str | None, nodes: int | None) -> None:
    """Write a model as source code that does not need cgplex."""
    from cgplex.export import exporters

    known, suffix = exporters(), ".py" if output is None else Path(output).suffix
    if suffix not in known:
        raise click.UsageError(f"-o {output}: name a file that ends in {' or '.join(known)}.")
    text = known[suffix](open_model(model, nodes).pipeline)
    if output is None:
        click.echo(text.encode(), nl=False)  # Python reads UTF-8, whatever the console's code.
    else:
        write_text(output, text)
