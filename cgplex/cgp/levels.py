"""Keeping grey levels meaningful when a mutation changes the image that they cut.

Without this, the first node with a level freezes everything before it: nearly any edit there
shifts the greys, and the level then cuts in the wrong place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from cgplex.cgp.editing import GenomeEditor
from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.genome import Function, Genome


def follow_levels(
    editor: GenomeEditor, parent: Genome, keys: Mapping[int, int], evaluator: Evaluator, case: int
) -> None:
    """Move each level after an edit so that, on one case, as many pixels lie above it as did."""
    follower = _Follower(editor, parent, keys, evaluator, case)
    for output in editor.outputs:
        follower.visit(output)
    if endpoint := editor.space.endpoint:
        editor.tuning = follower.moved(endpoint, editor.tuning, parent.outputs, editor.outputs)


@dataclass
class _Follower:
    """Walks a editor from its inputs on. `keys` has the parent's key at each active address."""

    editor: GenomeEditor
    parent: Genome
    keys: Mapping[int, int]
    evaluator: Evaluator
    case: int
    changed: dict[int, bool] = field(default_factory=dict)
    images: dict[int, np.ndarray] = field(default_factory=dict)

    def visit(self, address: int) -> bool:
        """Move the levels at and before an address, and say whether its image has changed."""
        editor, space = self.editor, self.editor.space
        if address < space.n_inputs or address in self.changed:
            return self.changed.setdefault(address, False)
        inputs, genes = editor.inputs(address), editor.genes(address)
        old = self.parent.nodes[address - space.n_inputs] if address in self.keys else None
        changed = any([self.visit(source) for source in inputs]) or genes is not old  # noqa: C419
        self.changed[address], function = changed, space.functions[genes[0]]
        if changed and old and function.levels:
            for position, gene in enumerate(self.moved(function, genes[3:], old[1:3], inputs), 3):
                editor.set(address, position, gene)
        return changed

    def moved(
        self, function: Function, genes: Sequence[int], old: Sequence[int], new: Sequence[int]
    ) -> list[int]:
        """Parameter genes for a function that read the `old` addresses and now reads the `new`."""
        genes, values = list(genes), list(function.call(genes).parameters.values())
        for position, was, now in zip(function.levels, old, new, strict=False):
            if (self.changed[now] or now != was) and len(function.values[position]) > 1:
                level = _same_share(self.parents(was), values[position], self.image(now))
                genes[position] = function.gene(position, level)
                self.evaluator.charge(1, self.case)
        return genes

    def parents(self, address: int) -> np.ndarray:
        return self.evaluator.parent_images(self.case)[self.keys.get(address, address)]

    def image(self, address: int) -> np.ndarray:
        if not self.changed[address]:
            return self.parents(address)
        if address not in self.images:
            genes = self.editor.genes(address)
            step = self.editor.space.functions[genes[0]].call(genes[3:])
            planes = [self.image(source) for source in self.editor.inputs(address)]
            self.images[address] = step.operator.apply(planes, step.parameters)
            self.evaluator.charge(step.cost, self.case)
        return self.images[address]


def _same_share(old: np.ndarray, level: int, new: np.ndarray) -> int:
    """Of the levels that leave about as many pixels above them, the nearest to the old one."""
    above = new.size - cv2.calcHist([new], [0], None, [256], [0, 256]).ravel().cumsum()[:255]
    wanted = np.count_nonzero(old > level)
    miss = np.abs(above - wanted)
    near = np.flatnonzero(miss <= miss.min() + 0.01 * min(wanted, new.size - wanted))
    return level if near[0] <= level <= near[-1] else int(near[len(near) // 2])
