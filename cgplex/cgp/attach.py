"""Giving a thresholded foreground an endpoint, with first guesses at its markers and parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cgplex.cgp.cases import Case
from cgplex.cgp.editing import GenomeEditor
from cgplex.cgp.front import Solution
from cgplex.cgp.genome import Function, Genome, Space
from cgplex.cgp.objectives import threshold_at
from cgplex.cgp.problem import Problem
from cgplex.endpoints import Radii
from cgplex.operators import Level
from cgplex.operators.parameters import GENE_VALUES
from cgplex.operators.regions import label_regions

_ROOM_FOR_MARKERS = 3


def with_endpoint(solution: Solution, space: Space, problem: Problem) -> Genome:
    """Attach an endpoint to a thresholded foreground. Markers begin as its smoothed distance."""
    assert space.endpoint
    endpoint = space.endpoint
    level, bright = threshold_at(solution.solved)
    editor = GenomeEditor(solution.genome, space)
    (foreground,) = editor.outputs
    if not bright and "bright" not in endpoint.operator.parameters:
        foreground, level = editor.add_named("invert", foreground), 254 - level
    radii = _radii(problem.cases)
    editor.outputs = [foreground]
    if (extra := len(endpoint.operator.inputs) - 1) > 0:
        distance = editor.add_named("distance", foreground, level, 160 / radii[-1])
        editor.outputs += [editor.add_named("gaussian", distance, radii[1] / 2)] * extra
    editor.tuning = _tuning(
        endpoint, level, bright, Radii(*(r * problem.template.shrink for r in radii))
    )
    genome = editor.finish()
    if genome is None:
        editor.length += _ROOM_FOR_MARKERS
        genome = editor.finish()
    assert genome
    return genome


def _tuning(endpoint: Function, level: int, bright: bool, radii: Radii) -> list[int]:
    """First guesses from the objects' sizes, and the middle of the range for anything else."""
    declared = endpoint.endpoint
    guesses: dict[str, Any] = {
        "bright": bright,
        **(declared.first_guess(radii) if declared.first_guess else {}),
    }
    genes = []
    for position, (name, parameter) in enumerate(declared.parameters.items()):
        if isinstance(parameter, Level):
            guesses.setdefault(name, level)
        genes.append(
            endpoint.gene(position, guesses[name]) if name in guesses else GENE_VALUES // 2
        )
    return genes


def _radii(cases: Sequence[Case]) -> list[float]:
    """The radii of discs as large as a small, a usual and a large object."""
    areas = []
    for case in cases:
        labels = case.labels if case.labels.max() > 1 else label_regions(case.labels > 0)[1]
        areas.append(np.unique(labels[labels > 0], return_counts=True)[1])
    found = np.concatenate(areas)
    return np.sqrt(np.percentile(found if found.size else [1], (5, 50, 98)) / np.pi).tolist()
