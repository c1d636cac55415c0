"""What the names of files and folders say: image or mask, and which split."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from pathlib import Path
from typing import Literal

from cgplex.dataset.dataset import Split
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.io.unread import COMPRESSED, UNREAD_EXTENSIONS, is_dicom, is_store
from cgplex.messages import counted, some
from cgplex.run_folder import CHECKPOINT_FILE, GENOME_FILE, HISTORY_FILE, MODEL_FILE, REPORT_FILE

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
        for path in apart_from_runs(walk(root), root)[0]
        if is_image(path) and not is_named_as_mask(path.relative_to(root))
    ]


def is_named_as_mask(path: Path) -> bool:
    """By its own name, or by those of the folders in `path`."""
    return bool(mask_folder(path)) or without_mask_word(stem(path)) != stem(path)


def mask_folder(path: Path) -> Path | None:
    """The innermost folder in `path` that is named for masks, if that makes the file a mask."""
    if reduce(role_within, path.parts[:-1], None) != "mask":
        return None
    return next(folder for folder in path.parents if folder_role(folder.name) == "mask")


def walk(root: Path) -> Iterator[Path]:
    """Every visible file below `root`, in order. Links are followed, but never in a circle.

    A Zarr folder counts as one file.
    """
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
        if is_folder and not is_store(folder / name):
            yield from _walk(folder / name, above | {real})
        else:
            yield folder / name


def apart_from_runs(paths: Iterable[Path], root: Path) -> tuple[list[Path], list[Path]]:
    """The files that may be data, and the pictures that lie directly in a run below `root`."""
    is_run, kept, pictures = cache(_is_run), list[Path](), list[Path]()
    for path in paths:
        if path.parent == root or not is_run(path.parent):
            kept.append(path)
        elif is_image(path) or is_unread_image(path):
            pictures.append(path)
    return kept, pictures


def run_notes(pictures: list[Path]) -> list[str]:
    note = (
        f"Left out {counted(len(pictures), 'picture')} beside the files of a training run: "
        f"{some(pictures, 3)}. To use them, name their folder."
    )
    return [note] if pictures else []


def _is_run(folder: Path) -> bool:
    """A copy of a model is no run, and other programs write a model.json too."""
    others = CHECKPOINT_FILE, GENOME_FILE, HISTORY_FILE, REPORT_FILE
    try:
        with (folder / MODEL_FILE).open("rb") as file:
            is_ours = re.search(rb'"format":\s*"cgplex-model"', file.read(4096))
        return bool(is_ours) and any((folder / name).exists() for name in others)
    except OSError:
        return False


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_EXTENSIONS


def is_unread_image(path: Path) -> bool:
    """Whether something that `walk` found is an image in a format that cgplex does not read."""
    if is_image(path):
        return False
    suffix = _unpacked(path).suffix.lower()
    if suffix in UNREAD_EXTENSIONS or suffix in IMAGE_EXTENSIONS:
        return True
    return is_store(path) or (not suffix[1:].isalpha() and is_dicom(path))


def stem(path: Path) -> str:
    """A file's name without extensions such as .ome.tif, with accents spelled one way."""
    return plain(_unpacked(path).stem)


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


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
