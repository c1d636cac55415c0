"""Sorting a folder's files into images and annotations, by their names."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from cgplex.dataset import names
from cgplex.dataset.dataset import Split
from cgplex.dataset.names import Role
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.records import RECORDS
from cgplex.errors import CgplexError

_BY_PRODUCTS = ("visualization", "visualisation", "viz")


@dataclass(frozen=True)
class Entry:
    """A file, and what its path says about it."""

    path: Path
    stem: str
    role: Role | None
    """What its folders say it is."""
    split: Split | None
    place: tuple[str, ...]
    """Its folders that name neither a role nor a split."""
    words: tuple[str, ...]
    """The other words in its folders' names: "plate", "2" for plate2_images."""


@dataclass(frozen=True)
class Layout:
    images: list[Entry]
    annotations: list[Entry]
    others: list[Entry]
    in_runs: list[Path] = field(default_factory=list)
    """Pictures that were left out, since they lie beside the files of a training run."""


def sort_files(folder: Path | None, options: ReadOptions) -> Layout:
    """Everything below `folder`, or below `images` and `masks` where those are given."""
    images = _given(folder, options.images, "`images`")
    masks = _given(folder, options.masks, "`masks`")
    folder = folder or images
    if folder is None:
        raise CgplexError("Give a folder, or both `images` and `masks`.")
    if images and masks and images.resolve() == masks.resolve():
        folder, images, masks = images, None, None
    in_runs: list[Path] = []
    found = _sorted(list(_entries(images or folder, "image" if images else None, masks, in_runs)))
    if not (found.images or masks or any(map(_is_result, found.annotations))):
        # As in annotations/a.png beside annotations/a.json.
        roleless = _sorted([replace(entry, role=None) for entry in found.annotations])
        found = roleless if roleless.images and roleless.annotations else found
    if masks and masks.is_file():
        beside = Layout([], [_entry(masks, (), "mask")], [])
    elif masks:
        beside = Layout([], [], [])
        for entry in _entries(masks, "mask", images, in_runs):
            (beside.annotations if _is_data(entry.path) else beside.others).append(entry)
    elif images and images != folder:
        beside = _sorted(list(_entries(folder, None, images, in_runs)))
    else:
        beside = Layout([], [], [])
    annotations = beside.annotations + ([] if masks else found.annotations)
    others = [e for e in found.others if not (masks and is_annotation(e))]
    others += found.annotations if masks else []
    others += filter(is_annotation, beside.others)
    return Layout(found.images, _one_voc_kind(annotations, options.task), others, in_runs)


def is_annotation(entry: Entry) -> bool:
    """Whether its name or its folders say so."""
    return entry.role == "mask" or names.without_mask_word(entry.stem) != entry.stem


def _is_result(entry: Entry) -> bool:
    return (entry.path.parent.parent / RECORDS).is_dir() and entry.path.parent.name == "masks"


def _given(folder: Path | None, given: str | None, flag: str) -> Path | None:
    if not given:
        return None
    for path in (*([folder / given] if folder else []), Path(given)):
        if path.exists():
            return path
    raise CgplexError(f"{flag} {given}: does not exist.")


def _entries(
    root: Path, role: Role | None, elsewhere: Path | None, in_runs: list[Path]
) -> Iterator[Entry]:
    """The files below `root`, without those that the other of `images` and `masks` names."""
    skipped = None
    if elsewhere and elsewhere.resolve().is_relative_to(root.resolve()):
        skipped = elsewhere.resolve().relative_to(root.resolve())
    paths, pictures = names.apart_from_runs(names.walk(root), root)
    in_runs += pictures
    shows_masks = cache(_shows_masks)
    for path in paths:
        below = path.relative_to(root)
        is_elsewhere = skipped and skipped.parts and below.is_relative_to(skipped)
        if not is_elsewhere and (path.parent == root or not shows_masks(path.parent)):
            yield _entry(path, below.parts[:-1], role)


def _shows_masks(folder: Path) -> bool:
    """Whether a folder holds what `predict` derives from the masks/ beside it.

    Pictures are known without the folder's record, which is hidden and so easily left behind.
    """
    if folder.name == "outlines":
        return all((folder.parent / name).is_dir() for name in ("masks", RECORDS))
    return folder.name in ("overlays", "disagreement") and (folder.parent / "masks").is_dir()


def _entry(path: Path, folders: tuple[str, ...], role: Role | None) -> Entry:
    split, place, words = None, list[str](), list[str]()
    for folder in folders:
        role, its_split = names.role_within(role, folder), names.folder_split(folder)
        if not its_split and not (role and names.folder_role(folder) == role):
            place.append(names.plain(folder))
        split = its_split or split
        words += names.other_words(folder)
    return Entry(path, names.stem(path), role, split, tuple(place), tuple(words))


def _sorted(entries: list[Entry]) -> Layout:
    layout = Layout([], [], [])
    masked = {entry.stem for entry in entries if entry.role == "mask"}
    unmasked = {entry.stem for entry in entries if entry.role != "mask"}
    for entry in entries:
        if not _is_data(entry.path) or set(entry.words) & set(_BY_PRODUCTS):
            layout.others.append(entry)
            continue
        bare = names.without_mask_word(entry.stem)
        # images/cell_seg.png is an image after all if masks/cell_seg.png annotates it.
        is_own_name = entry.role == "image" and entry.stem in masked and bare not in unmasked
        is_mask = entry.role == "mask" or (bare != entry.stem and not is_own_name)
        is_image = names.is_image(entry.path) and not is_mask
        (layout.images if is_image else layout.annotations).append(entry)
    return layout


def _is_data(path: Path) -> bool:
    if path.suffix.lower() != ".zip":
        return names.is_image(path) or path.suffix.lower() in names.SHAPE_EXTENSIONS
    from cgplex.dataset.imagej import is_roi_member

    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return True  # Reading it will say what is wrong.
    return not members or any(map(is_roi_member, members))


def _one_voc_kind(annotations: list[Entry], task: str) -> list[Entry]:
    """PASCAL VOC annotates each image twice: keep the folder that suits the task."""
    kinds = ("SegmentationClass", "SegmentationObject")
    if not set(kinds) <= {entry.path.parent.name for entry in annotations}:
        return annotations
    unwanted = kinds[task != "instance"]
    return [entry for entry in annotations if entry.path.parent.name != unwanted]
