"""What the user is told about a folder that could be read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cgplex.dataset.coding import Coding
from cgplex.dataset.dataset import Sample
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.rle import WHITE, Histogram
from cgplex.dataset.summary import Summary, annotation_names
from cgplex.messages import some


def file_notes(planes: Sequence[Summary], codings: dict[str, Coding]) -> Iterator[str]:
    """Each remark once, with the files that it concerns."""
    totals, concerned = Counter[str](), defaultdict(list)
    for plane in planes:
        coding, remarks = codings[plane.pair.split], plane.remarks.copy()
        if coding.splits(plane.histogram):
            remarks["Binary masks were split into their connected objects"] += 1
        if plane.histogram.names is None and _ignores_negatives(plane.histogram, coding):
            remarks["Negative and NaN mask values are left out of every score"] += 1
        for name, count in coding.unknown(plane.histogram).items():
            remarks[f"'{name}' is not a class, so its pixels ({{}}) are ignored"] += count
        totals.update(remarks)
        for remark in remarks:
            concerned[remark].append(plane)
    for remark, total in totals.items():
        files = annotation_names(concerned[remark])
        yield f"{remark.replace('{}', f'{total:,}')}: {some(files, 3)}."


def _ignores_negatives(histogram: Histogram, coding: Coding) -> bool:
    return bool(
        histogram.values[0] < 0 and coding.legend.roles(histogram)[histogram.values < 0].any()
    )


def hints(
    deciding: Sequence[Summary], samples: Sequence[Sample], coding: Coding, options: ReadOptions
) -> Iterator[str]:
    """Options that the masks look as if they need."""
    histograms = [plane.histogram for plane in deciding]
    if options.scribbles or options.background or any(histogram.names for histogram in histograms):
        return
    values = set().union(*map(coding.legend.foreground, histograms))
    share = sum(s.foreground_pixels for s in samples) / sum(s.height * s.width for s in samples)
    is_white = coding.is_binary or WHITE in values
    if share > 0.5 and is_white and coding.legend.background == (0,):
        yield (
            f"{share:.0%} of the pixels are foreground, which is what the masks show in white. "
            "To find the dark parts instead, pass `dark_objects=True`."
        )


def leaks(samples: Sequence[Sample]) -> Iterator[str]:
    trained = {sample.digest for sample in samples if sample.split == "train"}
    if copies := [s.image for s in samples if s.split != "train" and s.digest in trained]:
        yield f"These held-out images are also training images, so not scored: {some(copies, 3)}."
