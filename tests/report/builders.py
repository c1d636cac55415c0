"""Pipelines and images made by hand, from whichever operators exist."""

from dataclasses import replace

import cv2
import numpy as np

from cgplex.endpoints import ENDPOINTS
from cgplex.endpoints.declaration import StoredArray
from cgplex.labels import Class
from cgplex.operators import OPERATORS
from cgplex.operators.evidence import SUM
from cgplex.pipeline.graph import SCALES, Pipeline, Step, join
from cgplex.pipeline.planes import Input
from cgplex.pipeline.scaling import Scaling

BUILT_IN = [op for op in OPERATORS.values() if op.built_in]
ENDINGS = [op for op in ENDPOINTS.values() if op.built_in and not op.joins]
GREY = Input("grey", "channel", {"index": 0})
COLOUR_INPUTS = (
    Input("green", "channel", {"index": 1}),
    Input("grey", "grey", {}),
    Input("saturation", "saturation", {}),
    Input("detail", "detail", {}),
    Input("mix", "mix", {"weights": [0.5, -1.25, 1.0], "offset": 90}),
)


def blobs(rng, shape):
    """A smooth random image that spans the grey levels."""
    field = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 3).reshape(shape)
    return (128 + 70 * field / (field.std() + 1e-9)).clip(0, 255).astype(np.uint8)


def pick(rng, items):
    return items[rng.integers(len(items))]


def fitted(operator, parameters):
    """The arrays that an endpoint learns from a trial image, if it declares any."""
    if not (operator.is_endpoint and operator.fitted):
        return {}
    plane = blobs(np.random.default_rng(0), (48, 61))
    labels = cv2.connectedComponents((plane > 127).view(np.uint8))[1]
    return operator.fit([[plane] * len(operator.inputs)], [labels], parameters)


def step(rng, name, operator, inputs):
    parameters = {key: pick(rng, each.values) for key, each in operator.parameters.items()}
    state = {key: StoredArray.of(array) for key, array in fitted(operator, parameters).items()}
    return Step(name, operator, tuple(inputs[: len(operator.inputs)]), parameters, state)


def threshold(source, level=127):
    return Step("result", ENDPOINTS["threshold"], (source,), {"level": level, "bright": True})


def chain(rng, operators, ending=None, task="semantic", inputs=(GREY,), shrink=1, channels=1):
    """Each step takes the one before it, and any earlier value as its second input."""
    names, steps = [plane.name for plane in inputs], []
    source = pick(rng, names)
    for number, operator in enumerate(operators, 1):
        steps.append(step(rng, f"n{number}", operator, [source, pick(rng, names)]))
        names.append(source := f"n{number}")
    last = step(rng, "result", ending, [source, pick(rng, names)]) if ending else threshold(source)
    used = {name for each in (*steps, last) for name in each.inputs}
    scaling = Scaling(channels, {"uint8": ((0, 255),) * channels})
    inputs = tuple(plane for plane in inputs if plane.name in used)
    return Pipeline(task, scaling, shrink, inputs, tuple(steps), (last,))


def random_pipeline(rng, nodes, **options):
    return chain(rng, [pick(rng, BUILT_IN) for _ in range(nodes)], **options)


def multiclass(rng, classes, nodes=2, **options):
    """A pipeline with a part for each of the {value: name}."""
    parts = [random_pipeline(rng, nodes, task="multiclass", **options) for _ in classes]
    named = tuple(Class(*item) for item in classes.items())
    return replace(join(parts, "ordered classes"), values=(0, *reversed(classes)), classes=named)


def curve(rng, most=1500):
    greys = np.sort(rng.choice(256, rng.integers(2, 10), replace=False)).tolist()
    return tuple(zip(greys, rng.integers(-most, most + 1, len(greys)).tolist(), strict=True))


def sum_of(name, terms, bias=0, scale=1):
    """From pairs of an input and its curve."""
    inputs, curves = zip(*terms, strict=True)
    return Step(name, SUM, inputs, {"curves": curves, "bias": bias}, scale=scale)


def random_sums(rng, task="semantic", layers=(3, 2), shrink=1, classes=("rim", "core")):
    """Layers of these many terms for each target in turn. Branches read any earlier value."""
    targets = {"semantic": 1, "instance": 2, "multiclass": len(classes)}[task]
    names, steps, outputs = [plane.name for plane in COLOUR_INPUTS], [], [None] * targets

    def add(made):
        steps.append(replace(made, name=f"n{len(steps) + 1}", scale=pick(rng, SCALES)))
        names.append(steps[-1].name)
        return names[-1]

    def branch():
        source = pick(rng, names)
        for _ in range(pick(rng, (0, 1, 1, 1, 2, 2, 3))):
            source = add(step(rng, "", pick(rng, BUILT_IN), [source, pick(rng, names)]))
        return source

    for count in layers:
        for target, earlier in enumerate(outputs):
            terms = [(earlier, ((0, -2000), (255, 2000)))] if earlier else []
            terms += [(branch(), curve(rng)) for _ in range(count - len(terms))]
            outputs[target] = add(sum_of("", terms, int(rng.integers(-300, 300))))
    ends, named = [threshold(outputs[0])], {}
    if task == "instance":
        sizes = {"min_core": 2, "min_mass": 5, "min_area": 4}
        parameters = {"level": 120, "core_level": 130} | sizes
        ends = [Step("result", ENDPOINTS["grow_cores"], tuple(outputs), parameters)]
    elif task == "multiclass":
        ends = [
            Step(f"part{n}", ENDPOINTS["margin"], (o,), {"level": 120})
            for n, o in enumerate(outputs, 1)
        ]
        ends.append(Step("result", ENDPOINTS["strongest"], tuple(e.name for e in ends), {}))
        named = {"classes": tuple(Class(5 * n, name) for n, name in enumerate(classes, 1))}
        named["values"] = (0, *(each.value for each in named["classes"]))
    used = {name for each in steps for name in each.inputs}
    inputs = tuple(plane for plane in COLOUR_INPUTS if plane.name in used)
    scaling = Scaling(3, {"uint8": ((0, 255),) * 3}, accepts_grey=True)
    return Pipeline(task, scaling, shrink, inputs, tuple(steps), tuple(ends), **named)


def one_term(operators, shape, scale=1, shrink=1):
    """A sum of one curve, after a branch of (name, parameters) that reads a grey image."""
    steps, source = [], "grey"
    for name, parameters in operators:
        operator = OPERATORS[name]
        inputs = (source, "grey")[: len(operator.inputs)]
        steps.append(
            Step(source := f"n{len(steps) + 1}", operator, inputs, parameters, scale=scale)
        )
    steps.append(sum_of("total", [(source, shape)]))
    scaling = Scaling(1, {"uint8": ((0, 255),)})
    return Pipeline("semantic", scaling, shrink, (GREY,), tuple(steps), (threshold("total"),))
