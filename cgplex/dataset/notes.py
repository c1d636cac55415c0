"""What the user is told about a folder that could be read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cgplex.dataset.coding import Coding
from cgplex.dataset.dataset import Sample
from cgplex.dataset.marks import WHITE, Inventory
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.survey import Surveyed, planes_of
from cgplex.messages import some


def file_notes(surveyed: Sequence[Surveyed], codings: dict[str, Coding]) -> Iterator[str]:
    """Each remark once, with the files that it concerns."""
    totals, files = Counter[str](), defaultdict(list)
    for item in surveyed:
        coding, remarks = codings[item.pair.split], item.remarks.copy()
        for plane in item.planes:
            if coding.splits(plane.stock):
                remarks["Binary masks were split into their connected objects"] += 1
            if plane.stock.names is None and _ignores_negatives(plane.stock, coding):
                remarks["Negative and NaN mask values are left out of every score"] += 1
            for name, count in coding.unknown(plane.stock).items():
                remarks[f"'{name}' is not a class, so its pixels ({{}}) are ignored"] += count
        totals.update(remarks)
        for remark in remarks:
            files[remark].append(item.pair.annotation_name)
    for remark, total in totals.items():
        yield f"{remark.replace('{}', f'{total:,}')}: {some(files[remark], 3)}."


def _ignores_negatives(stock: Inventory, coding: Coding) -> bool:
    return bool(stock.values[0] < 0 and coding.legend.roles(stock)[stock.values < 0].any())


def hints(
    deciding: Sequence[Surveyed], samples: Sequence[Sample], coding: Coding, options: ReadOptions
) -> Iterator[str]:
    """Options that the masks look as if they need."""
    stocks = [plane.stock for plane in planes_of(deciding)]
    if options.scribbles or options.background or any(stock.names for stock in stocks):
        return
    values = set().union(*map(coding.legend.foreground, stocks))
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
