"""The legend that Labkit saves beside a mask, since it numbers labels in the order painted."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cgplex.dataset.options import ReadOptions
from cgplex.dataset.rle import RleMask
from cgplex.errors import CgplexError
from cgplex.labels import IGNORE


@dataclass(frozen=True)
class LabkitLegend:
    path: Path
    label_sets: tuple[tuple[str, ...], ...]
    """Entry n holds the labels that are painted on the pixels of value n."""

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for labels in self.label_sets for name in labels)

    def apply(self, mask: RleMask, options: ReadOptions, remarks: Counter[str]) -> RleMask:
        """The plane with a name and a role for each value."""
        histogram = mask.histogram
        values = histogram.values.tolist()
        if values[0] < 0 or values[-1] >= len(self.label_sets):
            raise CgplexError(
                f"{self.path}: does not name every value of its mask. "
                "Save both again from Labkit, or remove this file."
            )
        is_full = options.background == "0"
        background = self._chosen(
            ("background",) if is_full or options.background is None else (options.background,)
        )
        ignored, kept = self._chosen(options.ignore), self._chosen(options.label)
        roles, names = np.zeros(len(values), np.int32), [""] * len(values)
        is_painted = np.array([bool(self.label_sets[value]) for value in values])
        for at, value in enumerate(values):
            labels = self.label_sets[value]
            if value in ignored:
                roles[at] = IGNORE
            elif len(labels) > 1:
                roles[at] = IGNORE
                remarks["Pixels with several labels ({}) are ignored"] += int(histogram.counts[at])
            elif labels and value not in background and (value in kept or not options.label):
                roles[at], names[at] = 1, labels[0]
        is_strokes = not is_full and any(value in background for value in values)
        return mask.described(
            names=tuple(names), roles=roles, unpainted=~is_painted, is_strokes=is_strokes
        )

    def _chosen(self, given: tuple[str, ...]) -> set[int]:
        """The values that options stand for: by a label's name, or else by their number."""
        chosen = set()
        for text in map(str.casefold, given):
            named = {
                value
                for value, labels in enumerate(self.label_sets)
                if text in map(str.casefold, labels)
            }
            chosen |= named or {v for v in range(len(self.label_sets)) if str(v) == text}
        return chosen


def read_labkit_legend(mask: object) -> LabkitLegend | None:
    """The legend of an annotation, if it has one that says more than its numbers do."""
    if not isinstance(mask, Path) or not (path := Path(f"{mask}.labels")).is_file():
        return None
    from cgplex.tables import read_text

    text = read_text(path)
    try:
        sets = json.loads(text)["labelSets"]
    except (ValueError, TypeError, KeyError, RecursionError):
        sets = None
    if not isinstance(sets, list) or not all(map(_is_label_set, sets)):
        raise CgplexError(
            f"{path}: is not a Labkit legend. Save the labelling again, or remove this file."
        )
    if sets[1:] == [[str(value)] for value in range(1, len(sets))] != []:
        return None
    return LabkitLegend(path, tuple(map(tuple, sets)))


def _is_label_set(labels: object) -> bool:
    return isinstance(labels, list) and all(isinstance(name, str) and name for name in labels)
