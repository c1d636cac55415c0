"""An output folder, which only ever replaces files that it wrote itself unless it is told to."""

import os
import shutil
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from cgplex.dataset.names import is_unread_image
from cgplex.dataset.records import LEDGER, RECORDS, Record, digest
from cgplex.errors import CgplexError
from cgplex.files import atomic
from cgplex.messages import some
from cgplex.prediction.drafts import Draft
from cgplex.prediction.fingerprints import identity
from cgplex.prediction.layout import DRAFTS, MASK, REPLACED, RESULT_FOLDERS, TABLES
from cgplex.prediction.ledger import Ledger
from cgplex.prediction.masks import SUFFIXES
from cgplex.prediction.tables import write_joined

CORRECTED = "corrected"
"""Among a record's settings, the digest of the user's own mask that its other results describe."""


class Folder:
    """Made by `open_folder`. Only this process moves files to where users see them."""

    def __init__(self, root: Path, ledger: Ledger) -> None:
        self._root, self._ledger = root, ledger
        self._records = {record.name: record for record in ledger.records()}
        self.drafts = root.absolute() / DRAFTS
        self._new_model: str | None = None
        self._reading: Mapping[str, Any] = {}
        self._has_published = False
        numbered = (root / REPLACED / str(number) for number in count(1))
        self._replaced = next(folder for folder in numbered if not folder.exists())
        self._outdated: list[str] = []

    def give_to(self, fingerprint: str, reading: Mapping[str, Any], overwrite: bool) -> None:
        """Keep the folder to one model. Another's results stay until the first new one is ready."""
        is_same = self._ledger.fingerprint() == fingerprint
        if is_same and self._records:
            self._ledger.set_reading(reading)
            return
        results = [path for path in self._ledger.written() if (self._root / path).exists()]
        if not (overwrite or results):
            refuse_foreign(_occupants(self._root))
        elif not (overwrite or is_same):
            edited = self.foreign(results)
            warning = f" It may also replace {some(edited, 3)}, changed since." if edited else ""
            raise CgplexError(
                f"{self._root}: holds another model's results. Choose another folder with "
                f"`output`, or pass `overwrite=True` to remove them all.{warning}"
            )
        self._new_model, self._reading = fingerprint, reading
        # A corrected mask outlives its model, and training needs to know its image.
        self._records = {
            name: replace(record, files=[mask], settings={})
            for name, record in self._records.items()
            if (mask := self._corrected_mask(record))
        }

    def foreign(self, paths: Iterable[str]) -> list[Path]:
        """Those of the paths that hold something other than what was written there."""
        return [
            self._root / path
            for path in paths
            if os.path.lexists(self._root / path) and not self._is_own(path)
        ]

    def names_for(self, sources: Sequence[Path]) -> list[str]:
        """A name for each image's results: the one it has here, its stem, or stem-2 and so on."""
        names = self._earlier_names(sources)
        taken = set(map(_folded, self._records))
        # a.czi will fail, and must leave the name to its export a.tif.
        in_turn = sorted(enumerate(sources), key=lambda each: is_unread_image(each[1]))
        for at, source in in_turn:  # Stems go first, as one of them may be "a-2".
            if not names[at] and _folded(source.stem) not in taken:
                names[at] = source.stem
                taken.add(_folded(source.stem))
        numbers: dict[str, Iterator[int]] = {}
        for at, source in in_turn:
            if not names[at]:
                tries = (f"{source.stem}-{n}" for n in numbers.setdefault(source.stem, count(2)))
                names[at] = next(name for name in tries if _folded(name) not in taken)
                taken.add(_folded(names[at]))
        return names

    def unchanged(self, name: str, source: Path) -> Record | None:
        """The record of an image that was predicted here with the content that it has now."""
        record = self._records.get(name)
        try:
            if self._new_model or record is None or record.digest != digest(source):
                return None
        except OSError:
            return None  # Predicting it will fail too, and say why.
        if record.source != identity(source):
            self._records[name] = record = replace(record, source=identity(source))
            self._ledger.put(record)
        return record

    def correction(self, record: Record) -> tuple[Path, str] | None:
        """The image's mask and its digest, if the user has changed it."""
        mask = self._corrected_mask(record)
        return (self._root / mask, digest(self._root / mask)) if mask else None

    def is_done(self, record: Record, settings: Mapping[str, str]) -> bool:
        return (
            "masks" in record.settings
            and all(record.settings.get(k) == v for k, v in settings.items() if k != "masks")
            and record.settings.get(CORRECTED) == settings.get(CORRECTED)
            and all((self._root / path).is_file() for path in record.files)
        )

    def has_results(self, name: str) -> bool:
        return not self._new_model and name in self._records

    def publish(self, record: Record, draft: Draft) -> None:
        """Move an image's results into place. Killed at any point, it is merely not done."""
        if self._new_model:
            self._start_over(self._new_model)
        self._has_published = True
        old = self._records.get(record.name)
        others = [p for p in old.files if p not in record.files] if old else []
        same_mask = old is not None and _basis(old) == _basis(record)
        if old and same_mask:  # Kinds of result that this call did not ask for still hold.
            kept = [path for path in others if (self._root / path).exists()]
            intact = old.settings if kept == others else {}
            record = replace(record, files=record.files + kept, settings=intact | record.settings)
        self._ledger.vouch(draft.digests)
        tables = None if same_mask and not draft.tables else draft.tables
        self._ledger.put(replace(record, settings={}), tables)  # Not done until its files are.
        for path, file in draft.files.items():
            self._place(file, path)
        self._remove([] if same_mask else others)
        self._ledger.put(record)
        self._records[record.name] = record
        for file in draft.tables.values():
            file.unlink()

    def write_tables(self, keep_edited: bool) -> None:
        """Write the rows of every image that has results here, from this call or an earlier one."""
        if self._new_model:
            return
        for table in TABLES:
            if (keep_edited or not self._has_published) and self.foreign([table]):
                continue
            if headers := self._ledger.headers(table):
                write_joined(self.drafts / table, headers, self._ledger.pieces(table))
                self._ledger.vouch({table: digest(self.drafts / table)})
                self._place(self.drafts / table, table)
            else:
                self._remove([table])

    def discard_outdated(self) -> None:
        """Delete the other model's results that this call set aside. A user's own files stay."""
        for path in self._outdated:
            (self._replaced / path).unlink()
        inside = (self._replaced / name for name in RESULT_FOLDERS)
        for folder in (*inside, self._replaced, self._replaced.parent):
            with suppress(OSError):  # It is not empty, or never was made.
                folder.rmdir()

    def _start_over(self, fingerprint: str) -> None:
        for path in filter(self._is_own, self._ledger.written()):
            self._set_aside(path)
            self._outdated.append(path)
        self._ledger.start_over(fingerprint, self._records.values())
        self._ledger.set_reading(self._reading)
        self._new_model = None

    def _place(self, draft: Path, path: str) -> None:
        if (self._root / path).is_file() and not self._is_own(path):
            self._set_aside(path)
        (self._root / path).parent.mkdir(exist_ok=True)
        _move(draft, self._root / path)

    def _set_aside(self, path: str) -> None:
        (self._replaced / path).parent.mkdir(parents=True, exist_ok=True)
        _move(self._root / path, self._replaced / path)

    def _corrected_mask(self, record: Record) -> str | None:
        masks = {MASK.format(record.name) + suffix for suffix in SUFFIXES} & {*record.files}
        return next((m for m in masks if (self._root / m).is_file() and not self._is_own(m)), None)

    def _earlier_names(self, sources: Sequence[Path]) -> list[str]:
        """Each source's name here, also from before it was moved, or "" if it is new."""
        known = {record.source: record.name for record in self._records.values()}
        names = [known.get(identity(source), "") for source in sources]
        gone: dict[str, dict[str, str]] = {}
        for record in self._records.values():
            if not os.path.lexists(record.source):
                gone.setdefault(Path(record.source).name, {})[record.digest] = record.name
        for at, source in enumerate(sources):
            if not names[at] and source.name in gone:
                with suppress(OSError):  # Predicting it will fail too, and say why.
                    names[at] = gone[source.name].pop(digest(source), "")
        return names

    def _is_own(self, path: str) -> bool:
        known = self._ledger.digests(path)
        return bool(known) and (self._root / path).is_file() and digest(self._root / path) in known

    def _remove(self, paths: Iterable[str]) -> None:
        for path in filter(self._is_own, paths):
            (self._root / path).unlink()


@contextmanager
def open_folder(root: Path, overwrite: bool) -> Iterator[Folder]:
    """Lock the folder. Any failure to write while it is open is reported against it."""
    records = root / RECORDS
    try:
        if root.exists() and not root.is_dir():
            raise CgplexError(f"{root}: is a file. Give `output` a folder for the results.")
        if not (overwrite or records.is_dir()):
            refuse_foreign(_occupants(root))  # Before anything is left in a user's own folder.
        records.mkdir(parents=True, exist_ok=True)
        with closing(Ledger(root / LEDGER)) as ledger:
            folder = Folder(root, ledger)
            shutil.rmtree(folder.drafts, ignore_errors=True)
            folder.drafts.mkdir(exist_ok=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder.drafts, ignore_errors=True)
    except OSError as error:
        where = error.filename2 or root
        raise CgplexError(f"{where}: cannot be written: {error.strerror or error}.") from error
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise CgplexError(
                f"{root}: another prediction is writing there. Wait, or choose another `output`."
            ) from error
        raise CgplexError(
            f"{records}: cannot be used: {error}. Choose another `output`."
        ) from error


def refuse_foreign(foreign: Sequence[Path], hint: str = "") -> None:
    if foreign:
        raise CgplexError(
            f"{some(foreign, 3)}: not written by cgplex predict, or changed since. Choose another "
            "folder with `output`, or pass `overwrite=True` to replace whatever is in the "
            f"way.{hint}"
        )


def _basis(record: Record) -> tuple[str, str | None]:
    """What an image's tables, overlay and outlines were made from."""
    return record.digest, record.settings.get(CORRECTED)


def _occupants(root: Path) -> list[Path]:
    """The files that results would be mixed with."""
    inside = (path for name in RESULT_FOLDERS for path in sorted((root / name).glob("[!.]*")))
    return [*inside, *(root / table for table in TABLES if (root / table).exists())]


def _move(draft: Path, path: Path) -> None:
    if draft.stat().st_dev == path.parent.stat().st_dev:
        draft.replace(path)
    else:  # The folder is a link to another disk.
        with atomic(path) as copy:
            shutil.copyfile(draft, copy)
        draft.unlink()


def _folded(name: str) -> str:
    """Equal for names that some file system takes for one."""
    return unicodedata.normalize("NFC", name).casefold()
