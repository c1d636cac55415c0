"""Which image files the user's files and folders stand for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from cgplex.dataset import names
from cgplex.dataset.records import RECORDS
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.io.unread import is_store
from cgplex.messages import counted, some
from cgplex.prediction.fingerprints import identity
from cgplex.prediction.layout import RESULT_FOLDERS, TABLES

_SURELY_MASKS = re.compile(r"masks|labels|annotations|ground[ _-]?truth|scribbles", re.I)


def find_inputs(inputs: PathLike | Iterable[PathLike]) -> tuple[list[Path], tuple[str, ...]]:
    """Each image once, in the order given, and notes on what folders held besides.

    Images in formats that cgplex does not read are among them, so that each fails by name.
    """
    paths, annotations, in_runs = list[Path](), list[Path](), list[Path]()
    for given in map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs):
        if given.is_dir() and not is_store(given):
            images, masks, pictures = _in_folder(given)
            paths += images
            annotations += masks
            in_runs += pictures
        elif given.exists():
            paths.append(given)
        else:
            raise CgplexError(f"{given}: does not exist.")
    if not paths:
        raise CgplexError("There is nothing to predict. Name an image file, or a folder of them.")
    unique: dict[str, Path] = {}
    for path in paths:
        unique.setdefault(identity(path), path)
    notes = names.run_notes([path for path in in_runs if identity(path) not in unique])
    if annotations := [path for path in annotations if identity(path) not in unique]:
        notes.append(
            f"Left out {counted(len(annotations), 'file')} named as annotations: "
            f"{some(annotations, 3)}. To predict such a file, name it."
        )
    return list(unique.values()), tuple(notes)


def _in_folder(folder: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """The images, the annotations and the pictures in runs. Earlier results are none of these."""
    holds_results = cache(_holds_results)
    paths, in_runs = names.apart_from_runs(names.walk(folder), folder)
    found = [path for path in paths if names.is_image(path) or names.is_unread_image(path)]
    files = [path for path in found if not holds_results(path.parent)]
    masks = _annotations([path.relative_to(folder) for path in files])
    images = [path for path in files if path.relative_to(folder) not in masks]
    if not images and found:
        raise CgplexError(
            f"{folder}: holds no images, only annotations or results. To predict a file anyway, "
            "name it."
        )
    if not images:
        raise CgplexError(" ".join([f"{folder}: holds no images.", *names.run_notes(in_runs)]))
    return images, [folder / path for path in sorted(masks)], in_runs


def _holds_results(folder: Path) -> bool:
    """The record is hidden, so a copy of a results folder may have only the tables."""
    folder = folder.resolve()
    return folder.name in RESULT_FOLDERS and (
        (folder.parent / RECORDS).is_dir()
        or all((folder.parent / table).is_file() for table in TABLES)
    )


def _annotations(files: Sequence[Path]) -> set[Path]:
    """Of the files that are named as masks, those that have something to annotate.

    slide_ROI.tif and GT/a.tif are images in their own right where there is no slide.tif or a.tif.
    """
    in_mask_folders, suffixed, stems = defaultdict(list), [], set()
    for path in files:
        if folder := names.mask_folder(path):
            in_mask_folders[folder].append(path)
        elif names.is_named_as_mask(path):
            suffixed.append(path)
        else:
            stems.add(names.loose(names.stem(path)))

    suffixed_stems = set(map(names.stem, suffixed))

    def has_image(name: str) -> bool:
        bare = names.without_mask_word(name)
        return (names.loose(bare) in stems or bare in suffixed_stems) if bare else bool(stems)

    # Where a_mask annotates a, b_mask is a mask too, whose image lies elsewhere.
    used = {_affix(name) for name in suffixed_stems if has_image(name)}
    used.update(filter(_SURELY_MASKS.search, map(_affix, suffixed_stems)))
    masks = {path for path in suffixed if _affix(names.stem(path)) in used}
    for folder, paths in in_mask_folders.items():
        # One mask for each object: the image's name is then that of a folder.
        folders = {names.plain(part) for path in paths for part in path.parts[:-1]}
        if (
            any(map(_SURELY_MASKS.search, folder.parts))
            or any(has_image(names.stem(path)) for path in paths)
            or any(has_image(name) for name in folders if names.without_mask_word(name))
        ):
            masks.update(paths)
    return masks


def _affix(name: str) -> str:
    """What marks a stem as a mask's."""
    return name.replace(names.without_mask_word(name), "", 1)
