"""What the names of files and folders say: image or mask, and which split."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Literal

from cgplex.dataset.model import Split
from cgplex.errors import CgplexError
from cgplex.files import PathLike

Role = Literal["image", "mask"]

IMAGE_EXTENSIONS = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".btf", ".tf8", ".bmp"),
    *(".gif", ".webp"),
)
SHAPE_EXTENSIONS = (".roi", ".zip", ".json", ".geojson")

SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_IMAGE_WORDS = "images?|imgs?|raw|inputs?|originals?|photos?|pictures?|frames?"
_MASK_WORDS = (
    "masks?|labels?|annotations?|gts?|segs?|segmentations?|ground[ _-]?truths?|rois?|roiset"
)
_MASK_FOLDER_WORDS = f"{_MASK_WORDS}|truth|anns?|annot|targets?|scribbles?|geojson"
_MASK_SUFFIX = re.compile(rf"(^|[ _.-]+)(cp_)?({_MASK_WORDS}|scribbles?)$", re.I)
_MASK_PREFIX = re.compile(r"^(masks?|roiset)([ _.-]+|(?=\d))", re.I)
_ROLE_WORD = re.compile(
    rf"^({_IMAGE_WORDS}|{_MASK_WORDS})([ _.-]+|(?=\d)|$)|[ _.-]+({_IMAGE_WORDS})$", re.I
)
_EXTENSION = re.compile(f"({'|'.join(map(re.escape, (*IMAGE_EXTENSIONS, '.ome')))})+$", re.I)


def find_images(folder: PathLike) -> list[Path]:
    """The images in and below a folder, sorted, without masks and clutter."""
    root = Path(folder)
    return [
        path
        for path in walk(root)
        if is_image(path)
        and without_mask_word(stem(path)) == stem(path)
        and reduce(role_within, path.relative_to(root).parts[:-1], None) != "mask"
    ]


def walk(root: Path) -> Iterator[Path]:
    """Every visible file below `root`, in order. Links are followed, but never in a circle."""
    if not root.is_dir():
        raise CgplexError(f"{root}: {'is not a folder' if root.exists() else 'does not exist'}.")
    return _walk(root, frozenset())


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError as error:
        raise CgplexError(f"{folder}: cannot be opened: {error.strerror}.") from error
    for name, is_folder in entries:
        if name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir"):
            continue
        if not is_folder:
            yield folder / name
        elif not os.access(folder / name / "model.json", os.F_OK):  # A run's pictures are not data.
            yield from _walk(folder / name, above | {real})


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_EXTENSIONS


def stem(path: Path) -> str:
    """A file's name without extensions such as .ome.tif, with accents spelled one way."""
    return plain(path.stem)


def plain(name: str) -> str:
    return _EXTENSION.sub("", unicodedata.normalize("NFC", name))


def without_mask_word(name: str) -> str:
    bare, found = _MASK_SUFFIX.subn("", name)
    return _EXTENSION.sub("", bare if found else _MASK_PREFIX.sub("", name))


def loose(name: str) -> str:
    """What is left of a stem when letter case and words such as "img" do not count."""
    return _ROLE_WORD.sub("", name).casefold()


def folder_role(name: str) -> Role | None:
    text = " ".join(_words(name))
    if re.search(rf"\b({_MASK_FOLDER_WORDS})\b", text) and "label free" not in text:
        return "mask"
    return "image" if re.search(rf"\b({_IMAGE_WORDS})\b", text) else None


def role_within(outer: Role | None, name: str) -> Role | None:
    """The role of a folder inside one with the role `outer`.

    Its own name counts, except that masks/img_1/ holds the masks of one image.
    """
    role = folder_role(name)
    return outer if not role or (outer == "mask" and other_words(name)) else role


def folder_split(name: str) -> Split | None:
    """The split that a folder holds: stage1_test is one, but "tensile test" is not."""
    fillers = ("set", "data", "dataset", "split", "stage")
    is_plain = all(word.isdecimal() or word in fillers for word in other_words(name))
    return split_named(name) if is_plain or folder_role(name) else None


def split_named(name: str) -> Split | None:
    """The split in a name such as Train, val2017 or test_images."""
    found = {SPLITS[word] for word in _words(name) if word in SPLITS}
    return found.pop() if len(found) == 1 else None


def other_words(name: str) -> tuple[str, ...]:
    """The words of a folder's name that tell neither its role nor its split."""
    return tuple(word for word in _words(name) if not (folder_role(word) or word in SPLITS))


def _words(name: str) -> list[str]:
    name = unicodedata.normalize("NFC", name)
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[A-Z]{3})(?=[A-Z][a-z]{3})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())
