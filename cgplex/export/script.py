"""Writing `segment(image)`, a line for each node, above the functions that it calls."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cgplex import __version__
from cgplex.errors import CgplexError
from cgplex.export.bundle import Bundle
from cgplex.export.source import NotExportable
from cgplex.export.values import literal
from cgplex.io.channels import channels_last
from cgplex.messages import counted
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.intensity import own_ranges, sampled_rows, trained_ranges
from cgplex.pipeline.lowering import RESULT, SCALED, Call, lower
from cgplex.pipeline.scaling import CHECKED_PIXELS, MEASURED_PIXELS, match_channels, to_uint8

_RETURNS = {
    "semantic": "a uint8 mask: 255 on the foreground, 0 elsewhere",
    "instance": "int32 labels: 0 on the background, objects from 1 up",
    "multiclass": "each pixel's class, as a key of CLASSES",
}
_RESERVED = {"segment", "image", "any_range", "picked", "sample"}
_RESERVED |= {"RANGES", "BACKGROUNDS", "BLANKS", "CLASSES"}
# What importing `cgplex.pipeline.graph` does for `predict`.
_KEEP_PLANES = """\
# Once it has seen a block this large freed, glibc reuses the memory of planes instead of asking
# the kernel for it each time, which can triple the time of segment. The block is never touched.
np.empty(30_000_000, np.uint8)"""


def to_python(pipeline: Pipeline) -> str:
    """A script whose `segment(image)` equals `model.predict(image)` for any array."""
    try:
        return _script(pipeline)
    except NotExportable as error:
        raise CgplexError(
            "The model cannot be exported: cgplex's own source is missing, or has changed since "
            "it was imported. Run `cgplex export` on the saved model."
        ) from error


def _script(pipeline: Pipeline) -> str:
    bundle = Bundle(reserved=_RESERVED)
    calls = lower(pipeline)
    steps = {call.name: call.origin for call in calls if isinstance(call.origin, Step)}
    functions = {c.name: _add_operator(bundle, c, steps[c.name]) for c in calls if c.name in steps}
    operators, helpers = bundle.take_functions(functions.values()), bundle.take_rest()
    functions |= {c.name: bundle.add_function(c.function) for c in calls if c.name not in steps}
    lines = [*_scaling_lines(pipeline, bundle), *_call_lines(calls, functions, bundle.taken)]
    body = "".join(f"    {line}".rstrip() + "\n" for line in lines)
    size = counted(pipeline.nodes, "node")
    head = [
        f'"""A segmentation pipeline of {size}, evolved by cgplex {__version__}."""',
        "\n".join(sorted(_imports(bundle), key=lambda line: (line.startswith("from"), line))),
        *_constants(pipeline),
    ]
    parts = [
        "\n\n".join(head),
        f"def segment(image, any_range=False):\n{body.rstrip()}",
        *_section("The operators, in order of use", operators),
        *_section("What the operators use", helpers),
        *_section(
            "Input planes, the form of the result, and reading the array", bundle.take_rest()
        ),
        _KEEP_PLANES,
    ]
    script = "\n\n\n".join(parts) + "\n"
    for step in {
        step.operator: step for step in steps.values() if not step.operator.built_in
    }.values():
        _check_copy(step, script, functions[step.name])
    return script


def _section(title: str, definitions: list[str]) -> list[str]:
    return [f"# --- {title} ".ljust(79, "-"), *definitions] if definitions else []


def _imports(bundle: Bundle) -> list[str]:
    """`import a.b` makes `import a` needless."""
    lines = bundle.imports
    return [line for line in lines if not any(other.startswith(f"{line}.") for other in lines)]


def _add_operator(bundle: Bundle, call: Call, step: Step) -> str:
    try:
        return bundle.add_function(call.function)
    except Exception as error:  # A user's code may hold objects that fail when looked at.
        if step.operator.built_in:
            raise
        reason = error if isinstance(error, NotExportable) else f"reading it raised {error!r}"
        raise CgplexError(f"'{step.operator.name}' cannot be exported: {reason}.") from error


def _constants(pipeline: Pipeline) -> Iterator[str]:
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
    if pipeline.values:
        names = {each.value: each.name for each in pipeline.classes}
        classes = {pipeline.values[0]: "background"} | names
        yield f"CLASSES = {literal(classes)}"


def _scaling_lines(pipeline: Pipeline, bundle: Bundle) -> Iterator[str]:
    scaling, match = pipeline.scaling, bundle.add_function(match_channels)
    arrange, rows = bundle.add_function(channels_last), bundle.add_function(sampled_rows)
    scale = bundle.add_function(to_uint8)
    fit = bundle.add_function(own_ranges if scaling.blanks else trained_ranges)

    yield '"""Segment an (H, W) array, or an (H, W, C) one in RGB order.'
    yield ""
    yield f"Returns {_RETURNS[pipeline.task]}."
    yield "An image on another scale than the training images raises ValueError, unless any_range."
    yield '"""'
    if pipeline.reading.channels:
        yield f"image = {arrange}(image)[..., {list(pipeline.reading.channels)}]"
    else:
        yield f"image = {arrange}(image, channels={scaling.channels})"
    expected = {"channels": scaling.channels, "accepts_grey": scaling.accepts_grey}
    yield f"picked = {_call(match, ['image'], expected)}"
    yield f"sample = {rows}(image, {MEASURED_PIXELS if scaling.blanks else CHECKED_PIXELS})[picked]"
    known = "BLANKS" if scaling.blanks else "RANGES, BACKGROUNDS"
    yield f"image = {scale}(image, picked, {fit}(sample, {known}, any_range))"


def _call_lines(
    calls: Sequence[Call], functions: Mapping[str, str], taken: set[str]
) -> Iterator[str]:
    """A line for each value that has a name or is used twice. The rest are written in place."""
    uses = Counter(name for call in calls for name in call.inputs)
    own = [call.name for call in calls if call.origin or uses[call.name] > 1]
    variables, written = _variables(own, taken), {SCALED: "image"}
    for call in calls:
        arguments = [written[name] for name in call.inputs]
        text = _call(functions[call.name], arguments, call.arguments)
        text = f"{text[:-1]}, shape=image.shape)" if call.takes_shape else text
        written[call.name] = variables.get(call.name, text)
        if call.name in variables:
            yield f"{variables[call.name]} = {text}"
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


def _call(function: str, planes: Sequence[str], parameters: Mapping[str, Any]) -> str:
    keywords = (f"{key}={literal(value)}" for key, value in parameters.items())
    return f"{function}({', '.join([*planes, *keywords])})"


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
