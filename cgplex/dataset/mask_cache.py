"""Where decoded annotations wait until the whole folder has been seen."""

import threading
import zlib
from collections.abc import Callable
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np

from cgplex.dataset.rle import RleMask
from cgplex.errors import CgplexError


class MaskCache:
    """Keeps planes in a temporary file, so that memory stays flat and nothing is decoded twice."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=8 * 2**20)  # noqa: SIM115
        self._lock = threading.Lock()

    def put(self, mask: RleMask) -> Callable[[], RleMask]:
        """Store a plane, and return the function that fetches it while the cache is open."""
        packed = zlib.compress(np.array([mask.lengths, mask.codes], np.int32).data, 1)
        size, histogram, length = mask.size, mask.histogram, len(packed)
        with self._lock:
            try:
                start = self._file.seek(0, 2)
                self._file.write(packed)
                self._file.flush()
            except OSError as error:
                raise CgplexError(
                    f"{gettempdir()}: cannot be written: {error.strerror}. Set TMPDIR to another."
                ) from error

        def fetch() -> RleMask:
            with self._lock:
                self._file.seek(start)
                stored = self._file.read(length)
            lengths, codes = np.frombuffer(zlib.decompress(stored), np.int32).reshape(2, -1)
            return RleMask(size, lengths, codes, histogram)

        return fetch

    def close(self) -> None:
        self._file.close()
