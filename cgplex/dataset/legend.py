"""Which of the user's values are background, which are ignored and which are foreground."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cgplex.dataset.marks import COLOUR, WHITE, Inventory, parse_value, shade_distance, spell_value
from cgplex.dataset.model import IGNORE
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError, did_you_mean
from cgplex.messages import some

BINARY_VALUES = frozenset((1, WHITE, 65535))
_SAME_SHADE = 32
_MOST_SHADES = 256


@dataclass(frozen=True)
class Legend:
    """One reading of the values, for all the masks of a folder."""

    by_colour: bool = False
    """Palette masks are read by their colours, not their indices."""
    background: tuple[int, ...] = (0,)
    ignored: tuple[int, ...] = ()
    kept: tuple[int, ...] | None = None
    """The values that --label picks."""
    names: dict[int, str] = field(default_factory=dict)
    shades: tuple[int, ...] = ()
    """The values that approximate ones are taken for."""

    def values(self, stock: Inventory) -> np.ndarray:
        if stock.approximate:
            shades = [_shade(value, self.shades) for value in stock.values.tolist()]
            # What one mask tells apart must stay apart, even if both lie near one shade.
            return np.array(shades) if len(set(shades)) == len(shades) else stock.values
        return stock.colours if self.by_colour and stock.colours is not None else stock.values

    def roles(self, stock: Inventory) -> np.ndarray:
        """IGNORE, 0 or 1 for each value."""
        values = self.values(stock)
        if stock.names is not None:  # Outlines were chosen by name before they were painted.
            return np.sign(values).astype(np.int32)
        drawn = ~_among(values, self.background)
        if self.kept is not None:
            drawn &= _among(values, self.kept)
        ignored = (values < 0) | _among(values, self.ignored)
        return np.where(ignored, IGNORE, drawn).astype(np.int32)

    def foreground(self, stock: Inventory) -> set[int]:
        return set(self.values(stock)[self.roles(stock) > 0].tolist())


def _among(values: np.ndarray, few: tuple[int, ...]) -> np.ndarray:
    """`np.isin` without its overhead, which dominates a folder of many small masks."""
    return (values[:, None] == np.array(few, np.int64)).any(axis=1)


def make_legend(
    stocks: Sequence[Inventory],
    options: ReadOptions,
    names: dict[int, str],
    notes: list[str],
    shades: Sequence[int] = (),
) -> Legend:
    """Decide from these masks, and add to `notes` what was decided.

    `shades` are values that are known to be meant, such as a trained model's classes.
    """
    masks = [stock for stock in stocks if stock.names is None]
    if options.scribbles and len(masks) < len(stocks):
        raise CgplexError("--scribbles reads mask images, but these annotations are outlines.")
    palettes = [stock for stock in masks if stock.colours is not None]
    given = (*options.label, *options.ignore, options.background or "")
    by_colour = options.dark_objects or any(text.startswith("#") for text in given)
    if not by_colour and _palettes_only_list_colours(palettes):
        by_colour = True
        notes.append("Palette masks are read by their colours, with black as background.")
    legend = Legend(
        by_colour=by_colour,
        ignored=_values(options.ignore, names),
        kept=_values(options.label, names) if options.label else None,
        names=names,
        shades=_shades(masks, [*shades, *_values(given, names)]),
    )
    if not (by_colour or options.ignore) and _has_void(palettes):
        legend = replace(legend, ignored=(WHITE,))
        notes.append("Palette index 255 is ignored, as in PASCAL VOC; --ignore none keeps it.")
    if options.scribbles:
        return replace(legend, background=(1,), ignored=(0, *legend.ignored))
    return replace(legend, background=_background(legend, masks, options, notes))


def check_names(
    options: ReadOptions, legend: Legend, stocks: Iterable[Inventory], drawn: set[str]
) -> None:
    """Refuse a --label or --ignore that is surely a slip. `drawn` has the outlines' classes."""
    values = {v for stock in stocks if stock.names is None for v in legend.values(stock).tolist()}
    known = sorted(drawn) + [legend.names.get(v) or spell_value(v) for v in sorted(values)]
    folded = {name.casefold() for name in (*drawn, *legend.names.values())}
    for flag, given in (("--label", options.label), ("--ignore", options.ignore)):
        for text in given:
            value = parse_value(text)
            # An ignore value that happens not to occur does no harm.
            is_harmless = flag == "--ignore" and (text == "none" or value is not None)
            if not (is_harmless or text.casefold() in folded or value in values):
                raise CgplexError(
                    f"{flag} {text}: no annotation has this class.{did_you_mean(text, known)} "
                    f"They have: {some(known, 30)}."
                )


def _values(given: Iterable[str], names: dict[int, str]) -> tuple[int, ...]:
    named = {name.casefold(): value for value, name in names.items()}
    values = (named.get(text.casefold(), parse_value(text)) for text in given)
    return tuple(value for value in values if value is not None)


def _shades(masks: Sequence[Inventory], known: Sequence[int]) -> tuple[int, ...]:
    """One value for each group of close ones, since each JPEG shifts a colour in its own way."""
    areas = Counter[int]()
    for stock in masks:
        if stock.approximate:
            areas.update(dict(zip(stock.values.tolist(), stock.counts.tolist(), strict=True)))
    shades = [value for value in known if 0 <= value <= WHITE or value >= COLOUR]
    for value, _ in areas.most_common(_MOST_SHADES):
        if _shade(value, shades) not in shades:
            shades.append(value)
    return tuple(shades)


def _shade(value: int, shades: Sequence[int]) -> int:
    nearest = min(shades, key=lambda shade: shade_distance(shade, value), default=value)
    return nearest if shade_distance(nearest, value) <= _SAME_SHADE else value


def _palettes_only_list_colours(palettes: Sequence[Inventory]) -> bool:
    """Whether the indices are an accident of saving, as after a PNG optimiser or in a GIF."""
    shown = {
        (int(index), int(colour))
        for stock in palettes
        if stock.colours is not None
        for index, colour in zip(stock.values, stock.colours, strict=True)
    }
    colours, indices = {colour for _, colour in shown}, {index for index, _ in shown}
    if any(s.colours is not None and len(set(s.colours)) < len(s.values) for s in palettes):
        return False
    zero = {colour for index, colour in shown if index == 0}
    if len(zero) == 1 and zero != {0}:
        # Index 0 is never black. If it also fills most of the masks, it is the background.
        area = sum(int(stock.counts.sum()) for stock in palettes)
        share = sum(int(s.counts[0]) for s in palettes if s.values[0] == 0) / area
        return 0 in colours and share < 0.5
    is_shuffled = len(shown) > len(indices) and len(colours) < len(shown)
    return is_shuffled and 0 in colours


def _has_void(palettes: Sequence[Inventory]) -> bool:
    if any(WHITE - 1 in stock.values for stock in palettes):  # The 255th of many objects.
        return False
    return any(WHITE in stock.values and (stock.values > 0).sum() > 1 for stock in palettes)


def _background(
    legend: Legend, masks: Sequence[Inventory], options: ReadOptions, notes: list[str]
) -> tuple[int, ...]:
    if options.background is not None:
        if not (given := _values([options.background], legend.names)):
            raise CgplexError(
                f"--background takes a number or #rrggbb, not {options.background!r}."
            )
        return given
    present = {value for stock in masks for value in legend.values(stock).tolist() if value >= 0}
    if options.dark_objects:
        is_binary = all((stock.values > 0).sum() <= 1 for stock in masks)
        return (WHITE, 65535, 1) if is_binary else (WHITE, 65535)
    present -= set(legend.ignored) - {0}
    if 0 in present or len(present) < 2 or legend.kept is not None:
        return (0,)
    is_colour = max(present) >= COLOUR
    if is_colour and WHITE in present:
        notes.append("No mask has any black, so white is the background.")
        return (WHITE,)
    if options.task == "multiclass" and not is_colour:
        notes.append(f"No mask holds 0, so {min(present)} is the background; see --background.")
        return (min(present),)
    if not is_colour and (options.task == "instance" or len(present) > 32):
        return (0,)  # Objects that fill the image.
    totals = {v: sum(int(s.counts[legend.values(s) == v].sum()) for s in masks) for v in present}
    largest = max(totals, key=totals.__getitem__)
    fills_most = 2 * totals[largest] > sum(totals.values())
    example = f"'{spell_value(largest)}'" if fills_most else "VALUE"
    raise CgplexError(
        f"No mask holds 0 or black, only {some(map(spell_value, sorted(present)))}. If one is the "
        f"background, name it: --background {example}. If objects or classes fill the images, "
        "pass --background 0."
    )
