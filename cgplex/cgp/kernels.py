"""The compiled inner loops of scoring."""

import numpy as np

from cgplex.compiling import compiled

LEVELS = 255
BACKGROUND, FOREGROUND, IGNORED = 0, 1, 2


@compiled()
def threshold_curve(plane: np.ndarray, truth: np.ndarray, slack: float, curve: np.ndarray) -> None:
    """Fill `curve` with the IoU above each of the 255 levels, then with that at or below them.

    `slack` is added to both intersection and union.
    """
    values, kinds = plane.ravel(), truth.ravel()
    # Neighbours are often equal. Separate tables let their increments overlap in the processor.
    tables = np.zeros((4, 3 * 256 + 16), np.uint32)
    whole = values.size // 4 * 4
    for i in range(0, whole, 4):
        for lane in range(4):
            at = np.uint64(i + lane)
            tables[lane, np.uint64(kinds[at]) * np.uint64(256) + np.uint64(values[at])] += 1
    for i in range(whole, values.size):
        tables[0, kinds[i] * 256 + values[i]] += 1
    counts = np.empty(512)
    for i in range(512):
        counts[i] = tables[0, i] + tables[1, i] + tables[2, i] + tables[3, i]
    background, foreground = counts[:256].sum(), counts[256:].sum()
    false_below = true_below = 0.0
    for level in range(LEVELS):
        false_below += counts[level]
        true_below += counts[256 + level]
        false_above, true_above = background - false_below, foreground - true_below
        curve[level] = (true_above + slack) / (foreground + false_above + slack)
        curve[LEVELS + level] = (true_below + slack) / (foreground + false_below + slack)


@compiled()
def soft_precision(
    found: np.ndarray, ignored: np.ndarray, pixels: np.ndarray, starts: np.ndarray, slack: float
) -> float:
    """Average precision in which a match earns more the better it fits, from IoU 0.35 up.

    The flat indices of true object i are `pixels[starts[i]:starts[i + 1]]`.
    """
    labels = found.ravel()
    areas = np.zeros(max(labels.max(), 0) + 1, np.int64)
    for label in labels:
        if label > 0:
            areas[label] += 1
    shared = np.zeros_like(areas)
    for at in ignored:
        if labels[at] > 0:
            shared[labels[at]] += 1
    areas -= shared
    n_found = np.count_nonzero((areas > 0) & (areas >= shared))
    shared[:] = 0
    hits = 0.0
    for i in range(starts.size - 1):
        inside, best = pixels[starts[i] : starts[i + 1]], 0.0
        for at in inside:
            if labels[at] > 0:
                shared[labels[at]] += 1
        for at in inside:
            label = labels[at]
            if label > 0 and shared[label]:
                iou = float(shared[label] / (inside.size + areas[label] - shared[label]))
                best = max(best, iou)
                shared[label] = 0
        hits += 0.8 * min(max((best - 0.35) / 0.3, 0.0), 1.0) + 0.2 * max(2 * best - 1, 0.0)
    hits = min(hits, float(n_found))
    return (hits + slack) / (starts.size - 1 + n_found - hits + slack)


@compiled()
def standing(
    child: np.ndarray, parent: np.ndarray, seen: np.ndarray, sums: np.ndarray
) -> tuple[float, float]:
    """The mean and deviation of a child's lead over its parent on the cases seen so far.

    Each takes the threshold that is best on those cases. `sums` carries on from call to call.
    """
    best_child = best_parent = 0
    for i in range(child.shape[1]):
        sums[0, i] += child[seen[-1], i]
        sums[1, i] += parent[seen[-1], i]
        if sums[0, i] > sums[0, best_child]:
            best_child = i
        if sums[1, i] > sums[1, best_parent]:
            best_parent = i
    lead = (sums[0, best_child] - sums[1, best_parent]) / seen.size
    squares = 0.0
    for case in seen:
        squares += (child[case, best_child] - parent[case, best_parent] - lead) ** 2
    return lead, np.sqrt(squares / max(seen.size - 1, 1))
