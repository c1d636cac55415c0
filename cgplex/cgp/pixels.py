"""A weighted sample of pixels, mostly those that the model gets wrong or is unsure of."""

from collections.abc import Sequence

import numpy as np

from cgplex.cgp.graph import Node
from cgplex.cgp.planes import Planes
from cgplex.compiling import compiled
from cgplex.operators.evidence import EVEN_ODDS, GREYS_PER_LOGIT

PIXELS, MOST_SHARE = 70_000, 1 / 12
"""The size of a sample, unless that is more than this share of the cases' pixels."""
SCREEN_SHARE, UNIFORM_SHARE = 0.33, 0.25


class PixelSample:
    """Pixels of the screen, then of the other cases, and any node's greys at them."""

    def __init__(
        self,
        groups: tuple[Planes, Planes],
        target: int,
        weights: Sequence[np.ndarray],
        evidence: Node | None,
        rng: np.random.Generator,
        cached_nodes: int,
    ) -> None:
        cases, split = [case for group in groups for case in group.cases], len(groups[0].cases)
        targets = [case.targets[target] for case in cases]
        if evidence is None:
            prior = 1 / max(sum(float(weight.sum()) for weight in weights), 1)
            chances, planes = np.full(256, prior), targets
        else:
            chances = 1 / (1 + np.exp((EVEN_ODDS - np.arange(256)) / GREYS_PER_LOGIT))
            planes = [np.ascontiguousarray(p) for group in groups for p in group(evidence)]
        need = np.abs(np.arange(256)[:, None] / 255 - chances) + chances * (1 - chances)
        arrays = list(zip(targets, planes, weights, strict=True))
        totals = np.array([_totals(*each, need) for each in arrays])

        count, drawn = min(PIXELS, MOST_SHARE * sum(each.size for each in targets) + 2000), []
        for span, share in ((slice(split), SCREEN_SHARE), (slice(split, None), 1 - SCREEN_SHARE)):
            needed, weight = np.maximum(totals[span].sum(axis=0), 1e-12)
            rate = ((1 - UNIFORM_SHARE) * need / needed + UNIFORM_SHARE / weight) * share * count
            drawn += [_draw(*each, rate, int(rng.integers(2**62))) for each in arrays[span]]
        places = [(rows, columns) for rows, columns, _, _ in drawn]
        self.images = np.array([case.image for case in cases])
        self.truth = np.concatenate([each[2] for each in drawn])
        self.weights = np.concatenate([each[3] for each in drawn])
        self.ends = np.cumsum([len(rows) for rows, _ in places])
        """Where each case's pixels end."""
        self.screen_ends = self.ends[:split]
        self._groups, self._places = groups, (places[:split], places[split:])
        self._values: dict[tuple[int, int], np.ndarray] = {}
        self._cached_nodes = cached_nodes

    def on_screen(self, node: Node) -> np.ndarray:
        return self._of(node, 0)

    def __call__(self, node: Node) -> np.ndarray:
        return np.concatenate([self._of(node, 0), self._of(node, 1)])

    def _of(self, node: Node, group: int) -> np.ndarray:
        values = self._values.pop((node.key, group), None)
        if values is None:
            pairs = zip(self._groups[group](node, node.scale), self._places[group], strict=True)
            values = np.concatenate(
                [_read(np.ascontiguousarray(plane), *at, node.scale) for plane, at in pairs]
            )
            if len(self._values) > self._cached_nodes:
                del self._values[next(iter(self._values))]
        self._values[node.key, group] = values
        return values


@compiled()
def _totals(
    target: np.ndarray, plane: np.ndarray, weights: np.ndarray, need: np.ndarray
) -> tuple[float, float]:
    needed = total = 0.0
    for y in range(target.shape[0]):
        for x in range(target.shape[1]):
            needed += weights[y, x] * need[target[y, x], plane[y, x]]
            total += weights[y, x]
    return needed, total


@compiled()
def _draw(
    target: np.ndarray, plane: np.ndarray, weights: np.ndarray, rate: np.ndarray, seed: int
) -> tuple[np.ndarray, ...]:
    """Keep each pixel with the chance weight * rate, and weigh it up to match."""
    rows, columns = np.empty(target.size, np.int32), np.empty(target.size, np.int32)
    truth, kept = np.empty(target.size), np.empty(target.size)
    count, state = 0, np.uint64(seed)
    for y in range(target.shape[0]):
        for x in range(target.shape[1]):
            chance = min(weights[y, x] * rate[target[y, x], plane[y, x]], 1.0)
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            if np.int64(state >> np.uint64(33)) < chance * 2.0**31:
                rows[count], columns[count] = y, x
                truth[count], kept[count] = target[y, x] / 255, weights[y, x] / chance
                count += 1
    return rows[:count].copy(), columns[:count].copy(), truth[:count].copy(), kept[:count].copy()


@compiled()
def _read(plane: np.ndarray, rows: np.ndarray, columns: np.ndarray, scale: int) -> np.ndarray:
    """The greys that enlarging the plane would give at these pixels, to within rounding."""
    values = np.empty(len(rows), np.uint8)
    if scale == 1:
        for i in range(len(rows)):
            values[i] = plane[rows[i], columns[i]]
        return values
    whole, bits = 2 * scale, int(np.log2(2 * scale) + 0.5)
    for i in range(len(rows)):
        y, x = max(2 * rows[i] + 1 - scale, 0), max(2 * columns[i] + 1 - scale, 0)
        top, left, down, across = y >> bits, x >> bits, y & (whole - 1), x & (whole - 1)
        bottom, right = min(top + 1, plane.shape[0] - 1), min(left + 1, plane.shape[1] - 1)
        upper = plane[top, left] * (whole - across) + plane[top, right] * across
        lower = plane[bottom, left] * (whole - across) + plane[bottom, right] * across
        values[i] = (upper * (whole - down) + lower * down + whole * scale) >> (2 * bits)
    return values
