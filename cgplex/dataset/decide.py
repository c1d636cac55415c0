"""Deciding, from the masks that a run may learn from, how every mask becomes labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from cgplex.dataset.classes import find_classes
from cgplex.dataset.coding import Coding, for_full_masks
from cgplex.dataset.inversion import refuse_inverted
from cgplex.dataset.legend import Legend, check_names, make_legend
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.rle import Histogram, parse_value, spell_value
from cgplex.dataset.strokes import look_like_strokes
from cgplex.dataset.summary import Summary, annotation_names
from cgplex.dataset.task import choose_task
from cgplex.errors import CgplexError
from cgplex.labels import Class, Task
from cgplex.messages import some


def deciding_planes(planes: Sequence[Summary], options: ReadOptions) -> Sequence[Summary]:
    """Those that say what values mean. Beside strokes, validation masks may be of another kind."""
    splits = ("train",) if options.scribbles else ("train", "val")
    return [plane for plane in planes if plane.pair.split in splits] or planes


def settle_scribbles(
    planes: Sequence[Summary], options: ReadOptions, like: ReadOptions | None, notes: list[str]
) -> ReadOptions:
    """Turn on `scribbles` where the masks call for it.

    `like` says how a model's own strokes were read, if these masks may be more of them.
    """
    if options.scribbles or options.dark_objects or options.task == "instance":
        return options
    deciding = deciding_planes(planes, replace(options, scribbles=True, background=None))
    background = options.background or (like.background if like else None)
    if any(plane.histogram.is_strokes for plane in deciding):
        notes.append("Labkit's background is painted, so unpainted pixels are left out.")
        return replace(options, scribbles=True, background=background)
    if options.background == "0" or not (like or options.task == "auto"):
        return options
    if not look_like_strokes(deciding):
        if like:
            notes.append(
                "The masks are read as full masks. If they are strokes, pass `scribbles=True`."
            )
        return options
    if like:
        notes.append("The masks are read as strokes. If they are full masks, pass `background=0`.")
        return replace(options, scribbles=True, background=background)
    raise CgplexError(
        f"{some(annotation_names(deciding), 3)}: the masks look like brush "
        "strokes. If they are, pass `scribbles=True`, and `background=VALUE` unless 1 marks the "
        "background. If they are full masks, pass `task='multiclass'`, `task='instance'` or "
        "`task='semantic'`."
    )


def decide(
    planes: Sequence[Summary],
    options: ReadOptions,
    names: dict[int, str],
    classes: Sequence[Class] | None,
    notes: list[str],
    from_strokes: bool = False,
) -> dict[str, Coding]:
    """The coding of each split. What was decided is added to `notes`.

    `from_strokes` says that `classes` were learnt from scribbles.
    """
    deciding = deciding_planes(planes, options)
    if options.scribbles:
        _require_every_legend(deciding)
    histograms = [plane.histogram for plane in deciding]
    shades = [parse_value(c.name) if c.name.startswith("#") else c.value for c in classes or ()]
    legend = make_legend(histograms, options, names, notes, [s for s in shades if s is not None])
    if not classes:
        drawn = set().union(*(plane.classes for plane in planes))
        check_names(options, legend, (plane.histogram for plane in planes), drawn)
    task = "multiclass" if classes else _task(deciding, legend, options, notes)
    coding = Coding(
        task, legend, is_binary=all(len(legend.real_values(s)) <= 1 for s in histograms)
    )
    if classes:
        coding = replace(coding, classes=tuple(classes))
        coding = for_full_masks(coding, histograms, notes, from_strokes and not options.scribbles)
        _require_known_classes(coding, histograms, classes)
    elif task == "multiclass":
        coding = replace(coding, classes=find_classes(histograms, legend))
    elif task == "semantic":
        _require_background(legend, histograms)
    codings = {"train": coding}
    for split in ("val", "test"):
        held = [plane for plane in planes if plane.pair.split == split]
        codings[split] = coding
        if options.scribbles and held and _are_scribbles(held, deciding, legend):
            notes.append(f"The {split} masks are read as scribbles too.")
        elif options.scribbles and held:
            notes.append(f"The {split} masks are read as full masks, in which 0 is background.")
            codings[split] = _without_scribbles(coding, held, options, notes)
        if task == "multiclass":
            _require_known_classes(codings[split], [p.histogram for p in held], coding.classes)
    if not options.scribbles and options.background is None:
        refuse_inverted(planes, deciding, codings)
    return codings


def _require_every_legend(planes: Sequence[Summary]) -> None:
    bare = [plane for plane in planes if plane.histogram.roles is None]
    if 0 < len(bare) < len(planes):
        raise CgplexError(
            f"{some(annotation_names(bare), 3)}: has no .labels file to say what its values mean, "
            "as the other strokes have. Save it again from Labkit, or remove it."
        )


def _require_background(legend: Legend, histograms: Sequence[Histogram]) -> None:
    """Masks of several values, of which none is background, have been misunderstood."""
    if any(
        histogram.names is not None or (legend.roles(histogram) == 0).any()
        for histogram in histograms
    ):
        return
    values = {value for histogram in histograms for value in legend.values(histogram).tolist()}
    if len(values) > 1 and any(map(legend.foreground, histograms)):
        raise CgplexError(
            f"No pixel is background: the masks hold {some(map(spell_value, sorted(values)))}, "
            f"and the background is taken to be {spell_value(legend.background[0])}. "
            "Name it with `background=VALUE`, or mark some."
        )


def _task(
    deciding: Sequence[Summary], legend: Legend, options: ReadOptions, notes: list[str]
) -> Task:
    if options.task != "auto":
        return cast(Task, options.task)
    if not options.scribbles:
        task, reason = choose_task(deciding, legend)
    elif len(find_classes([plane.histogram for plane in deciding], legend)) > 1:
        task, reason = "multiclass", "the strokes mark several classes"
    else:
        task, reason = "semantic", "the strokes mark one class"
    notes.insert(0, f"The task is {task}, because {reason}.")
    return task


def _require_known_classes(
    coding: Coding, histograms: Sequence[Histogram], classes: Sequence[Class]
) -> None:
    unknown = {name for histogram in histograms for name in coding.unknown(histogram)}
    if unknown and not any((coding.table(histogram) > 0).any() for histogram in histograms):
        raise CgplexError(
            f"The annotations hold {some(sorted(unknown))}, but the model's classes are "
            f"{some(entry.name for entry in classes)}. Label them as the training images were."
        )


def _without_scribbles(
    coding: Coding, held: Sequence[Summary], options: ReadOptions, notes: list[str]
) -> Coding:
    histograms = [plane.histogram for plane in held]
    plain = replace(options, scribbles=False, background=None)
    full = make_legend(histograms, plain, coding.legend.names, notes)
    return for_full_masks(replace(coding, legend=full), histograms, notes, from_strokes=True)


def _are_scribbles(held: Sequence[Summary], training: Sequence[Summary], legend: Legend) -> bool:
    """Whether masks have the strokes' values, and are as thin as those or have no 0 at all."""
    if any(plane.histogram.names for plane in (*held, *training)):
        return any(plane.histogram.is_strokes for plane in held)
    values, known = (
        {v for plane in planes for v in legend.values(plane.histogram).tolist()}
        for planes in (held, training)
    )
    if legend.background[0] not in values or not values <= known | {0}:
        return False
    if 0 not in values:
        return True
    return len(values) > 2 and _thickness(held) <= 1.5 * _thickness(training) + 1


def _thickness(planes: Sequence[Summary]) -> float:
    """The radius of the largest disc that fits into what is labelled, in the first few masks."""
    radii = []
    for plane in planes[:8]:
        mask = plane.mask()
        labelled = np.pad(mask.expand(mask.histogram.values > 0), 1).view(np.uint8)
        radii.append(cv2.distanceTransform(labelled, cv2.DIST_C, 3).max())
    return float(max(radii))
