"""What a genome's active nodes compute: inputs, operators and sums, as immutable linked values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

from cgplex.operators import Operator
from cgplex.operators.evidence import SUM, Curve

RESAMPLE_MS = 0.4


class _Keyed:
    """Equal by a digest of what it computes, which is the same in every process."""

    @cached_property
    def key(self) -> int:
        return int.from_bytes(blake2b(repr(self._content()).encode(), digest_size=7).digest())

    def _content(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def __hash__(self) -> int:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key


@dataclass(frozen=True, eq=False)
class InputNode(_Keyed):
    """One of the problem's input planes."""

    index: int
    scale = 1
    inputs = ()
    depth = 0

    def _content(self) -> tuple[Any, ...]:
        return (self.index,)


@dataclass(frozen=True, eq=False)
class OperatorNode(_Keyed):
    """An operator, applied to its inputs at 1/`scale` of the working size."""

    operator: Operator
    inputs: tuple["Node", ...]
    parameters: tuple[Any, ...]
    scale: int = 1

    def _content(self) -> tuple[Any, ...]:
        return self.operator.name, [each.key for each in self.inputs], self.parameters, self.scale

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return dict(zip(self.operator.parameters, self.parameters, strict=True))

    @cached_property
    def depth(self) -> int:
        """The longest chain of operators back to an input or a sum."""
        return 1 + max(each.depth for each in self.inputs)

    @cached_property
    def cost(self) -> float:
        """Milliseconds per megapixel of the working size."""
        return self.operator.cost_of(self.arguments) / self.scale**2


@dataclass(frozen=True, eq=False)
class SumNode(_Keyed):
    """A plane of evidence for one target: a bias plus a curve of each input."""

    inputs: tuple["Node", ...]
    curves: tuple[Curve, ...]
    bias: int
    target: int
    operator = SUM
    depth = 0

    def _content(self) -> tuple[Any, ...]:
        return [each.key for each in self.inputs], self.curves, self.bias, self.target

    @property
    def arguments(self) -> dict[str, Any]:
        return {"curves": self.curves, "bias": self.bias}

    @cached_property
    def scale(self) -> int:
        return min((each.scale for each in self.inputs), default=1)

    @cached_property
    def cost(self) -> float:
        enlarged = sum(each.scale != self.scale for each in self.inputs)
        return (SUM.cost_of(self.arguments) + RESAMPLE_MS * enlarged) / self.scale**2


Computed = OperatorNode | SumNode
Node = InputNode | Computed


def active(roots: Iterable[Node], given: Iterable[Node] = ()) -> list[Computed]:
    """The nodes that the roots need beyond those given, each after its inputs."""
    seen, order = {node.key for node in given}, []

    def visit(node: Node) -> None:
        if not isinstance(node, InputNode) and node.key not in seen:
            seen.add(node.key)
            for each in node.inputs:
                visit(each)
            order.append(node)

    for root in roots:
        visit(root)
    return order


def substitute(roots: Iterable[Node], changes: Mapping[Node, Node]) -> tuple[Node, ...]:
    """The roots with some nodes exchanged, and all that reads them made anew."""
    roots, made = tuple(roots), dict(changes)
    for node in active(roots):
        if node not in made and any(each in made for each in node.inputs):
            made[node] = replace(node, inputs=tuple(made.get(each, each) for each in node.inputs))
    return tuple(made.get(root, root) for root in roots)


def is_evidence(node: Node) -> bool:
    """Whether a plane descends from a sum, so that a fixed grey level means something on it."""
    if isinstance(node, OperatorNode):
        return is_evidence(node.inputs[0])
    return isinstance(node, SumNode)


@dataclass(frozen=True)
class Graph:
    """The planes that the endpoint reads and its parameters, or those for each class in turn."""

    outputs: tuple[Node, ...]
    tuning: tuple[Any, ...]
    genes: tuple[int, ...] = field(default=(), compare=False)
    """Under the paper's preset, the integers that it was decoded from."""

    @cached_property
    def nodes(self) -> list[Computed]:
        return active(self.outputs)

    @cached_property
    def sums(self) -> list[SumNode]:
        return [node for node in self.nodes if isinstance(node, SumNode)]

    @property
    def size(self) -> int:
        return len(self.nodes)

    def exchanged(self, old: Node, new: Node) -> "Graph":
        return Graph(substitute(self.outputs, {old: new}), self.tuning)
