"""Running nodes on a group of cases, with a cache that never changes a result."""

from collections.abc import Iterable, Sequence

from cgplex.cgp.cases import Case
from cgplex.cgp.graph import Computed, InputNode, Node
from cgplex.operators.registry import Plane
from cgplex.pipeline.planes import enlarge, shrink

CACHE_PIXELS, CACHE_PLANES = 150_000_000, 120
CALL_MS = 0.008
"""What a call of an operator takes on a plane of any size, per unit of its declared cost."""


class Planes:
    """Any node's plane for each of the cases, resampled as a pipeline would."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self.pixels = sum(case.labels.size for case in cases)
        self._cache: dict[tuple[int, int], list[Plane]] = {}
        self._held = 0

    def __call__(self, node: Node, scale: int = 1) -> list[Plane]:
        planes = self._cache.pop((node.key, scale), None)
        if planes is None:
            planes = self._make(node, scale)
            self._held += self.pixels // scale**2
            while self._held > min(CACHE_PIXELS, CACHE_PLANES * self.pixels) and self._cache:
                oldest = next(iter(self._cache))
                self._held -= self.pixels // oldest[1] ** 2
                del self._cache[oldest]
        self._cache[node.key, scale] = planes
        return planes

    def work(self, nodes: Iterable[Computed]) -> float:
        """The declared milliseconds of computing these nodes."""
        calls = CALL_MS * len(self.cases)
        return sum(
            (node.cost + 0.1) * self.pixels / 1e6 + calls * (1 + node.cost * node.scale**2)
            for node in nodes
        )

    def _make(self, node: Node, scale: int) -> list[Plane]:
        if scale > node.scale:
            return [shrink(plane, 2) for plane in self(node, scale // 2)]
        if scale < node.scale:
            pairs = zip(self(node, node.scale), self.cases, strict=True)
            return [enlarge(p, node.scale // scale, case.labels.shape, scale) for p, case in pairs]
        if isinstance(node, InputNode):
            return [case.planes[node.index] for case in self.cases]
        inputs, arguments = [self(each, scale) for each in node.inputs], node.arguments
        return [node.operator.apply(planes, arguments) for planes in zip(*inputs, strict=True)]
