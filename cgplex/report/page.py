"""The HTML report of a training run: one file that needs no network."""

from dataclasses import asdict, dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cgplex.dataset.dataset import Sample
from cgplex.errors import CgplexError
from cgplex.evaluation import Evaluation
from cgplex.export import to_python
from cgplex.files import PathLike, write_text
from cgplex.messages import counted, printable
from cgplex.metrics import headline, spell_score
from cgplex.options import as_flags
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.listing import listing
from cgplex.pipeline.losses import Losses, losses_of
from cgplex.pipeline.wording import Wording
from cgplex.report import charts, pictures
from cgplex.report.bypass import measure_bypass, measure_losses
from cgplex.report.excerpt import MOST_WHOLE_PIXELS, excerpt
from cgplex.report.gallery import gallery, worst_first
from cgplex.report.graph import to_svg
from cgplex.report.run import TrainingRun
from cgplex.workers import one_opencv_thread

_MOST_LISTED = 1000
_MOST_THUMBNAILS = 100
_WINDOW_PX = 1200
_MOST_SCRIPT_BYTES = 100_000
_MOST_PANEL_BYTES = 1_400_000

_WORDS = {
    "train": "training",
    "val": "validation",
    "folds": "cross-validated",
    "iou": "IoU",
    "dice": "Dice",
    "ap50": "AP50",
    "mean_ap": "mean AP",
    "f1": "F1",
    "pq": "panoptic quality",
    "count_error": "count error",
    "objects_found": "objects found",
    "objects_missed": "objects missed",
    "objects_false": "false objects",
    "empty_images": "empty images",
    "empty_images_flagged": "empty images flagged",
}


@dataclass(frozen=True)
class Panel:
    """What the page shows of a row of the front. Without a script: its steps and any `problem`."""

    score: float
    pipeline: Pipeline
    svg: str = ""
    script: str = ""
    problem: str = ""


def write_report(run: TrainingRun, path: PathLike) -> None:
    """Write the page. Its time and size are bounded, however many and large the images are."""
    with one_opencv_thread():
        write_text(path, _environment().get_template("report.html").render(_content(run)))


def _content(run: TrainingRun) -> dict[str, Any]:
    pipeline, training = run.pipeline, run.dataset.split("train")
    example, window = _example(run), None
    if example.height * example.width > MOST_WHOLE_PIXELS:  # Read no second one of these.
        example, window = excerpt(example, _WINDOW_PX), _WINDOW_PX
        training = (example,)
    pictured = example if pipeline.nodes <= _MOST_THUMBNAILS else None
    losses = losses_of(pipeline, run.training.get("losses"))
    losses = losses or losses_of(pipeline, measure_losses(pipeline, training))
    panels = _panels(run, pictured, losses)
    ranked_by = " ".join(map(_word, str(run.training.get("ranked_by", "score")).split()))
    front = charts.Curve("", [(each.pipeline.nodes, each.score) for each in panels])
    scores, metric = _scores(run), headline(pipeline.task)
    held_out = [split for split in scores if split in ("test", "folds")]
    return {
        "run": run,
        "pipeline": pipeline,
        "metric": metric,
        "scores": scores,
        "held_out": [s for s in held_out if scores[s].means[metric] is not None],
        "example": pictured,
        "window": window,
        "panels": panels,
        "front": charts.chart([front], "active nodes", ranked_by, 0.001),
        "history": charts.history_charts(run),
        "bypass": measure_bypass(pipeline, training) if pipeline.nodes else None,
        "wording": Wording(pipeline),
        "gallery": gallery(run),
        "outcomes": pictures.outcomes(pipeline.task),
        "most_listed": _MOST_LISTED,
        "settings": {**run.settings, **asdict(pipeline.reading)},
        "most_runs": charts.MOST_RUNS,
        "size": (charts.WIDTH, charts.HEIGHT),
    }


def _scores(run: TrainingRun) -> dict[str, Evaluation]:
    """By split, the most trustworthy first."""
    known = {**run.scores, "folds": run.cross_validation}
    return {s: found for s in ("test", "folds", "val", "train") if (found := known.get(s))}


def _example(run: TrainingRun) -> Sample:
    """The training image of median score, among those that show something."""
    ranked = [sample for _, sample in worst_first(run, "train")]
    ranked = [sample for sample in ranked if sample.foreground_pixels] or ranked
    return ranked[len(ranked) // 2]


def _panels(run: TrainingRun, example: Sample | None, losses: Losses | None) -> list[Panel]:
    """Rows are drawn from the smallest up while there is room, and the chosen one always."""
    panels, room = [], _MOST_PANEL_BYTES
    for score, pipeline in run.front or [(0.0, run.pipeline)]:
        if pipeline == run.pipeline:
            panels.append(_panel(score, pipeline, example, losses))
        elif room > 0:
            panels.append(_panel(score, pipeline, None, None))
            room -= len(panels[-1].svg) + len(panels[-1].script)
        else:
            panels.append(Panel(score, pipeline))
    return panels


def _panel(
    score: float, pipeline: Pipeline, example: Sample | None, losses: Losses | None
) -> Panel:
    svg = to_svg(pipeline.lenient(), example.load()[0] if example else None, losses)
    try:
        script = to_python(pipeline)
    except CgplexError as error:
        return Panel(score, pipeline, svg, problem=str(error))
    return Panel(score, pipeline, svg, script if len(script) <= _MOST_SCRIPT_BYTES else "")


def _word(key: str) -> str:
    return f"IoU of class {key[4:]}" if key.startswith("iou:") else _WORDS.get(key, key)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cgplex.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "word": lambda key: printable(_word(key)),
        "text": lambda value: printable(str(value)),
        "message": lambda text: printable(as_flags(text)),
        "score": spell_score,
        "counted": counted,
        "listing": listing,
        "rgb": lambda colour: "#{:02x}{:02x}{:02x}".format(*colour),
    }
    return environment
