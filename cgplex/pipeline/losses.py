"""The score that is lost without each term of a sum, as a model's file keeps it."""

import hashlib
import json
from typing import Any, Literal

from pydantic import ValidationError

from cgplex.messages import counted
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.schema import Strict
from cgplex.pipeline.storage import graph_entry


class Losses(Strict):
    """Each sum's, in the order of its terms. None where the pipeline fails without the term."""

    pipeline: str
    """The `digest` of the pipeline that was measured."""
    metric: Literal["iou", "ap50"]
    score: float
    images: int
    window: int | None
    terms: dict[str, list[float | None]]

    @property
    def metric_name(self) -> str:
        return "IoU" if self.metric == "iou" else "AP50"

    def describe(self) -> str:
        where = "a window of " * bool(self.window) + counted(self.images, "training image")
        return f"measured on {where}, where the whole pipeline scores {self.score:.3f}"


def digest(pipeline: Pipeline) -> str:
    """The same after saving and loading, which drops unused inputs and may turn 1 into 1.0."""
    graph = graph_entry(pipeline)
    used = {name for step in (*pipeline.steps, *pipeline.endpoints) for name in step.inputs}
    graph["inputs"] = [entry for entry in graph["inputs"] if entry["name"] in used]
    content = json.loads(json.dumps([graph, pipeline.shrink, pipeline.values]), parse_int=float)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def losses_of(pipeline: Pipeline, stored: Any) -> Losses | None:
    """The stored losses, unless they are another pipeline's: a row of the front's, or an edit's."""
    if not stored:
        return None
    try:
        losses = Losses.model_validate(stored)
    except ValidationError:  # The record of a run is no reason to refuse its model.
        return None
    sizes = {step.name: len(step.inputs) for step in pipeline.steps if step.is_sum}
    is_whole = sizes == {name: len(each) for name, each in losses.terms.items()}
    return losses if sizes and is_whole and losses.pipeline == digest(pipeline) else None


def spell_loss(loss: float | None) -> str:
    return "fails" if loss is None else f"{round(loss, 3) + 0.0:.3f}"
