"""Editing a genome as a graph, and laying the result out in one row again."""

from collections.abc import Sequence

from cgplex.cgp.genome import Genome, Space


class GenomeEditor:
    """A genome whose new nodes sit past its end, and whose links may for now point forward."""

    def __init__(self, genome: Genome, space: Space) -> None:
        self.space = space
        self.length = len(genome.nodes)
        self.nodes: list[Sequence[int]] = list(genome.nodes)
        self.outputs = list(genome.outputs)
        self.tuning = list(genome.tuning)

    @property
    def end(self) -> int:
        """The address that the next new node will get."""
        return self.space.n_inputs + len(self.nodes)

    def genes(self, address: int) -> Sequence[int]:
        return self.nodes[address - self.space.n_inputs]

    def inputs(self, address: int) -> Sequence[int]:
        """The addresses that a node really reads."""
        genes = self.genes(address)
        return genes[1 : 1 + len(self.space.functions[genes[0]].operator.inputs)]

    def set(self, address: int, position: int, value: int) -> None:
        genes = list(self.genes(address))
        genes[position] = value
        self.nodes[address - self.space.n_inputs] = genes

    def add(self, function: int, first: int, second: int, parameters: Sequence[int]) -> int:
        """Add a node and return its address."""
        self.nodes.append((function, first, second, *parameters, 0, 0)[:5])
        return self.end - 1

    def add_named(self, name: str, source: int, *values: object) -> int:
        """Add a one-input operator with the parameter values nearest to those given."""
        index = self.space.index(name)
        assert index is not None
        genes = [self.space.functions[index].gene(i, value) for i, value in enumerate(values)]
        return self.add(index, source, source, genes)

    def graft(self, donor: Genome) -> int:
        """Copy in the nodes behind another genome's first output, and return its new address."""
        shift, n_inputs = len(self.nodes), self.space.n_inputs
        moved = [*range(n_inputs), *range(n_inputs + shift, n_inputs + shift + len(donor.nodes))]
        for function, first, second, *parameters in donor.nodes[
            : max(donor.outputs[0] - n_inputs + 1, 0)
        ]:
            self.add(function, moved[first], moved[second], parameters)
        return moved[donor.outputs[0]]

    def finish(self) -> Genome | None:
        """Put the active nodes first and fill up with inactive ones. None if they do not fit."""
        n_inputs = self.space.n_inputs
        moved = {address: address for address in range(n_inputs)}
        row: list[tuple[int, int, int, int, int]] = []

        def place(address: int) -> int:
            if address not in moved:
                inputs = [place(source) for source in self.inputs(address)]
                function, _, _, p, q = self.genes(address)
                moved[address] = n_inputs + len(row)
                row.append((function, inputs[0], inputs[-1], p, q))
            return moved[address]

        outputs = tuple([place(address) for address in self.outputs])
        if len(row) > self.length:
            return None
        for address, (function, a, b, p, q) in enumerate(self.nodes, n_inputs):
            if address not in moved and len(row) < self.length:
                row.append((function, moved.get(a, 0), moved.get(b, 0), p, q))
                moved[address] = n_inputs + len(row) - 1
        return Genome(tuple(row), outputs, tuple(self.tuning))
