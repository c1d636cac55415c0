"""The last stage: 1+λ on the whole graph, with the true score and the active nodes."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, sqrt

import numpy as np

from cgplex.cgp import growth, paper
from cgplex.cgp.choice import choose
from cgplex.cgp.curves import solve, solving_work, without_term
from cgplex.cgp.graph import Graph, OperatorNode, SumNode, active, is_evidence
from cgplex.cgp.mutation import Mutation, nudge, pick, put
from cgplex.cgp.pixels import PixelSample
from cgplex.cgp.scoring import Scored, score, scoring_work
from cgplex.cgp.tuning import tuned, with_levels
from cgplex.cgp.workspace import Workspace
from cgplex.operators.evidence import curve_table

NODE_PENALTY = 0.0012
"""The score that a node must earn. A smaller gain on a few images is mostly luck."""
RACE_MARGIN = 0.004
"""A child is scored on all cases unless it trails its parent by this much on the screen."""


def merit(scored: Scored, space: Workspace, anchor: Scored | None = None) -> float:
    """The score after the size penalty.

    Its lead over an anchor is cut by a standard error across images, since that much may be luck.
    A smaller mask is spared that. Average precision is too noisy to prune by on such terms.
    """
    luck, problem = 0.0, space.problem
    is_cautious = space.settings.selection == "lexicase" and not problem.is_paper
    is_spared = (
        anchor and problem.template.task != "instance" and scored.graph.size < anchor.graph.size
    )
    if anchor and is_cautious and not is_spared and len(scored.by_image) > 1:
        leads = np.subtract(scored.by_image, anchor.by_image)
        luck = float(leads.std()) / sqrt(len(leads) - 1)
    excess = max(scored.graph.size - space.problem.max_nodes, 0)
    return scored.score - luck - NODE_PENALTY * space.complexity(scored.graph.nodes) - excess


class Generation:
    """Counts the work of one generation, and keeps every graph that it scored."""

    def __init__(
        self, space: Workspace, sample: Callable[[int], PixelSample], rng: np.random.Generator
    ) -> None:
        self._space, self._sample, self._rng = space, sample, rng
        self.work = 0.0
        self.scored: list[Scored] = []

    def take(self, parent: Scored, anchor: Scored, tuning_share: float) -> tuple[Scored, Scored]:
        """The next parent, and the best graph so far after the size penalty."""
        space, settings, problem = self._space, self._space.settings, self._space.problem

        def merit_of(each: Scored) -> float:
            return merit(each, space, anchor)

        def screened(graph: Graph) -> float:
            return merit(self._score(graph, parent.graph, screen_only=True), space)

        margin = RACE_MARGIN + settings.tolerance
        bar = -inf if settings.selection == "unguarded" else screened(parent.graph) - margin
        candidates = [parent]
        for _ in range(paper.CHILDREN if problem.is_paper else growth.CHILDREN):
            child = self._child(parent.graph, tuning_share)
            if child != parent.graph and screened(child) > bar:
                candidates.append(self._score(child, parent.graph))
        self.scored += candidates[1:]
        best = max(anchor, *candidates, key=merit_of)
        merits, sizes = list(map(merit_of, candidates)), [each.graph.size for each in candidates]
        floor, by_image = merit_of(best) - settings.tolerance, [c.by_image for c in candidates]
        return candidates[choose(merits, sizes, floor, settings, self._rng, by_image)], best

    def cleaned(self, parent: Scored) -> Scored:
        """The best of the parent and some children that end in one more operator with a level.

        Those drop specks and fill holes, which no loss of single pixels rewards. Small crops cut
        regions short, so there is no race.
        """
        graph, problem, rng = parent.graph, self._space.problem, self._rng
        functions = [f for f in problem.functions.values() if f.weight and f.levels]
        functions = [f for f in functions if len(f.operator.inputs) == 1]
        for _ in range(growth.CHILDREN if functions else 0):
            at, function = int(rng.integers(len(graph.outputs))), pick(functions, rng)
            if not is_evidence(output := graph.outputs[at]):
                continue
            is_last = isinstance(output, OperatorNode) and output.operator == function.operator
            read = output.inputs[0] if is_last else output
            parameters = tuple(
                function.nearest(position, graph.tuning[2 * at] + int(rng.integers(-32, 8)))
                if position in function.levels
                else pick(values, rng)
                for position, values in enumerate(function.values)
            )
            node = OperatorNode(function.operator, (read,), parameters, read.scale)
            child = Graph(put(graph.outputs, at, node), graph.tuning)
            self.scored.append(self._score(child, graph))
        return max([parent, *self.scored], key=lambda each: merit(each, self._space, parent))

    def shrunk(self, parent: Scored) -> Scored:
        """The best of some smaller children, whatever it loses: a step down the front."""
        children = dict.fromkeys(self._smaller(parent.graph) for _ in range(growth.CHILDREN))
        before = self._score(parent.graph, parent.graph, screen_only=True).score

        def loss_per_node(graph: Graph) -> float:
            lost = before - self._score(graph, parent.graph, screen_only=True).score
            return (lost + 0.001) / max(parent.graph.size - graph.size, 0.2)

        best = self._solved_again(
            min(children, key=loss_per_node), parent.graph, len(parent.graph.sums)
        )
        self.scored.append(self._score(best, parent.graph))
        return self.scored[-1]

    def _score(self, graph: Graph, parent: Graph, screen_only: bool = False) -> Scored:
        group = self._space.screen if screen_only else self._space.rest
        self.work += group.work(active(graph.outputs, parent.nodes))
        self.work += scoring_work(self._space, screen_only)
        return score(graph, self._space, screen_only)

    def _child(self, graph: Graph, tuning_share: float) -> Graph:
        problem, rng = self._space.problem, self._rng
        if problem.is_paper:
            return paper.mutated(graph, problem, rng)
        if rng.random() < tuning_share:
            return tuned(graph, problem, rng)
        draw, operators = rng.random(), [n for n in graph.nodes if isinstance(n, OperatorNode)]
        if graph.nodes and draw < 0.5:
            return self._smaller(graph)
        if operators and draw < 0.75:
            node = pick(operators, rng)
            function = problem.functions[node.operator]
            nudged = tuple(
                nudge(function, position, value, rng) if rng.random() < 0.7 else value
                for position, value in enumerate(node.parameters)
            )
            return graph.exchanged(node, replace(node, parameters=nudged))
        at = int(rng.integers(len(graph.outputs)))
        output = graph.outputs[at]
        mutate = Mutation(problem, active([output]), rng)
        changed = mutate.wrap(output, output.scale) if draw > 0.85 else mutate.change(output)
        if isinstance(changed, OperatorNode) and not mutate.is_sound(changed):
            return graph
        return with_levels(put(graph.outputs, at, changed), graph.tuning, self._space)

    def _smaller(self, graph: Graph) -> Graph:
        """Without a weak term, or with a node bypassed. A sum's output can be one bare term."""
        rng = self._rng
        node = pick(graph.nodes, rng)
        readers = [n for n in graph.sums if node in n.inputs and len(n.inputs) > 1]
        if isinstance(node, SumNode):
            is_bypassed = node in graph.outputs or isinstance(node.inputs[0], SumNode)
            readers = [node] if len(node.inputs) > 1 and not is_bypassed else []
        if not readers:
            is_any = isinstance(node, SumNode) and node in graph.outputs and rng.random() < 0.5
            smaller = graph.exchanged(node, pick(node.inputs, rng) if is_any else node.inputs[0])
            smaller = self._solved_again(smaller, graph, 1)
            if node in graph.outputs:
                return with_levels(smaller.outputs, smaller.tuning, self._space)
            return smaller
        total = pick(readers, rng)
        sample, terms = self._sample(total.target), zip(total.inputs, total.curves, strict=True)
        spreads = np.array([curve_table(curve)[sample.on_screen(n)].std() for n, curve in terms])
        term = int(np.argmin(spreads * rng.lognormal(0, 0.5, len(spreads))))
        return graph.exchanged(total, self._solve(without_term(total, term, sample)))

    def _solved_again(self, graph: Graph, parent: Graph, most: int) -> Graph:
        """With new curves in the first sums that differ from the parent's."""
        settled = set(parent.nodes)
        for _ in range(most):
            if not (stale := next((n for n in graph.sums if n not in settled), None)):
                break
            self.work += self._space.rest.work(active(stale.inputs, settled))
            solved = self._solve(stale)
            settled.update(active([solved]))
            graph = graph.exchanged(stale, solved)
        return graph

    def _solve(self, total: SumNode) -> SumNode:
        sample = self._sample(total.target)
        self.work += solving_work(total, sample, 3)
        return solve(total, sample, 3).node
