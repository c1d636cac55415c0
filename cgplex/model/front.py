"""A model's table of score against size, in which every row is a model too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, overload

from cgplex.errors import CgplexError
from cgplex.metrics import headline

if TYPE_CHECKING:
    from cgplex.model.trained import Model


class Front(Sequence["Model"]):
    """A model's pipelines by rising size and score."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._models = [replace(model, pipeline=row.pipeline) for row in model.rows]

    def __len__(self) -> int:
        return len(self._models)

    @overload
    def __getitem__(self, index: int) -> Model: ...
    @overload
    def __getitem__(self, index: slice) -> list[Model]: ...
    def __getitem__(self, index: int | slice) -> Model | list[Model]:
        return self._models[index]

    def best(self, nodes: int) -> Model:
        """The best pipeline of at most this many nodes."""
        models = self._models or [self._model]
        fitting = [model for model in models if model.nodes <= nodes]
        if not fitting:
            raise CgplexError(f"--nodes {nodes}: the smallest pipeline has {models[0].nodes}.")
        return max(fitting, key=lambda model: model.score or 0)

    def _table(self) -> list[tuple[str, str, str]]:
        training = self._model.training
        ranked_by = str(training.get("ranked_by", headline(self._model.task)))
        rows = [
            (str(m.nodes), f"{m.score:.3f}", "chosen" * (m.pipeline == self._model.pipeline))
            for m in self._models
        ]
        return [("nodes", ranked_by.replace("iou", "IoU").replace("ap50", "AP50"), ""), *rows]

    def __repr__(self) -> str:
        table = self._table()
        width = len(table[0][1])
        return "\n".join(f"{n:>5}  {score:>{width}}  {mark}".rstrip() for n, score, mark in table)

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self._table())
            for tag in ["td" if number else "th"]
        ]
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
