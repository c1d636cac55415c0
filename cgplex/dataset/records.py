"""Reading what a results folder records about its own files. `predict` writes that record."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cgplex.errors import CgplexError

RECORDS = ".cgplex"
"""The hidden folder by which a results folder knows its own files."""
LEDGER = f"{RECORDS}/ledger.sqlite"


@dataclass(frozen=True)
class Record:
    """One image's results."""

    name: str
    source: str
    stamp: str
    """The source's size and time of change, as it was read."""
    digest: str
    """Of the source's content. Empty if that changed while it was read."""
    files: list[str]
    """Within the results folder."""
    settings: dict[str, str]
    """Each kind of result that is in place, and the settings that it was made with."""


@dataclass(frozen=True)
class Records:
    images: list[Record]
    written: dict[str, set[str]]
    """For each path within the folder, the digests of whatever `predict` wrote there."""
    reading: dict[str, Any]
    """The `ReadOptions` under which its masks mean what the model meant, if they are recorded."""


def digest(path: Path) -> str:
    """A hash of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def read_records(root: Path) -> Records:
    """Read from a copy, since SQLite locks the original and writes beside it even to read."""
    ledger = root / LEDGER
    try:
        with TemporaryDirectory() as scratch:
            copy = shutil.copyfile(ledger, Path(scratch, "ledger"))
            with suppress(FileNotFoundError):  # A killed call leaves its last records in the log.
                shutil.copyfile(f"{ledger}-wal", f"{copy}-wal")
            with closing(sqlite3.connect(copy)) as database:
                return _query(database)
    except (OSError, sqlite3.Error, ValueError, TypeError) as error:
        raise CgplexError(
            f"{ledger}: cannot be read: {getattr(error, 'strerror', None) or error}. If a "
            "prediction is writing there, wait. Otherwise copy the masks to a folder of their "
            "own, and name it with `masks` and their images with `images`."
        ) from error


def _query(database: sqlite3.Connection) -> Records:
    images = [Record(**json.loads(row)) for (row,) in database.execute("SELECT entry FROM images")]
    written = defaultdict(set)
    for path, content in database.execute("SELECT path, digest FROM written"):
        written[os.fsdecode(path)].add(content)
    database.execute("CREATE TABLE IF NOT EXISTS reading (options TEXT)")
    (reading,) = database.execute("SELECT options FROM reading").fetchone() or ["{}"]
    return Records(images, dict(written), json.loads(reading))
