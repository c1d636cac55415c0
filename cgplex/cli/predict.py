"""`cgplex predict`."""

import click

from cgplex.cli.console import say
from cgplex.cli.flags import nodes_flag, open_model, plugin_flag


@click.command("predict")
@click.argument("model", type=click.Path())
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=click.Path())
@click.option("-o", "--output", required=True, metavar="OUT", help="The folder for the results.")
@nodes_flag
@plugin_flag
def command(model: str, inputs: tuple[str, ...], output: str, nodes: int | None) -> None:
    """Segment image files, or folders of them."""
    from cgplex.results.batch import predict_files

    say(f"Wrote {len(predict_files(open_model(model, nodes), inputs, output))} masks.")
