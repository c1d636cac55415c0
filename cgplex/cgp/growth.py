"""One turn of growing a sum: evolve a branch on the logistic loss, add it, drop what is idle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cgplex.cgp.choice import choose
from cgplex.cgp.curves import SolvedSum, carries, solve, solving_work, with_term, without_term
from cgplex.cgp.gain import TERMS, Gain
from cgplex.cgp.graph import Computed, Node, SumNode, active
from cgplex.cgp.mutation import Mutation
from cgplex.cgp.pixels import PixelSample
from cgplex.cgp.workspace import Workspace

CHILDREN = 4
EXPLORE = 0.4
"""The share of a turn that goes to random branches."""
FINALISTS = 8
RACE = 0.85
"""A child is scored on all cases if it has this share of its parent's gain on the screen."""
GUARD = 0.98
"""A branch may become the parent if it has this share of the best merit so far."""
KEPT_PER_NODE = 0.9
"""The share of its gain that a branch keeps for each node that it adds."""
TERM_PENALTY = 0.0005
"""The loss that a node must save, per pixel of foreground."""
JUDGE_MS, NEW_MS = 0.13, 0.25


@dataclass(frozen=True)
class Branch:
    node: Node
    size: int
    screened: float
    """Its gain after the size penalty on the screen, and `merit` that on all cases."""
    merit: float = 0.0


class Turn:
    """Counts its work and generations. `earlier` is the planes that the sum may build on."""

    def __init__(
        self,
        space: Workspace,
        sample: PixelSample,
        earlier: Sequence[Computed],
        rng: np.random.Generator,
        counts_generations: bool,
    ) -> None:
        self._space, self._sample, self._earlier, self._rng = space, sample, earlier, rng
        self._counts_generations = counts_generations
        self.work, self.generations = 0.0, 0

    def take(
        self, total: SumNode, spare: Sequence[Node], room: int, replaced: int | None, budget: float
    ) -> tuple[SumNode, list[Node]]:
        """The sum with a term added or replaced, in `room` nodes, and the other branches tried."""
        others = total
        if replaced is not None:
            others = without_term(total, replaced, self._sample)
            others = self._solve(others, 2).node if others.inputs else others
        start = [] if replaced is None else [total.inputs[replaced]]
        branch, tried = self._evolve(others, start, spare, budget)
        options = [self._solve(total, 1)] if total.inputs else []
        if branch not in total.inputs:
            options.append(self._solve(with_term(others, branch), 4 if others.inputs else 6))
        kept = min((self._trimmed(each, room) for each in options), key=self._objective).node
        return kept, [node for node in tried if node != branch]

    @property
    def _spent(self) -> float:
        return self.generations if self._counts_generations else self.work

    def _evolve(
        self, others: SumNode, start: list[Node], spare: Sequence[Node], budget: float
    ) -> tuple[Node, list[Node]]:
        """1+λ, from the best of the genome's spare branches and of some random ones."""
        space, given = self._space, [*self._earlier, *active(others.inputs, self._earlier)]
        gain, mutate = Gain(others, self._sample), Mutation(space.problem, given, self._rng)
        tried: dict[Node, Branch] = {}
        self.work += 1 + len(self._sample.truth) / 14_000

        def screen(node: Node, known: Sequence[Computed] | None) -> Branch:
            added = active([node], given)
            self.work += JUDGE_MS
            if known is not None:
                self.work += NEW_MS + space.screen.work(n for n in added if n not in known)
            kept = KEPT_PER_NODE ** space.complexity(added)
            tried[node] = Branch(node, len(added), kept * gain.on_screen(node))
            return tried[node]

        def finish(branch: Branch, known: Sequence[Computed] = ()) -> Branch:
            added = active([branch.node], given)
            self.work += 3 * NEW_MS + space.rest.work(n for n in added if n not in known)
            kept = KEPT_PER_NODE ** space.complexity(added)
            return replace(branch, merit=kept * gain(branch.node))

        for node in dict.fromkeys([*start, *mutate.inputs, *given, *spare]):
            if node in start or (node not in others.inputs and mutate.allows(node)):
                screen(node, None)
        explored = self._spent + (budget - self._spent) * EXPLORE / (2 if start else 1)
        while not self.generations or self._spent < explored:
            for _ in range(CHILDREN):
                screen(mutate.random_branch(), ())
            self.generations += 1
        ranked = sorted(tried.values(), key=lambda branch: -branch.screened)
        finalists = dict.fromkeys([*(tried[node] for node in start), *ranked[:FINALISTS]])
        parent = best = max(map(finish, finalists), key=lambda branch: branch.merit)

        while self._spent < budget:
            known, candidates = active([parent.node], given), [parent]
            for _ in range(CHILDREN):
                node = mutate(parent.node)
                self.work += JUDGE_MS
                if node not in tried and node not in others.inputs:
                    child = screen(node, known)
                    if child.screened > RACE * parent.screened:
                        candidates.append(finish(child, known))
            merits, sizes = [c.merit for c in candidates], [c.size for c in candidates]
            best = max(best, *candidates, key=lambda branch: branch.merit)
            floor = GUARD * best.merit
            parent = candidates[choose(merits, sizes, floor, space.settings, self._rng)]
            self.generations += 1
        ranked = sorted(tried.values(), key=lambda branch: -branch.screened)
        return best.node, [branch.node for branch in ranked]

    def _trimmed(self, solved: SolvedSum, room: int) -> SolvedSum:
        """Drop the terms that do not pay, and the weakest while there are too many."""
        while len((total := solved.node).inputs) > 1:
            whole = active(total.inputs, self._earlier)
            is_crowded, returns = len(whole) + 1 > room, []
            for term, node in enumerate(total.inputs):
                rest = active(total.inputs[:term] + total.inputs[term + 1 :], self._earlier)
                price = self._space.complexity(whole) - self._space.complexity(rest) + 0.5
                frees_nothing = is_crowded and len(rest) == len(whole)
                returns.append((carries(total, node), frees_nothing, solved.worth[term] / price))
            weakest = returns.index(min(returns))
            if not is_crowded and len(returns) <= TERMS and returns[weakest][2] > self._penalty:
                break
            solved = self._solve(without_term(total, weakest, self._sample), 2)
        return solved

    @property
    def _penalty(self) -> float:
        return TERM_PENALTY * (self._space.settings.selection == "lexicase")

    def _objective(self, solved: SolvedSum) -> float:
        terms = solved.node.inputs
        complexity = self._space.complexity(active(terms, self._earlier)) + 0.5 * len(terms)
        return solved.loss + self._penalty * complexity

    def _solve(self, total: SumNode, steps: int) -> SolvedSum:
        self.work += solving_work(total, self._sample, steps)
        return solve(total, self._sample, steps)
