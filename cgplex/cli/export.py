"""`cgplex export`."""

from pathlib import Path

import click

from cgplex.cli.flags import nodes_flag, open_model, plugin_flag
from cgplex.files import write_text


@click.command("export")
@click.argument("model", type=click.Path())
@click.option("-o", "--output", metavar="FILE.py", help="The script.  [default: print it]")
@nodes_flag
@plugin_flag
def command(model: str, output: str | None, nodes: int | None) -> None:
    """Write a model as a Python script that does not need cgplex."""
    if output is not None and Path(output).suffix != ".py":
        raise click.UsageError(f"-o {output}: the script is a .py file. Name one.")
    script = open_model(model, nodes).to_python()
    if output is None:
        click.echo(script.encode(), nl=False)  # Python reads UTF-8, whatever the console's code.
    else:
        write_text(output, script)
