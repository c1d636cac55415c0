"""`cgplex demo`."""

import shlex

import click


@click.command("demo")
@click.argument("folder", metavar="DIR", type=click.Path())
def command(folder: str) -> None:
    """Copy the bundled example folders to DIR."""
    from cgplex.demos import demo

    examples = demo(folder)
    click.echo("The examples are ready. Try:")
    for example in examples:
        click.echo(f"  cgplex train {shlex.quote(str(example))}")
