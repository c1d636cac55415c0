"""The paper's mutation: uniform redraws, until the active graph changes."""

from dataclasses import replace

import numpy as np

from cgplex.cgp.genome import Genome, Graph, Space, decode, gene_limits
from cgplex.cgp.mutation import ATTEMPTS
from cgplex.operators.parameters import GENE_VALUES

NODE_RATE, OUTPUT_RATE = 0.15, 0.2


class PaperMutation:
    """Redraw 15% of the node genes and 20% of the others, again and again."""

    def __init__(self, space: Space, length: int, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.limits = gene_limits(space, length).ravel()

    def __call__(self, genome: Genome, parent: Graph) -> tuple[Genome, Graph]:
        genes = np.ravel(genome.nodes)
        addresses = self.space.n_inputs + len(genome.nodes)
        for _ in range(ATTEMPTS):
            where = self.rng.permutation(genes.size)[: int(NODE_RATE * genes.size)]
            genes[where] = self.rng.random(where.size) * self.limits[where]
            genome = replace(
                genome,
                nodes=tuple(map(tuple, genes.reshape(-1, 5).tolist())),
                outputs=self._redraw(genome.outputs, addresses),
                tuning=self._redraw(genome.tuning, GENE_VALUES),
            )
            graph = decode(genome, self.space)
            if graph.key != parent.key:
                break
        return genome, graph

    def _redraw(self, genes: tuple[int, ...], limit: int) -> tuple[int, ...]:
        random = self.rng.random
        return tuple([int(random() * limit) if random() < OUTPUT_RATE else g for g in genes])
