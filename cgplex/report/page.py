"""The HTML report of a training run."""

from html import escape

from cgplex.files import PathLike, write_text
from cgplex.report.run import Run


def write_report(run: Run, path: PathLike) -> None:
    """Write the scores, the steps and the command as one offline page."""
    scores = "\n".join(map(repr, run.scores.values()))
    blocks = "".join(f"<pre>{escape(text)}</pre>" for text in (scores, str(run.model), run.command))
    write_text(path, f'<!doctype html><meta charset="utf-8"><title>cgplex</title>{blocks}\n')
