"""The file formats. Each module here declares one as `FORMAT`, and needs no other mention.

All are imported together, so each imports its library only when it opens a file.
"""

from pathlib import Path

from cgplex.discovery import modules_of
from cgplex.io.source import Format

FORMATS: tuple[Format, ...] = tuple(module.FORMAT for module in modules_of(__name__))
IMAGE_EXTENSIONS = tuple(extension for known in FORMATS for extension in known.extensions)


def is_image(path: Path) -> bool:
    """Whether a format declares the file's extension."""
    return path.name.lower().endswith(IMAGE_EXTENSIONS)


def find_format(path: Path, start: bytes) -> Format | None:
    """Content decides. The extension only says which format is asked first."""
    name = path.name.lower()
    asked = sorted(FORMATS, key=lambda known: not name.endswith(known.extensions))
    return next((known for known in asked if known.recognises(path, start)), None)
