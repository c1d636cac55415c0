"""Pairing the masks in a results folder with the images that they were predicted from."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from cgplex.dataset import names
from cgplex.dataset.layout import Entry, Layout
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.records import LEDGER, Record, Records, digest, read_records
from cgplex.messages import counted, some

_MOST_NAMED = 20


class Origin(NamedTuple):
    name: str
    """That of the image's results, which may be numbered."""
    image: Entry


@dataclass
class Traced:
    """What the results folders among a layout's files say about their masks."""

    sources: dict[Path, Origin | None] = field(default_factory=dict)
    """For each recorded mask; None if `problems` says why its image was not found."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    options: ReadOptions | None = None


def by_results_folder(annotations: Sequence[Entry]) -> dict[Path, list[Entry]]:
    """Those annotations that lie where `predict` puts masks or outlines."""
    root_of, found = cache(_results_folder), defaultdict(list)
    for entry in annotations:
        if root := root_of(entry.path.parent):
            found[root].append(entry)
    return found


def _results_folder(parent: Path) -> Path | None:
    parent = _named(parent)
    is_one = parent.name in ("masks", "outlines") and os.access(parent.parent / LEDGER, os.F_OK)
    return parent.parent if is_one else None


def _named(folder: Path) -> Path:
    """Links are kept where they can be: masks/ may be one to another disk."""
    return folder.resolve() if folder.name in ("", "..") else folder


def trace_sources(layout: Layout, options: ReadOptions) -> Traced:
    """A mask that no record lists is left to be paired by its name."""
    folders = by_results_folder(layout.annotations)
    if not folders:
        return Traced()
    records = {root: read_records(root) for root in folders}
    results = {entry for annotations in folders.values() for entry in annotations}
    # An image may have been predicted although it is named like a mask.
    rest = [e for e in (*layout.annotations, *layout.others) if e not in results]
    finder = _Finder(
        [*layout.images, *(entry for entry in rest if names.is_image(entry.path))],
        [record for its in records.values() for record in its.images],
        layout.images if options.images else [],
    )
    traced, readings = Traced(), []
    for root, annotations in folders.items():
        if listed := list(_listed(annotations, records[root])):
            _trace_folder(root, listed, records[root], finder, traced)
            readings.append(records[root].reading)
            if not options.masks:
                traced.problems += _edited_outlines(root, listed, records[root])
    if readings and all(reading == readings[0] for reading in readings):
        _take_reading(readings[0], options, traced)
    return traced


def _listed(annotations: Sequence[Entry], records: Records) -> Iterator[tuple[Entry, Record]]:
    """The extension does not count: an editor may have saved a mask in another format."""
    known = {_key(Path(file)): record for record in records.images for file in record.files}
    for entry in annotations:
        if record := known.get(_key(entry.path)):
            yield entry, record


def _key(path: Path) -> tuple[str, str]:
    return _named(path.parent).name, unicodedata.normalize("NFC", path.stem)


def _trace_folder(
    root: Path,
    listed: Sequence[tuple[Entry, Record]],
    records: Records,
    finder: "_Finder",
    traced: Traced,
) -> None:
    missing, changed, namesakes = list[str](), list[str](), list[Path]()
    for entry, record in listed:
        image = finder.same_content(record)
        if not image and (image := finder.namesake(record)):
            namesakes.append(image.path)
        image = image or finder.where_it_was(record)
        traced.sources[entry.path] = Origin(record.name, image) if image else None
        if not image:
            lost = changed if os.access(record.source, os.F_OK) else missing
            lost.append(f"{record.source} (for {entry.path.name})")
    if missing:
        traced.problems.append(
            f"{root}: was predicted from images that are missing: {some(missing, _MOST_NAMED)}. "
            "Name the folder that holds them now with `images`, or remove their masks."
        )
    if changed:
        traced.problems.append(
            f"{root}: was predicted from images that have changed since, or cannot be read: "
            f"{some(changed, _MOST_NAMED)}. Predict them again, or remove their masks. If the "
            "masks still fit, name the images' folder with `images`."
        )
    if namesakes:
        traced.notes.append(
            "These images have the names of the masks, but are not the files that were "
            f"predicted: {some(namesakes, 3)}."
        )
    edited = sum(_is_edited(entry.path, records) for entry, _ in listed)
    rest = " The others are a model's own predictions: remove any that you have not checked."
    traced.notes.append(
        f"{root} holds results, which are paired with the images that they came from. "
        f"Corrected since: {edited:,} of {counted(len(listed), 'annotation')}."
        + rest
        * (edited < len(listed))
    )


def _is_edited(path: Path, records: Records) -> bool:
    place = f"{_named(path.parent).name}/{path.name}"
    return _content(path) not in records.written.get(place, ())


def _edited_outlines(
    root: Path, listed: Sequence[tuple[Entry, Record]], records: Records
) -> list[str]:
    """Corrections that would be passed over, since it is the masks that are read."""
    edited = [
        path
        for entry, record in listed
        for path in (root / file for file in record.files if file.startswith("outlines/"))
        if path.is_file() and _is_edited(path, records) and not _is_edited(entry.path, records)
    ]
    problem = (
        f"{some(edited, 3)}: corrected, but not in the mask. Say which to read, with "
        f"`masks={root / 'outlines'}` or `masks={root / 'masks'}`."
    )
    return [problem] if edited else []


def _take_reading(recorded: dict[str, Any], options: ReadOptions, traced: Traced) -> None:
    """Whoever names the task, as a model does that is evaluated, says how the files are read."""
    if options.task != "auto" or options.scribbles or options.dark_objects:
        return
    usual = ReadOptions()
    taken = {
        name: value
        for name, value in recorded.items()
        if value and hasattr(usual, name) and getattr(options, name) == getattr(usual, name)
    }
    if taken:
        spelled = (
            f"`{name}='{','.join(map(str, value)) if isinstance(value, list) else value}'`"
            for name, value in taken.items()
        )
        traced.notes.append(f"Kept from the model that predicted them: {' '.join(spelled)}.")
    # Later names win, so a user's own leave the other classes theirs.
    taken["class_name"] = (*recorded.get("class_name", ()), *options.class_name)
    traced.options = replace(options, **taken)


class _Finder:
    """Looks for the file that was predicted, which its content identifies."""

    def __init__(self, images: list[Entry], records: list[Record], given: list[Entry]) -> None:
        self._images, self._records, self._given = images, records, given
        self._content = cache(_content)
        self._by_place = {_identity(image.path): image for image in images}

    def same_content(self, record: Record) -> Entry | None:
        """Among the images at hand. Of identical ones, the one whose path ends most alike."""
        image = self._by_place.get(record.source)
        if image and self._content(image.path) == record.digest:
            return image
        was = PureWindowsPath(record.source).parts[::-1]
        return max(
            self._by_content.get(record.digest, ()),
            key=lambda image: [a == b for a, b in zip(image.path.parts[::-1], was, strict=False)],
            default=None,
        )

    def namesake(self, record: Record) -> Entry | None:
        """Under `images`, the one image of its name, unless another mask came from that."""
        found = self._strangers.get(names.plain(record.name), [])
        return found[0] if len(found) == 1 else None

    def where_it_was(self, record: Record) -> Entry | None:
        path = Path(record.source)
        if self._content(path) != record.digest:
            return None
        return Entry(path, names.stem(path), "image", None, (), ())

    @cached_property
    def _by_content(self) -> dict[str | None, list[Entry]]:
        sizes = {record.stamp.partition(" ")[0] for record in self._records}
        found = defaultdict(list)
        for image in self._images:
            with suppress(OSError):  # Then it is not the file, and its mask is reported.
                if str(image.path.stat().st_size) in sizes:
                    found[self._content(image.path)].append(image)
        return found

    @cached_property
    def _strangers(self) -> dict[str, list[Entry]]:
        known = {image for r in self._records for image in self._by_content.get(r.digest, ())}
        found = defaultdict(list)
        for image in self._given:
            if image not in known:
                found[image.stem].append(image)
        return found


def _identity(path: Path) -> str:
    return str(path.parent.resolve() / path.name)


def _content(path: Path) -> str | None:
    try:
        return digest(path) if path.is_file() else None
    except OSError:
        return None
