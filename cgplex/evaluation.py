"""A pipeline's scores on a set of images."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cgplex.metrics import Scores, combine, spell_score


@dataclass(frozen=True)
class Evaluation:
    """Scores for each image, and those of the set as attributes: `iou`, `ap50` and so on."""

    split: str
    nodes: int
    names: tuple[str, ...]
    scores: tuple[Scores, ...]
    notes: tuple[str, ...] = ()

    @cached_property
    def means(self) -> Scores:
        return _shown(combine(self.scores))

    @property
    def class_iou(self) -> Scores:
        """For a multiclass model, each class's IoU by name."""
        return _nested(self.means).get("class_iou", {})

    @property
    def images(self) -> list[dict[str, Any]]:
        return [{"name": n} | _nested(s) for n, s in zip(self.names, self.scores, strict=True)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "scores" or name not in self.scores[0]:
            raise AttributeError(f"This evaluation has no score '{name}'.")
        return self.means[name]

    def summary(self) -> dict[str, Any]:
        return _nested(self.means)

    def to_dict(self) -> dict[str, Any]:
        return self.summary() | {"nodes": self.nodes, "split": self.split, "images": self.images}

    def __repr__(self) -> str:
        means = ", ".join(f"{key}={spell_score(value)}" for key, value in self.means.items())
        return f"Evaluation({len(self.names)} {self.split} images: {means})"


def _shown(scores: Scores) -> Scores:
    return {key: value for key, value in scores.items() if not key.startswith("dice:")}


def _nested(scores: Scores) -> dict[str, Any]:
    plain: dict[str, Any] = {key: value for key, value in scores.items() if ":" not in key}
    classes = {key[4:]: value for key, value in scores.items() if key.startswith("iou:")}
    return plain | ({"class_iou": classes} if classes else {})
