"""The structured mutation: small edits of the graph, until the active part of it changes."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from cgplex.cgp.editing import GenomeEditor
from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.front import Solution
from cgplex.cgp.genome import Function, Genome, Graph, Space, decode, gene_for
from cgplex.cgp.levels import follow_levels
from cgplex.cgp.objectives import threshold_at
from cgplex.operators.parameters import GENE_VALUES

T = TypeVar("T")

Mutation = Callable[[Genome, Graph], tuple[Genome, Graph]]

ATTEMPTS = 1000  # A tiny function set can leave nothing to change.

MOVES = {
    "splice": 40,
    "nudge": 25,
    "swap": 14,
    "rewire": 7,
    "bypass": 7,
    "move": 7,
    "tune": 15,
    "graft": 8,
}
GRAFT_JOINTS = ("blend", "blend", "blend", "blend", "multiply", "minimum", "maximum")
BRANCH_DEPTHS = (0, 1, 1, 1, 2)

# The chances that a splice is at an output, that a nudge comes too, and that levels follow.
AT_OUTPUT, SECOND_EDIT, FOLLOW = 0.3, 0.2, 0.7


class StructuredMutation:
    """One small edit of the active graph, sometimes two."""

    def __init__(
        self,
        space: Space,
        rng: np.random.Generator,
        evaluator: Evaluator,
        donors: Sequence[Solution] = (),
    ) -> None:
        self.donors = donors
        self.space, self.random, self.solve = space, rng.random, evaluator.best_threshold
        self.evaluator = evaluator
        functions = space.functions
        self.any_function = list(accumulate(f.weight for f in functions))
        self.one_input = list(
            accumulate(f.weight * (len(f.operator.inputs) == 1) for f in functions)
        )
        self.joints = [
            i
            for name in GRAFT_JOINTS
            if (i := space.index(name)) is not None and functions[i].weight
        ]
        possible = {"tune": space.endpoint, "graft": donors and self.joints}
        moves = {name: w for name, w in MOVES.items() if possible.get(name, True)}
        # Bound methods would form a cycle, and keep the evaluator's images alive after a slice.
        self.moves = [getattr(type(self), name) for name in moves]
        self.move_weights = list(accumulate(moves.values()))
        invert = space.index("invert")
        self.invert = invert if invert is not None and functions[invert].weight else None

    def __call__(self, genome: Genome, parent: Graph) -> tuple[Genome, Graph]:
        self.keys = parent.active
        self.active = [address for address in parent.active if address >= self.space.n_inputs]
        for _ in range(ATTEMPTS):
            editor = GenomeEditor(genome, self.space)
            if self.random() < SECOND_EDIT:
                self.nudge(editor)
            self.moves[self.weighted(self.move_weights)](self, editor)
            if self.random() < FOLLOW:
                case = self.below(len(self.evaluator.cases))
                follow_levels(editor, genome, self.keys, self.evaluator, case)
            if child := editor.finish():
                graph = decode(child, self.space)
                if graph.key != parent.key:
                    return child, graph
        return genome, parent

    def splice(self, editor: GenomeEditor) -> None:
        """Put a new node after an existing one. A second input gets a short branch of its own."""
        at_output = not self.active or self.random() < AT_OUTPUT
        source = self.pick(editor.outputs if at_output else list(self.keys))
        readers = self.readers(editor, source)
        index = self.weighted(self.any_function)
        first = second = source
        if len(self.space.functions[index].operator.inputs) == 2:
            second = self.second(editor, index, source)
            if self.random() < 0.1:
                first, second = second, first
        self.redirect(editor, readers, self.new_node(editor, index, first, second))

    def nudge(self, editor: GenomeEditor) -> None:
        """Move a parameter a little."""
        if self.active:
            address = self.pick(self.active)
            index, _, _, *genes = editor.genes(address)
            for position, gene in self.nudged(self.space.functions[index], genes):
                editor.set(address, 3 + position, gene)

    def tune(self, editor: GenomeEditor) -> None:
        """Move a parameter of the endpoint a little."""
        assert self.space.endpoint
        for position, gene in self.nudged(self.space.endpoint, editor.tuning):
            editor.tuning[position] = gene

    def swap(self, editor: GenomeEditor) -> None:
        """Replace a node by one with another function."""
        if self.active:
            address = self.pick(self.active)
            inputs = editor.inputs(address)
            index = self.weighted(self.any_function)
            second = inputs[-1]
            if len(self.space.functions[index].operator.inputs) > len(inputs):
                second = self.second(editor, index, inputs[0])
            new = self.new_node(editor, index, inputs[0], second)
            self.redirect(editor, self.readers(editor, address), new)

    def rewire(self, editor: GenomeEditor) -> None:
        """Let a node or an output read something else."""
        address = self.pick([*self.active, None])
        if address is None:
            everything = self.space.n_inputs + editor.length
            new = self.source(everything) if self.random() < 0.8 else self.below(everything)
            editor.outputs[self.below(len(editor.outputs))] = new
        else:
            editor.set(address, 1 + self.below(len(editor.inputs(address))), self.source(address))

    def bypass(self, editor: GenomeEditor) -> None:
        """Take a node out."""
        if self.active:
            address = self.pick(self.active)
            self.redirect(editor, self.readers(editor, address), self.pick(editor.inputs(address)))

    def move(self, editor: GenomeEditor) -> None:
        """Take a node out and splice in another, so that a graph can change without growing."""
        self.splice(editor)
        self.bypass(editor)

    def graft(self, editor: GenomeEditor) -> None:
        """Join in what another search found, turned so that the two agree on what is bright."""
        donor, index = self.pick(self.donors), self.pick(self.joints)
        source = self.pick(editor.outputs if self.random() < 0.6 else list(self.keys))
        readers, second = self.readers(editor, source), editor.graft(donor.genome)
        agree = threshold_at(donor.solved)[1] == self.solve(self.keys[source])[1]
        genes = []
        if (function := self.space.functions[index]).values:
            genes = [function.gene(0, (0.1 + 0.6 * self.random()) * (1 if agree else -1))]
        elif not agree and self.invert is not None:
            second = editor.add(self.invert, second, second, ())
        self.redirect(editor, readers, editor.add(index, source, second, genes))

    def second(self, editor: GenomeEditor, index: int, beside: int) -> int:
        """What a new two-input node reads besides: a short branch, or as a guide, a plane."""
        if self.space.functions[index].operator.inputs[1] == "guide" and self.random() < 0.8:
            return self.below(self.space.n_inputs)
        address = beside if self.random() < 0.25 else self.source(beside + 1)
        for _ in range(self.pick(BRANCH_DEPTHS) if self.one_input[-1] else 0):
            address = self.new_node(editor, self.weighted(self.one_input), address, address)
        return address

    def new_node(self, editor: GenomeEditor, index: int, first: int, second: int) -> int:
        """Add a node with random parameters, but with levels that suit what it reads."""
        function = self.space.functions[index]
        inputs, genes = [first, second], [self.below(GENE_VALUES), self.below(GENE_VALUES)]
        for slot, position in enumerate(function.levels):
            if inputs[slot] in self.keys:
                level, bright = self.solve(self.keys[inputs[slot]])
                if not bright and self.invert is not None and function.operator.reach != 0:
                    inputs[slot] = editor.add(self.invert, inputs[slot], inputs[slot], ())
                    level = 254 - level
                spread = self.pick((0, 4, 16, 48))
                genes[position] = function.gene(position, level + round(spread * self.offset()))
        return editor.add(index, inputs[0], inputs[1], genes)

    def nudged(self, function: Function, genes: Sequence[int]) -> list[tuple[int, int]]:
        free = [position for position, values in enumerate(function.values) if len(values) > 1]
        if not free:
            return []
        position = self.pick(free)
        choices = len(function.values[position])
        step = 1 + int(self.random() ** 3 * min(choices / 3, 40))
        pick = genes[position] * choices // GENE_VALUES + self.pick((-step, step))
        return [(position, gene_for(min(max(pick, 0), choices - 1), choices))]

    def readers(self, editor: GenomeEditor, source: int) -> list[tuple[int | None, int]]:
        """Links from `source`, as (node, input) or (None, output): all of them, or just one."""
        links: list[tuple[int | None, int]] = [
            (None, slot) for slot, address in enumerate(editor.outputs) if address == source
        ]
        for address in (*self.active, *range(self.space.n_inputs + editor.length, editor.end)):
            links += [
                (address, i) for i, read in enumerate(editor.inputs(address)) if read == source
            ]
        return [self.pick(links)] if len(links) > 1 and self.random() < 0.6 else links

    def redirect(
        self, editor: GenomeEditor, links: list[tuple[int | None, int]], source: int
    ) -> None:
        for address, slot in links:
            if address is None:
                editor.outputs[slot] = source
            else:
                editor.set(address, 1 + slot, source)

    def source(self, before: int) -> int:
        """An input plane, or an active node that comes before an address."""
        earlier = [address for address in self.active if address < before]
        if earlier and self.random() < 0.5:
            return self.pick(earlier)
        return self.below(self.space.n_inputs)

    def offset(self) -> float:
        return self.random() - self.random()

    def below(self, limit: int) -> int:
        return int(self.random() * limit)

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.random() * len(items))]

    def weighted(self, cumulative: Sequence[float]) -> int:
        return bisect(cumulative, self.random() * cumulative[-1])
