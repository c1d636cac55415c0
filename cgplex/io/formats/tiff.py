"""TIFF files: plain, ImageJ hyperstacks and OME."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cgplex.io.decoding import captured_log
from cgplex.io.source import Format, Source


@contextmanager
def _open(path: Path, axes: str | None) -> Iterator[list[Source]]:
    from tifffile import TiffFile

    from cgplex.io.tiff import tiff_source

    with path.open("rb") as file, ExitStack() as opened:
        with captured_log() as logged:
            source = tiff_source(path, opened.enter_context(TiffFile(file)), axes, logged)
        yield [source]


FORMAT = Format(
    names=("TIFF",),
    extensions=(".tif", ".tiff", ".btf", ".tf8"),
    recognises=lambda _, start: start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    open=_open,
)
