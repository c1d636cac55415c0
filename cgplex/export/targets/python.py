"""A Python script: `segment(image)`, a line for each node, above copies of what it calls."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.export.bundle import Bundle
from cgplex.export.source import default_literals
from cgplex.export.values import NotExportable, assignment, literal
from cgplex.io.channels import channels_last
from cgplex.messages import counted
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.intensity import own_ranges, sampled_rows, trained_ranges
from cgplex.pipeline.lowering import RESULT, SCALED, Call, lower
from cgplex.pipeline.running import reserve_memory
from cgplex.pipeline.scaling import CHECKED_PIXELS, MEASURED_PIXELS, match_channels, to_uint8
from cgplex.pipeline.wording import Wording
from cgplex.version import __version__

SUFFIXES = (".py",)

_RETURNS = {
    "semantic": "a uint8 mask: 255 on the foreground, 0 elsewhere",
    "instance": "int32 labels: 0 on the background, objects from 1 up",
    "multiclass": "each pixel's class, as a key of CLASSES",
}
_SEGMENT = '''\
def segment(image, any_range=False):
    """Segment an (H, W) array, or an (H, W, C) one in RGB order.

    Returns {returns}.
    An image on another scale than the training images raises ValueError, unless any_range.
    """
    image = scale_image(image, any_range)
    {body}'''
_SCALE_IMAGE = '''\
def scale_image(image, any_range):
    """The channels that the pipeline was trained on, as (H, W, C) uint8."""
    {body}'''
_RESERVED = {"segment", "scale_image", "image", "any_range", "picked", "sample"}
_RESERVED |= {"RANGES", "BACKGROUNDS", "BLANKS", "CLASSES"}
_NEXT_LINE = "\n    "
_CURVES = "The curves: knots of a grey level and its evidence, in 16ths of a grey"


def export(pipeline: Pipeline) -> str:
    """A script whose `segment(image)` equals `model.predict(image)` for any array."""
    try:
        return _script(pipeline)
    except NotExportable as error:
        raise CgplexError(
            "The model cannot be exported: cgplex's own source is missing, or has changed since "
            "it was imported. Run `cgplex export` on the saved model."
        ) from error


def _script(pipeline: Pipeline) -> str:
    bundle, calls = Bundle(_RESERVED), lower(pipeline)
    steps = [call for call in calls if isinstance(call.origin, Step)]
    functions = {call.name: _add_operator(bundle, call) for call in steps}
    first = [functions[call.name] for call in steps if _needs_nothing_above(call.function)]
    operators = [bundle.definitions.pop(f) for f in first if f in bundle.definitions]
    parts = _section("The operators, in order of use", operators)
    parts += _section("What the operators use", _take(bundle))

    functions |= {c.name: bundle.add_function(c.function) for c in calls if c.name not in functions}
    # Unlike `predict`, the script holds every node's plane, so it needs the room of several runs.
    shape = f"({2 + len(calls) // 8} * image.shape[0], image.shape[1])"
    reserve = f"{bundle.add_function(reserve_memory)}({shape})"
    parts += _section("Input planes, the form of the result, and memory", _take(bundle))
    scaling = [*_scaling_constants(pipeline), _scale_image(pipeline, bundle), *_take(bundle)]
    parts += _section("Reading the array, and checking its scale", scaling)
    sums = [step for step in pipeline.steps if step.is_sum]
    curves = {step.name: bundle.free_name(f"{step.name}_curves".upper()) for step in sums}
    parts[:0] = _section(_CURVES, [_curves(curves[step.name], step) for step in sums])
    arguments = {call.name: _keywords(call, bundle, curves) for call in calls}
    parts += _section("Arrays fitted to the training images", _take(bundle))

    lines = _lines(calls, functions, arguments, bundle.taken, Wording(pipeline))
    body = _NEXT_LINE.join([reserve, *lines])
    segment = _SEGMENT.format(returns=_RETURNS[pipeline.task], body=body)
    script = "\n\n\n".join(["\n\n".join(_head(pipeline, bundle)), segment, *parts]) + "\n"
    own = [step for step in (*pipeline.steps, *pipeline.endpoints) if not step.operator.built_in]
    for name, step in {functions[step.name]: step for step in own}.items():
        _check_copy(step, script, name)
    return script


def _needs_nothing_above(function: Any) -> bool:
    """A decorator, or a default that is no literal, has to be defined before the function."""
    return isinstance(function, FunctionType) and all(default_literals(function))


def _take(bundle: Bundle) -> list[str]:
    """Remove and return the definitions so far."""
    return [bundle.definitions.pop(name) for name in list(bundle.definitions)]


def _section(title: str, definitions: list[str]) -> list[str]:
    return [f"# --- {title} ".ljust(79, "-"), *definitions] if definitions else []


def _head(pipeline: Pipeline, bundle: Bundle) -> Iterator[str]:
    size = counted(pipeline.nodes, "node")
    yield f'"""A segmentation pipeline of {size}, evolved by cgplex {__version__}."""'
    # `import a.b` makes `import a` needless.
    lines = [a for a in bundle.imports if not any(b.startswith(f"{a}.") for b in bundle.imports)]
    yield "\n".join(sorted(lines, key=lambda line: (line.startswith("from"), line)))
    if pipeline.values:
        names = {each.value: each.name for each in pipeline.classes}
        yield f"CLASSES = {literal({pipeline.values[0]: 'background'} | names)}"


def _add_operator(bundle: Bundle, call: Call) -> str:
    assert isinstance(call.origin, Step)
    try:
        return bundle.add_function(call.function)
    except Exception as error:  # A user's code may hold objects that fail when looked at.
        if call.origin.operator.built_in:
            raise
        reason = error if isinstance(error, NotExportable) else f"reading it raised {error!r}"
        raise CgplexError(f"'{call.origin.operator.name}' cannot be exported: {reason}.") from error


def _scaling_constants(pipeline: Pipeline) -> Iterator[str]:
    scaling = pipeline.scaling
    if scaling.blanks:
        comment = "# Each image is scaled by its own values, within these bounds: see own_ranges."
        yield f"{comment}\nBLANKS = {literal(list(scaling.blanks))}"
    for name, table, comment in (
        ("RANGES", scaling.ranges, "the values that become 0 and 255 in each channel"),
        ("BACKGROUNDS", scaling.backgrounds, "how dark and bright the background was in training"),
    ):
        if lists := {dtype: [tuple(pair) for pair in pairs] for dtype, pairs in table.items()}:
            yield f"# By dtype, {comment}.\n{name} = {literal(lists)}"


def _scale_image(pipeline: Pipeline, bundle: Bundle) -> str:
    """What `Scaling.apply` does, after picking the channels that were picked in training."""
    scaling, add, chosen = pipeline.scaling, bundle.add_function, list(pipeline.reading.channels)
    arranged = f"(image)[..., {chosen}]" if chosen else f"(image, channels={scaling.channels})"
    expected = f"channels={scaling.channels}, accepts_grey={scaling.accepts_grey}"
    pixels, ranges, known = (
        (MEASURED_PIXELS, own_ranges, "BLANKS")
        if scaling.blanks
        else (CHECKED_PIXELS, trained_ranges, "RANGES, BACKGROUNDS")
    )
    lines = [
        f"image = {add(channels_last)}{arranged}",
        f"picked = {add(match_channels)}(image, {expected})",
        f"sample = {add(sampled_rows)}(image, {pixels})[picked]",
        f"return {add(to_uint8)}(image, picked, {add(ranges)}(sample, {known}, any_range))",
    ]
    return _SCALE_IMAGE.format(body=_NEXT_LINE.join(lines))


def _curves(constant: str, step: Step) -> str:
    terms = zip(step.parameters["curves"], step.inputs, strict=True)
    lines = [f"{literal(curve)},  # {name}" for curve, name in terms]
    return _NEXT_LINE.join([f"{constant} = (", *lines]) + "\n)"


def _keywords(call: Call, bundle: Bundle, curves: Mapping[str, str]) -> list[str]:
    """An array becomes a constant, which keeps its line short and is made only once."""
    keywords = []
    for key, value in call.arguments.items():
        if key == "curves" and call.name in curves:
            spelled = curves[call.name]
        elif isinstance(value, np.ndarray):
            spelled = bundle.free_name(f"{call.name}_{key}".upper())
            bundle.definitions[spelled] = str(assignment(spelled, value))
        else:
            spelled = str(literal(value))
        keywords.append(f"{key}={spelled}")
    return keywords + ["shape=image.shape"] * call.takes_shape


def _lines(
    calls: Sequence[Call],
    functions: Mapping[str, str],
    keywords: Mapping[str, list[str]],
    taken: set[str],
    wording: Wording,
) -> Iterator[str]:
    """A line for each value that has a name or is used twice. The rest are written in place."""
    uses = Counter(name for call in calls for name in call.inputs)
    own = [call.name for call in calls if call.origin or uses[call.name] > 1]
    variables, written = _variables(own, taken), {SCALED: "image"}
    for call in calls:
        arguments = [*(written[name] for name in call.inputs), *keywords[call.name]]
        text = f"{functions[call.name]}({', '.join(arguments)})"
        written[call.name] = variables.get(call.name, text)
        step = call.origin if isinstance(call.origin, Step) else None
        comment = f"  # {phrase}" if step and (phrase := wording.phrase(step)) else ""
        if step and step.is_sum:
            yield f"{variables[call.name]} = {functions[call.name]}({comment}"
            for name, sentence in zip(call.inputs, wording.sentences(step), strict=True):
                yield f"    {written[name]},  # {sentence}"
            yield f"    {', '.join(keywords[call.name])},"
            yield ")"
        elif call.name in variables:
            yield f"{variables[call.name]} = {text}{comment}"
    yield f"return {written[RESULT]}"


def _variables(own: Sequence[str], taken: set[str]) -> dict[str, str]:
    """Each value keeps its name, unless that would hide a function: then `grey` is `grey_plane`."""
    names: dict[str, str] = {}
    for name in own:
        free = name.replace(":", "_")
        while free in taken or (free != name and free in (*own, *names.values())):
            free += "_plane"
        names[name] = free
    return names


def _check_copy(step: Step, script: str, name: str) -> None:
    """Try the copy of a user's function, since source alone cannot show all that it depends on."""
    rng = np.random.default_rng(0)
    planes = [rng.integers(256, size=(48, 61), dtype=np.uint8) for _ in step.inputs]
    expected = step.operator.apply(planes, step.arguments)
    namespace: dict[str, Any] = {"__name__": __name__}
    try:
        exec(compile(script, "<exported>", "exec"), namespace)
        same = np.array_equal(namespace[name](*planes, **step.arguments), expected)
        fault = "" if same else "gives another result"
    except Exception as error:
        fault = f"raises {type(error).__name__}: {error}"
    if fault:
        raise CgplexError(
            f"'{step.operator.name}' cannot be exported: a copy of its source {fault}. Let it "
            "use only imports, functions and constants, and load its file again after a change."
        )
