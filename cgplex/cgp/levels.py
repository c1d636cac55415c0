"""Keeping grey levels meaningful when a mutation changes the image that they cut.

Without this, the first node with a level freezes everything before it: nearly any edit there
shifts the greys, and the level then cuts in the wrong place.
"""

from collections.abc import Mapping

import cv2
import numpy as np

from cgplex.cgp.draft import Draft
from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.genome import Function, Genome
from cgplex.pipeline.graph import call


def follow_levels(
    draft: Draft, parent: Genome, keys: Mapping[int, int], evaluator: Evaluator, case: int
) -> None:
    """Move each level after an edit so that, on one case, as many pixels lie above it as did."""
    space, before = draft.space, evaluator.parent_images(case)
    changed: dict[int, bool] = {}
    images: dict[int, np.ndarray] = {}

    def image(address: int) -> np.ndarray:
        if not changed[address]:
            return before[keys.get(address, address)]
        if address not in images:
            step = space.functions[draft.genes(address)[0]].call(draft.genes(address)[3:])
            planes = [image(source) for source in draft.inputs(address)]
            images[address] = call(step.operator, planes, step.parameters)
            evaluator.charge(step.cost, case)
        return images[address]

    def moved(function: Function, genes: list[int], old: list[int], new: list[int]) -> list[int]:
        values = list(function.call(genes).parameters.values())
        for position, was, now in zip(function.levels, old, new, strict=False):
            if (changed[now] or now != was) and len(function.values[position]) > 1:
                level = _same_share(before[keys[was]], values[position], image(now))
                genes[position] = function.gene(position, level)
                evaluator.charge(1, case)
        return genes

    def visit(address: int) -> bool:
        if address not in changed:
            changed[address] = address >= space.n_inputs and address not in keys
            if address >= space.n_inputs:
                inputs = list(draft.inputs(address))
                changed[address] |= any([visit(source) for source in inputs])  # noqa: C419
                if address in keys:
                    old, genes = parent.nodes[address - space.n_inputs], draft.genes(address)
                    changed[address] |= genes is not old
                    function = space.functions[genes[0]]
                    if changed[address] and function.levels:
                        new = moved(function, list(genes[3:]), list(old[1:3]), inputs)
                        for position, gene in enumerate(new, 3):
                            draft.set(address, position, gene)
        return changed[address]

    for output in draft.outputs:
        visit(output)
    if space.endpoint:
        draft.tuning = moved(space.endpoint, draft.tuning, list(parent.outputs), draft.outputs)


def _same_share(old: np.ndarray, level: int, new: np.ndarray) -> int:
    """Of the levels that leave about as many pixels above them, the nearest to the old one."""
    above = new.size - cv2.calcHist([new], [0], None, [256], [0, 256]).ravel().cumsum()[:255]
    wanted = np.count_nonzero(old > level)
    miss = np.abs(above - wanted)
    near = np.flatnonzero(miss <= miss.min() + 0.01 * min(wanted, new.size - wanted))
    return level if near[0] <= level <= near[-1] else int(near[len(near) // 2])
