"""An output folder's record of what was written into it, by which model and from what.

It is a SQLite file: a killed process leaves it whole, and its lock keeps a second one out.
Training reads it too, through `cgplex.dataset.records`.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cgplex.dataset.records import Record

_PIECE_CHARACTERS = 2**20
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS model (fingerprint TEXT);
CREATE TABLE IF NOT EXISTS reading (options TEXT);
CREATE TABLE IF NOT EXISTS images (name BLOB PRIMARY KEY, entry TEXT);
CREATE TABLE IF NOT EXISTS written (path BLOB, digest TEXT, PRIMARY KEY (path, digest));
CREATE TABLE IF NOT EXISTS pieces (
    name BLOB, file TEXT, number INTEGER, header TEXT, lines TEXT, PRIMARY KEY (name, file, number)
);
COMMIT;
"""


class Ledger:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=0)
        try:
            self._db.executescript(_SETUP)
        except sqlite3.Error:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def fingerprint(self) -> str | None:
        return next((text for (text,) in self._db.execute("SELECT * FROM model")), None)

    def start_over(self, fingerprint: str, kept: Iterable[Record]) -> None:
        with self._db:
            for table in ("model", "reading", "images", "pieces"):
                self._db.execute(f"DELETE FROM {table}")
            self._db.execute("INSERT INTO model VALUES (?)", [fingerprint])
            self._db.executemany("INSERT INTO images VALUES (?, ?)", map(_row, kept))

    def set_reading(self, options: Mapping[str, Any]) -> None:
        with self._db:
            self._db.execute("DELETE FROM reading")
            self._db.execute("INSERT INTO reading VALUES (?)", [json.dumps(options)])

    def records(self) -> list[Record]:
        rows = self._db.execute("SELECT entry FROM images")
        return [Record(**json.loads(record)) for (record,) in rows]

    def put(self, record: Record, tables: Mapping[str, Path] | None = None) -> None:
        """Record an image. With `tables`, their rows take the place of all that it had."""
        name = os.fsencode(record.name)
        with self._db:
            self._db.execute("REPLACE INTO images VALUES (?, ?)", _row(record))
            if tables is not None:
                self._db.execute("DELETE FROM pieces WHERE name = ?", [name])
                rows = ((name, t, *piece) for t, file in tables.items() for piece in _pieces(file))
                self._db.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", rows)

    def vouch(self, digests: Mapping[str, str]) -> None:
        """Note, before they are put there, that these contents at these paths are results."""
        rows = [(os.fsencode(path), digest) for path, digest in digests.items()]
        with self._db:
            self._db.executemany("REPLACE INTO written VALUES (?, ?)", rows)

    def digests(self, path: str) -> set[str]:
        """Whatever was ever written at this path."""
        rows = self._db.execute("SELECT digest FROM written WHERE path = ?", [os.fsencode(path)])
        return {digest for (digest,) in rows}

    def written(self) -> list[str]:
        return [os.fsdecode(p) for (p,) in self._db.execute("SELECT DISTINCT path FROM written")]

    def headers(self, table: str) -> list[str]:
        query = "SELECT DISTINCT header FROM pieces WHERE file = ? ORDER BY header"
        return [header for (header,) in self._db.execute(query, [table])]

    def pieces(self, table: str) -> Iterator[tuple[str, str]]:
        query = "SELECT header, lines FROM pieces WHERE file = ? ORDER BY name, file, number"
        return self._db.execute(query, [table])


def _row(record: Record) -> tuple[bytes, str]:
    return os.fsencode(record.name), json.dumps(asdict(record))


def _pieces(path: Path) -> Iterator[tuple[int, str, str]]:
    """A table's lines in numbered pieces, each with the header. There is at least one."""
    with path.open(encoding="utf-8", newline="") as file:
        header, number = file.readline().rstrip(), 0
        while (lines := file.readlines(_PIECE_CHARACTERS)) or not number:
            yield number, header, "".join(lines)
            number += 1
