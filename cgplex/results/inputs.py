"""Which image files the user's files and folders stand for."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from cgplex.dataset.names import find_images, is_image, walk
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.messages import counted, some
from cgplex.results.fingerprints import identity
from cgplex.results.layout import RECORDS, RESULT_FOLDERS


def find_inputs(inputs: PathLike | Iterable[PathLike]) -> tuple[list[Path], tuple[str, ...]]:
    """Each image once, in the order given, and notes on what folders held besides."""
    paths: list[Path] = []
    annotations: list[Path] = []
    for given in map(Path, [inputs] if isinstance(inputs, str | os.PathLike) else inputs):
        if given.is_dir():
            images, left_out = _in_folder(given)
            paths += images
            annotations += left_out
        elif given.exists():
            paths.append(given)
        else:
            raise CgplexError(f"{given}: does not exist.")
    if not paths:
        raise CgplexError("There is nothing to predict. Name an image file, or a folder of them.")
    unique: dict[str, Path] = {}
    for path in paths:
        unique.setdefault(identity(path), path)
    annotations = [path for path in annotations if identity(path) not in unique]
    note = (
        f"Left out {counted(len(annotations), 'file')} named as annotations: "
        f"{some(annotations, 1)}. To predict such a file, name it."
    )
    return list(unique.values()), (note,) if annotations else ()


def _in_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images, and the files that are taken for annotations. Earlier results are neither."""

    @cache
    def holds_results(parent: Path) -> bool:
        parent = parent.resolve()
        return parent.name in RESULT_FOLDERS and (parent.parent / RECORDS).is_dir()

    files = [path for path in walk(folder) if is_image(path) and not holds_results(path.parent)]
    known = set(find_images(folder))
    images = [path for path in files if path in known]
    if not images and (files or holds_results(folder)):
        raise CgplexError(
            f"{folder}: holds no images, only annotations or results. To predict a file anyway, "
            "name it."
        )
    if not images:
        raise CgplexError(f"{folder}: holds no images.")
    return images, [path for path in files if path not in known]
