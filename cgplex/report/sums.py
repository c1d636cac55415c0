"""A pipeline with sums as a page: a panel for each sum, with its terms side by side."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from cgplex.operators.evidence import GREYS_PER_LOGIT, UNITS_PER_GREY, Curve
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.losses import Losses, spell_loss
from cgplex.pipeline.wording import Sentence, Wording
from cgplex.report.canvas import Canvas, Style
from cgplex.report.diagram import FILL_AND_BORDER, INK, PALE, SOFT_INK, CardKind
from cgplex.report.thumbnails import Thumbnails

COLUMN, GUTTER = 108, 16
PAGE_SHAPE = 2**0.5
"""The greatest height for a width, as of A4 paper."""

_PITCH = COLUMN + GUTTER
_LEAST_COLUMNS, _UNBROKEN_COLUMNS, _MOST_COLUMNS = 5, 9, 24
_LEAST_LEGEND = 1.8 * _PITCH
_MOST_BRANCH_STEPS = 4
_PAD, _INSET, _SPACE = GUTTER / 2, 4, 8
_STEP_PICTURE, _CURVE_HEIGHT = 32, 40
_LEAST_FULL_BAR = 0.05
"""A bar is full for the greatest loss in its sum, unless even that is slight."""
_UNITS_PER_LOGIT = GREYS_PER_LOGIT * UNITS_PER_GREY

_TITLE, _SIGN = Style(11, bold=True), Style(14, SOFT_INK, bold=True)
_TEXT, _STRONG, _NOTE = Style(9), Style(9, bold=True), Style(9, SOFT_INK)
_CALL, _SMALL = Style(8, bold=True), Style(7, SOFT_INK)
_VERDICT_INKS = {"for": "#0065a0", "against": "#b34d00"}
_PANEL_FILL, _FOR_FILL, _AGAINST_FILL = "#f3f4f6", "#d3e6f3", "#f8e1cf"


def draw_sums(pipeline: Pipeline, thumbnails: Thumbnails, losses: Losses | None) -> Canvas:
    """As many columns wide as gives the largest type on an upright page."""
    page = _Page(pipeline, thumbnails, losses)
    widest = max(len(step.inputs) + 1 for step in pipeline.steps if step.is_sum)
    best = page.draw(least := min(max(widest, _LEAST_COLUMNS), _UNBROKEN_COLUMNS))
    for columns in range(least + 1, _MOST_COLUMNS + 1):
        if columns * _PITCH >= _page_width(best):
            break
        best = min(best, page.draw(columns), key=_page_width)
    return best


def _page_width(canvas: Canvas) -> float:
    return max(canvas.width, canvas.height / PAGE_SHAPE)


@dataclass(frozen=True)
class _Column:
    """What leads to a picture stands above a row's common line, and the picture below it."""

    upper: Canvas
    lower: Canvas
    sign: str = ""


@dataclass(frozen=True)
class _Panel:
    title: str
    columns: Sequence[_Column]
    kind: CardKind = "node"
    group: object = None
    """Panels of different groups share no row. None goes with any."""


@dataclass(frozen=True)
class _Page:
    pipeline: Pipeline
    thumbnails: Thumbnails
    losses: Losses | None
    drawn: set[str] = field(default_factory=set)

    def draw(self, columns: int) -> Canvas:
        """The inputs and the result at a glance, and below them how the one leads to the other."""
        ends, sums = self._panels
        rows = [row for panels in (ends, sums) for row in _packed(panels, columns)]
        canvas = Canvas(max(_row_width(row, columns) for row in rows))
        spare = canvas.width - _row_width(rows[0], columns) - _SPACE
        legend = self._legend(spare if spare > _LEAST_LEGEND else canvas.width)
        for row in rows:
            has_legend = row is rows[0] and legend.width == spare
            top = canvas.height + _SPACE * bool(canvas.height)
            canvas.place(_row(row, columns, 0 if has_legend else canvas.width), 0, top)
            if has_legend:
                canvas.place(legend, canvas.width - spare, top)
        if legend.width != spare:
            canvas.place(legend, 0, canvas.height)
        return canvas

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.pipeline)

    @cached_property
    def _steps(self) -> dict[str, Step]:
        return {step.name: step for step in self.pipeline.steps}

    @cached_property
    def _panels(self) -> tuple[list[_Panel], list[_Panel]]:
        """The inputs and the result; and each target's sums, in layers."""
        wording, whole = self._wording, self.thumbnails.whole
        inputs = [
            self._tile(each.name, each.name, wording.source(each)) for each in self.pipeline.inputs
        ]
        if whole is not None:
            inputs.insert(
                0, _tile("the image", "framed: the part shown" * bool(self.thumbnails.note), whole)
            )
        panels: list[_Panel] = []
        order = [*(target for _, target, _ in wording.targets), None]
        sums = [step for step in self.pipeline.steps if step.is_sum]
        sums.sort(key=lambda step: order.index(wording.target_of(step)))
        for target, group in groupby(sums, wording.target_of):
            member = f"Member {target.member}, " if target and target.member else ""
            for step in group:
                panels += self._sum_panels(step, member, target)
        ends = self.pipeline.endpoints
        last = [step for end in ends for name in end.inputs for step in self._branch(name)]
        result = _Panel("Result", [*map(self._step_tile, (*last, *ends))], "endpoint")
        return [_Panel("Inputs", inputs, "input"), result], panels

    def _sum_panels(self, step: Step, member: str, group: object) -> Iterator[_Panel]:
        branches = [self._branch(name) for name in step.inputs]
        if early := [each for branch in branches for each in branch[:-_MOST_BRANCH_STEPS]]:
            yield _Panel(f"Towards {step.name}", [*map(self._step_tile, early)], group=group)
        curves, sentences = step.parameters["curves"], self._wording.sentences(step)
        limit = max(math.ceil(abs(h) / _UNITS_PER_LOGIT) for curve in curves for _, h in curve) or 1
        columns = []
        for index, branch in enumerate(branches):
            upper = self._branch_cards(step.inputs[index], branch[-_MOST_BRANCH_STEPS:])
            upper.place(_curve(curves[index], limit), 0, upper.height)
            lower = self._term(step, index, sentences[index])
            columns.append(_Column(upper, lower, "+" * bool(index)))
        bias = step.parameters["bias"] / _UNITS_PER_LOGIT
        total = self._tile(step.name, step.name, f"with a bias of {bias:+.1f}")
        title = f"{member}{step.name}: {self._wording.phrase(step)}"
        yield _Panel(title, [*columns, _Column(total.upper, total.lower, "=")], group=group)

    def _branch(self, name: str) -> list[Step]:
        """The steps that lead here from inputs and sums, but for those that are drawn already."""
        wanted, branch = {name}, []
        for step in reversed(self.pipeline.steps):
            if step.name in wanted and step.name not in self.drawn and not step.is_sum:
                wanted.update(step.inputs)
                branch.append(step)
        self.drawn.update(step.name for step in branch)
        return branch[::-1]

    def _branch_cards(self, name: str, branch: Sequence[Step]) -> Canvas:
        """Each card has an arrow to what is below it, if that reads it."""
        canvas = Canvas(COLUMN)
        cards, above = [], ""
        for step in branch:
            source = "" if step.inputs == (above,) else _sources(step)
            title = _title(step)
            cards.append(self._card(step.name, title, [source, self._wording.phrase(step)], "node"))
            above = step.name
        if not branch and name not in self._steps:
            cards = [self._card(name, name, ["an input"], "input")]
        elif not branch:
            what = "an earlier sum" if self._steps[name].is_sum else "a step of another term"
            cards = [self._card(name, name, [what], "inactive")]
        for number, card in enumerate(cards, 1):
            canvas.place(card, 0, canvas.height)
            top, middle = canvas.height, COLUMN / 2
            if number == len(cards) or branch[number - 1].name in branch[number].inputs:
                canvas.line([(middle, top), (middle, top + 7)], SOFT_INK, 0.8)
                head = [(middle - 2.5, top + 4), (middle, top + 7), (middle + 2.5, top + 4)]
                canvas.line(head, SOFT_INK, 0.8)
            canvas.height += _SPACE
        return canvas

    def _card(self, name: str, title: str, words: Sequence[str], kind: CardKind) -> Canvas:
        content, left = Canvas(COLUMN), _INSET
        content.paragraph(_INSET, _INSET - 1, title, _CALL, 1)
        top = content.height + 1
        if (picture := self.thumbnails.values.get(name)) is not None:
            content.picture(_INSET, top + 1, _STEP_PICTURE, picture[::2, ::2], PALE)
            left += _STEP_PICTURE + _INSET
        for paragraph in words:
            top = content.paragraph(left, top, paragraph, _SMALL, 1)
        card, (fill, border) = Canvas(COLUMN), FILL_AND_BORDER[kind]
        card.box(0, 0, COLUMN, content.height + _INSET, fill, color=border)
        card.place(content, 0, 0)
        return card

    def _term(self, step: Step, index: int, sentence: Sentence) -> Canvas:
        canvas = _pictured(self.thumbnails.terms.get((step.name, index)))
        if self.losses:
            losses, top = self.losses.terms[step.name], canvas.height
            loss = losses[index]
            share = (loss or 0) / max(_LEAST_FULL_BAR, *(x or 0 for x in losses))
            canvas.box(0, top, COLUMN, 3, PALE)
            if share * COLUMN >= 1:
                canvas.box(0, top, share * COLUMN, 3, INK)
            words = (
                "fails without it"
                if loss is None
                else f"worth {spell_loss(loss)} {self.losses.metric_name}"
            )
            canvas.text(0, top + 5, words, _STRONG)
        canvas.paragraph(0, canvas.height + 1, sentence.subject, _TEXT, -_INSET)
        colour = _VERDICT_INKS.get(sentence.verdict.split()[-1], INK)
        canvas.paragraph(0, canvas.height, sentence.verdict, _TEXT._replace(colour=colour), -_PAD)
        return canvas

    def _step_tile(self, step: Step) -> _Column:
        words = self._wording.phrase(step)
        if not set(step.inputs) <= set(words.replace(",", "").split()) and not step.joins_classes:
            words = f"{_sources(step)} {words}"
        if step.joins_classes:
            pairs = zip(step.inputs, self._wording.class_names(), strict=False)
            words += "".join(f"; {name} is {what}" for name, what in pairs)
        return self._tile(step.name, _title(step), words)

    def _tile(self, name: str, title: str, words: str) -> _Column:
        return _tile(title, words, self.thumbnails.values.get(name))

    def _legend(self, width: float) -> Canvas:
        paragraphs = [
            "A sum adds up terms, each read downwards. Its steps find something, and its curve "
            "turns their greys (across) into log odds (up). Blue counts for, and orange against.",
            "A step is drawn once, and named where it is used again. Sizes are in pixels of the "
            f"full image. {self.thumbnails.note}",
        ]
        if losses := self.losses:
            paragraphs.append(
                f"A term is worth the {losses.metric_name} that is lost without it, "
                f"{losses.describe()}."
            )
        canvas = Canvas(width)
        canvas.text(_PAD, _PAD - 2, "How to read this", _TITLE)
        for paragraph in paragraphs:
            canvas.paragraph(_PAD, canvas.height + _INSET, paragraph, _NOTE, _PAD)
        return canvas


def _title(step: Step) -> str:
    return f"{step.name}: {step.operator.name}"


def _sources(step: Step) -> str:
    return f"from {', '.join(dict.fromkeys(step.inputs))}:"


def _pictured(picture: np.ndarray | None) -> Canvas:
    canvas = Canvas(COLUMN)
    if picture is not None:
        canvas.picture(0, 0, COLUMN, picture, PALE)
        canvas.height += _INSET
    return canvas


def _tile(title: str, words: str, picture: np.ndarray | None) -> _Column:
    canvas = _pictured(picture)
    canvas.paragraph(0, canvas.height, title, _STRONG)
    canvas.paragraph(0, canvas.height, words, _NOTE)
    return _Column(Canvas(COLUMN), canvas)


def _curve(curve: Curve, limit: int) -> Canvas:
    """From its first knot to its last, and up and down to `limit` in log odds."""
    canvas, half = Canvas(COLUMN), _CURVE_HEIGHT / 2
    first, last, left = curve[0][0], curve[-1][0], _SMALL.width(f"+{limit}") + 2
    width = COLUMN - left
    for top, fill, label in ((0, _FOR_FILL, f"+{limit}"), (half, _AGAINST_FILL, f"−{limit}")):
        canvas.box(left, top, width, half, fill)
        canvas.text(0, top and _CURVE_HEIGHT - _SMALL.line_height, label, _SMALL)
    across, up = width / (last - first), half / (limit * _UNITS_PER_LOGIT)
    canvas.line([(left + (g - first) * across, half - h * up) for g, h in curve], INK, 1.3)
    canvas.text(left, _CURVE_HEIGHT, str(first), _SMALL)
    canvas.text(COLUMN, _CURVE_HEIGHT, str(last), _SMALL, "right")
    canvas.height += 2
    return canvas


def _packed(panels: Sequence[_Panel], columns: int) -> Iterator[list[_Panel]]:
    """The panels of each row, in their order."""
    row: list[_Panel] = []
    for panel in panels:
        groups = {each.group for each in (*row, panel)} - {None}
        if row and (len(groups) > 1 or sum(len(each.columns) for each in (*row, panel)) > columns):
            yield row
            row = []
        row.append(panel)
    yield row


def _count_lines(panels: Sequence[_Panel], columns: int) -> int:
    """A panel that is too long has a row of its own, and takes several lines there."""
    return math.ceil(len(panels[0].columns) / columns)


def _row_width(panels: Sequence[_Panel], columns: int) -> float:
    lines = _count_lines(panels, columns)
    return sum(math.ceil(len(p.columns) / lines) * _PITCH + _SPACE for p in panels) - _SPACE


def _row(panels: Sequence[_Panel], columns: int, least_width: float) -> Canvas:
    """Panels side by side, with their pictures in line."""
    lines = _count_lines(panels, columns)
    contents = [Canvas(math.ceil(len(panel.columns) / lines) * _PITCH) for panel in panels]
    contents[-1].width += max(least_width - _row_width(panels, columns), 0)
    for panel, content in zip(panels, contents, strict=True):
        content.paragraph(_PAD, _PAD - 2, panel.title, _TITLE, _PAD)
    for line in range(lines):
        parts = [_line_of(panel.columns, line, lines) for panel in panels]
        level = max(content.height for content in contents) + _SPACE
        level += max((column.upper.height for part in parts for column in part), default=0)
        for part, content in zip(parts, contents, strict=True):
            for number, column in enumerate(part):
                _place_column(content, column, _PAD + number * _PITCH, level)
    row, height = Canvas(-_SPACE), max(content.height for content in contents) + _PAD
    for panel, content in zip(panels, contents, strict=True):
        left, fill = row.width + _SPACE, FILL_AND_BORDER[panel.kind][0]
        row.box(left, 0, content.width, height, _PANEL_FILL if panel.kind == "node" else fill)
        row.place(content, left, 0)
        row.width = left + content.width
    return row


def _line_of(columns: Sequence[_Column], line: int, lines: int) -> Sequence[_Column]:
    length = math.ceil(len(columns) / lines)
    return columns[line * length : (line + 1) * length]


def _place_column(canvas: Canvas, column: _Column, left: float, level: float) -> None:
    canvas.place(column.upper, left, level - column.upper.height)
    canvas.place(column.lower, left, level)
    if column.sign:
        picture_or_text = column.lower.marks[0]
        middle = level + picture_or_text.points[0][1] - _SIGN.line_height / 2
        canvas.text(left - GUTTER / 2, middle, column.sign, _SIGN, "center")
