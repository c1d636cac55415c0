"""`cgplex show`."""

from pathlib import Path

import click

from cgplex.cli.console import say
from cgplex.cli.flags import nodes_flag, open_model, plugin_flag


@click.command("show")
@click.argument("model", type=click.Path())
@click.option(
    "-o", "--output", metavar="FILE", help="A .svg, .png, .pdf or .dot.  [default: print the steps]"
)
@click.option("--image", metavar="FILE", help="Show this image as it is at every node.")
@click.option("--genome", is_flag=True, help="Show the run's whole genome, inactive nodes too.")
@nodes_flag
@plugin_flag
def command(
    model: str, output: str | None, image: str | None, genome: bool, nodes: int | None
) -> None:
    """Print a model's steps, or draw its graph."""
    if genome and (image or nodes is not None):
        raise click.UsageError(
            "--genome shows the chosen pipeline's genes alone. Leave out --image and --nodes."
        )
    if image and not output:
        raise click.UsageError("--image needs a file to draw in. Add -o graph.svg.")
    if genome:
        _show_genomes(model, output)
    elif output:
        open_model(model, nodes).draw(output, image)
        if image and Path(output).suffix.lower() == ".dot":
            say("A .dot file cannot hold pictures. For thumbnails, draw a .svg, .png or .pdf.")
    else:
        click.echo(str(open_model(model, nodes)))


def _show_genomes(run: str, output: str | None) -> None:
    from cgplex.report.genome import draw_genomes, genomes_as_text, read_genomes

    genomes = read_genomes(run)
    if output:
        draw_genomes(genomes, output)
    else:
        click.echo(genomes_as_text(genomes))
