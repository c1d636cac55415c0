"""A pipeline in plain words: a phrase for each step, and a sentence for each term of a sum."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cgplex.messages import printable, some
from cgplex.operators.evidence import UNITS_PER_GREY, Curve
from cgplex.operators.phrases import fields, fill, has_dark_end
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.planes import Input

SLIGHT, MINOR = 1 / 10, 1 / 3
"""Shares of a curve's height: a turn back that goes unsaid, and one that "mostly" covers."""

_INPUT_PHRASES = {"detail": "[finely textured|smooth] areas", "saturation": "[vivid|greyish] areas"}
_INPUT_WORDS = {
    "grey": "the luminance",
    "saturation": "how far from grey",
    "detail": "fine texture",
}
_RELATIONS = {1: "for", -1: "against", 0: "about"}


class Shape(NamedTuple):
    """Which way a curve starts, 1 up or -1 down, and the grey at which it turns back, if any."""

    kind: Literal["flat", "steady", "mostly", "turning", "mixed"]
    sign: int = 0
    turn: int = 0


class Sentence(NamedTuple):
    """What a term's branch finds, and how its curve makes that count."""

    subject: str
    verdict: str

    def __str__(self) -> str:
        return f"{self.subject} {self.verdict}"


class Target(NamedTuple):
    """What a plane that an endpoint reads stands for. `member` counts an ensemble's from 1."""

    name: str
    member: int = 0


class _Route(NamedTuple):
    """How a value reaches a target. `sign` is 0 where more of it may mean more or less."""

    length: int
    position: int
    sign: int


def shape_of(curve: Curve) -> Shape:
    greys, heights = np.array(curve).T
    span = np.ptp(heights)
    if span < UNITS_PER_GREY:
        return Shape("flat")
    for sign in (1, -1):
        if (back := _deepest_fall(sign * heights)) <= MINOR * span:
            return Shape("steady" if back <= SLIGHT * span else "mostly", sign)
    for sign in (1, -1):
        top = int(np.argmax(own := sign * heights))
        sides = own[: top + 1], own[top:][::-1]
        if all(_deepest_fall(side) <= MINOR * span < np.ptp(side) for side in sides):
            return Shape("turning", sign, int(greys[top]))
    return Shape("mixed")


def _deepest_fall(heights: np.ndarray) -> int:
    return int((np.maximum.accumulate(heights) - heights).max())


@dataclass(frozen=True)
class Wording:
    """All of it is one line of printable text, with sizes in pixels of the full image."""

    pipeline: Pipeline

    def phrase(self, step: Step) -> str:
        """What a step finds or does. Without a declared phrase, its docstring's summary."""
        if step.is_sum:
            route = self._routes.get(step.name)
            aim = route and f" {_RELATIONS[route.sign]} {self.targets[route.position][1].name}"
            return printable(f"evidence{aim or ''}")
        words = self._words(step) or step.operator.summary.removesuffix(".")
        return printable(words.removeprefix(f"{step.inputs[0]}, "))

    def source(self, plane: Input) -> str:
        """How an input is made from the image."""
        if plane.source == "channel":
            return f"channel {plane.parameters['index']}"
        if plane.source == "mix":
            weights = [f"{weight:.2g}" for weight in plane.parameters["weights"]]
            return f"the channels, weighted {some(weights, 6)}"
        return _INPUT_WORDS[plane.source]

    def sentences(self, step: Step) -> list[Sentence]:
        """One for each term of a sum."""
        terms = zip(step.inputs, step.parameters["curves"], strict=True)
        return [self._sentence(name, shape_of(curve)) for name, curve in terms]

    def target_of(self, step: Step) -> Target | None:
        route = self._routes.get(step.name)
        return self.targets[route.position][1] if route else None

    @cached_property
    def targets(self) -> list[tuple[str, Target, int]]:
        """Each plane that an endpoint reads, what for, and -1 if it is dark there or else 1."""
        last = self.pipeline.endpoints[-1]
        if not self.pipeline.is_ensemble:
            return list(self._read_by(last, 0, ""))
        members = enumerate((self._steps[name] for name in last.inputs), 1)
        return [each for number, step in members for each in self._read_by(step, number, "")]

    def class_names(self) -> list[str]:
        """In the order in which the classes are joined."""
        names = {each.value: each.name for each in self.pipeline.classes}
        return [f"class {names.get(value, value)}" for value in self.pipeline.values[1:]]

    def _read_by(self, step: Step, member: int, what: str) -> Iterator[tuple[str, Target, int]]:
        classes = self.class_names() if step.joins_classes else []
        for position, name in enumerate(step.inputs):
            if not step.operator.inputs:
                own = classes[position] if position < len(classes) else what
                yield from self._read_by(self._steps[name], member, own)
            elif position == 0:
                sign = 1 if step.parameters.get("bright", True) else -1
                yield name, Target(what or "the foreground", member), sign
            else:
                role = f"the {step.operator.inputs[position]}"
                yield name, Target(f"{role} of {what}" if what else role, member), 1

    @cached_property
    def _steps(self) -> Mapping[str, Step]:
        return {step.name: step for step in (*self.pipeline.steps, *self.pipeline.endpoints)}

    @cached_property
    def _inputs(self) -> Mapping[str, Input]:
        return {plane.name: plane for plane in self.pipeline.inputs}

    @cached_property
    def _routes(self) -> Mapping[str, _Route]:
        """A value may serve several targets. It belongs to the one that it reaches most directly.

        The most direct way is as the first term of a sum, since layers follow each other so.
        """
        routes: dict[str, _Route] = {}

        def offer(name: str, route: _Route) -> None:
            routes[name] = min(route, routes.get(name, route))

        for position, (name, _, sign) in enumerate(self.targets):
            offer(name, _Route(0, position, sign))
        for step in reversed(self.pipeline.steps):
            for index, name in enumerate(step.inputs if step.name in routes else ()):
                length, position, sign = routes[step.name]
                if step.is_sum:
                    sign *= int(np.sign(_rise(step.parameters["curves"][index])))
                elif index or not self._keeps_meaning(step):
                    sign = 0
                length += 1 if step.is_sum and index == 0 else 100
                offer(name, _Route(length, position, sign))
        return routes

    def _sentence(self, name: str, shape: Shape) -> Sentence:
        way, back = ("for", "against")[:: shape.sign or 1]
        extreme = "most" if shape.sign > 0 else "least"
        falls = shape.sign < 0 and shape.kind != "turning"
        dark = falls and all(map(has_dark_end, self._templates(name)))
        verdict = {
            "flat": "hardly count",
            "steady": f"count {back if dark else way}",
            "mostly": f"mostly count {back if dark else way}",
            "turning": f"count {extreme} at grey {shape.turn}",
            "mixed": "count both ways",
        }[shape.kind]
        origin, changes = self._branch(name)
        parts = [self._subject(origin, dark)]
        parts += [self._words(s, dark).removeprefix(f"{s.inputs[0]}, ") for s in changes]
        return Sentence(printable(", ".join(parts) + "," * bool(changes)), verdict)

    def _branch(self, name: str) -> tuple[str, list[Step]]:
        """The last value on the way here with a meaning of its own, and the steps since."""
        changes: list[Step] = []
        while (step := self._steps.get(name)) and self._keeps_meaning(step):
            changes.insert(0, step)
            name = step.inputs[0]
        return name, changes

    def _templates(self, name: str) -> list[str]:
        origin, changes = self._branch(name)
        return [self._template(each) for each in (origin, *(step.name for step in changes))]

    def _template(self, name: str) -> str:
        if name in self._inputs:
            return _INPUT_PHRASES.get(self._inputs[name].source, "[bright|dark] areas")
        step = self._steps[name]
        if step.is_sum:
            return f"places that {name} favours"
        return step.operator.phrase_of(step.parameters) or f"[high|low] values of {name}"

    def _subject(self, name: str, dark: bool) -> str:
        """A phrase that does not say where it looks gets that put before it."""
        template, step = self._template(name), self._steps.get(name)
        if step and (words := self._words(step, dark)):
            is_placed = not fields(template).isdisjoint(step.operator.inputs)
            return words if is_placed else self._place(step.inputs[0]) + words
        is_placed = bool(step) or self._inputs[name].source in _INPUT_PHRASES
        return ("" if is_placed else self._place(name)) + fill(template, {}, dark=dark)

    def _place(self, name: str) -> str:
        source = self._inputs[name].source if name in self._inputs else ""
        is_image = source == "channel" and self.pipeline.scaling.channels == 1
        return "" if is_image else f"in {name}, "

    def _keeps_meaning(self, step: Step) -> bool:
        template = step.operator.phrase_of(step.parameters)
        return not step.is_sum and template.startswith(f"{{{step.operator.inputs[0]}}}, ")

    def _words(self, step: Step, dark: bool = False) -> str:
        values = dict(zip(step.operator.inputs, step.inputs, strict=False)) | {**step.parameters}
        grid = 1 if step.operator.is_endpoint else self.pipeline.shrink * step.scale
        return fill(step.operator.phrase_of(step.parameters), values, grid, dark)


def _rise(curve: Curve) -> int:
    """From end to end, if the curve's ends are far apart against its height; or else 0."""
    heights = [height for _, height in curve]
    rise = heights[-1] - heights[0]
    return rise if 2 * abs(rise) > max(heights) - min(heights) else 0
