"""Limits on what is decoded, and one clear error in place of whatever a decoder raises."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cgplex.errors import CgplexError

MAX_PIXELS = 1_500_000_000
"""In one plane."""
MAX_IMAGE_BYTES = 16 * 2**30
"""Decoded at once."""
MAX_ANNOTATION_BYTES = 2**29
"""In a JSON or ROI file, or in an archive once unpacked."""


class _Hush:
    """Holds back the decoders' warnings and log lines while any thread is decoding."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()
        self._thread = threading.local()

    def filter(self, record: logging.LogRecord) -> bool:
        heard = getattr(self._thread, "heard", None)
        if heard is not None:
            heard.append(record.getMessage())
        return heard is None

    @contextmanager
    def listening(self) -> Iterator[list[str]]:
        outer = getattr(self._thread, "heard", None)
        self._thread.heard = []
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._install()
        try:
            yield self._thread.heard
        finally:
            self._thread.heard = outer
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._undo.close()

    def _install(self) -> None:
        self._undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="PIL|tifffile|imagecodecs|roifile|zipfile")
        for logger in map(logging.getLogger, ("tifffile", "imagecodecs", "roifile")):
            logger.addFilter(self)
            self._undo.callback(logger.removeFilter, self)


_HUSH = _Hush()


@contextmanager
def decoding(path: Path | str, kind: str) -> Iterator[list[str]]:
    """Turn any failure into a message about `path`. Yields what the decoders log meanwhile."""
    try:
        with _HUSH.listening() as heard:
            yield heard
    except CgplexError:
        raise
    except MemoryError as error:
        raise CgplexError(f"{path}: is too large for this computer's memory.") from error
    except Exception as error:  # On damaged bytes, decoders raise every kind there is.
        if isinstance(error, OSError) and error.filename:
            raise CgplexError(f"{path}: cannot be opened: {error.strerror}.") from error
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise CgplexError(
            f"{path}: is truncated, damaged or not {kind} "
            f"({cause[:200].rstrip('.') or type(error).__name__}). Copy or export it again."
        ) from error


def check_annotation_size(path: Path, size: int) -> None:
    """Refuse an annotation of `size` bytes before it is read or unpacked."""
    if size > MAX_ANNOTATION_BYTES:
        raise CgplexError(
            f"{path}: holds {size >> 20:,} MB of annotations; the limit is "
            f"{MAX_ANNOTATION_BYTES >> 20} MB. Split it into smaller files."
        )
