"""An output folder, which only ever replaces files that it wrote itself unless it is told to."""

import os
import shutil
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from cgplex.errors import CgplexError
from cgplex.files import atomic
from cgplex.messages import some
from cgplex.results.drafts import Draft
from cgplex.results.fingerprints import digest, identity, stamp
from cgplex.results.layout import RECORDS, RESULT_FOLDERS, TABLES
from cgplex.results.ledger import Entry, Ledger
from cgplex.results.tables import write_joined


class Folder:
    """Made by `open_folder`. Only this process moves files to where users see them."""

    def __init__(self, root: Path, ledger: Ledger) -> None:
        self._root, self._ledger = root, ledger
        self._entries = {entry.name: entry for entry in ledger.entries()}
        self.drafts = root.absolute() / RECORDS / "drafts"

    def give_to(self, fingerprint: str, overwrite: bool) -> None:
        """Keep the folder to one model. Another's results go, unless they were edited since."""
        is_same = self._ledger.fingerprint() == fingerprint
        if is_same and self._entries:
            return
        results = [path for path in self._ledger.written() if (self._root / path).exists()]
        if not (overwrite or results):
            refuse_foreign(_occupants(self._root))
        elif not (overwrite or is_same):
            edited = self.foreign(results)
            warning = f" It may also replace {some(edited, 3)}, changed since." if edited else ""
            raise CgplexError(
                f"{self._root}: holds another model's results. Choose another folder with -o, or "
                f"pass --overwrite to remove them all.{warning}"
            )
        self._remove(results)
        self._ledger.start_over(fingerprint)
        self._entries = {}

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
        taken = set(map(_folded, self._entries))
        for at, source in enumerate(sources):  # Stems go first, as one of them may be "a-2".
            if not names[at] and _folded(source.stem) not in taken:
                names[at] = source.stem
                taken.add(_folded(source.stem))
        numbers: dict[str, Iterator[int]] = {}
        for at, source in enumerate(sources):
            if not names[at]:
                tries = (f"{source.stem}-{n}" for n in numbers.setdefault(source.stem, count(2)))
                names[at] = next(name for name in tries if _folded(name) not in taken)
                taken.add(_folded(names[at]))
        return names

    def is_done(self, name: str, source: Path, settings: dict[str, str]) -> bool:
        entry = self._entries.get(name)
        return (
            entry is not None
            and entry.stamp == stamp(source)
            and settings.items() <= entry.settings.items()
            and all((self._root / path).is_file() for path in entry.files)
        )

    def publish(self, entry: Entry, draft: Draft) -> None:
        """Move an image's results into place. Killed at any point, it is merely not done."""
        old = self._entries.get(entry.name)
        same_image = old is not None and old.digest == entry.digest
        if old and same_image:  # Kinds of result that this call did not ask for still hold.
            kept = [p for p in old.files if p not in entry.files and (self._root / p).exists()]
            intact = old.settings if {*kept, *entry.files} >= {*old.files} else {}
            entry = replace(entry, files=entry.files + kept, settings=intact | entry.settings)
        elif old:
            self._remove(old.files)
        self._ledger.vouch(draft.digests)
        tables = None if same_image and not draft.tables else draft.tables
        self._ledger.put(replace(entry, settings={}), tables)  # Not done until its files are there.
        for path, file in draft.files.items():
            (self._root / path).parent.mkdir(exist_ok=True)
            _move(file, self._root / path)
        self._ledger.put(entry)
        self._entries[entry.name] = entry
        for file in draft.tables.values():
            file.unlink()

    def write_tables(self, keep_edited: bool) -> None:
        """Write the rows of every image that has results here, from this call or an earlier one."""
        for table in TABLES:
            if keep_edited and self.foreign([table]):
                continue
            if headers := self._ledger.headers(table):
                write_joined(self.drafts / table, headers, self._ledger.pieces(table))
                self._ledger.vouch({table: digest(self.drafts / table)})
                _move(self.drafts / table, self._root / table)
            else:
                self._remove([table])

    def _earlier_names(self, sources: Sequence[Path]) -> list[str]:
        """Each source's name here, also from before it was moved, or "" if it is new."""
        known = {entry.source: entry.name for entry in self._entries.values()}
        names = [known.get(identity(source), "") for source in sources]
        gone: dict[str, dict[str, str]] = {}
        for entry in self._entries.values():
            if not os.path.lexists(entry.source):
                gone.setdefault(Path(entry.source).name, {})[entry.digest] = entry.name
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
            raise CgplexError(f"{root}: is a file. Give -o a folder for the results.")
        if not (overwrite or records.is_dir()):
            refuse_foreign(_occupants(root))  # Before anything is left in a user's own folder.
        records.mkdir(parents=True, exist_ok=True)
        with closing(Ledger(records / "ledger.sqlite")) as ledger:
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
                f"{root}: another prediction is writing there. Wait, or choose another -o."
            ) from error
        raise CgplexError(f"{records}: cannot be used: {error}. Choose another -o.") from error


def refuse_foreign(foreign: Sequence[Path]) -> None:
    if foreign:
        raise CgplexError(
            f"{some(foreign, 3)}: not written by cgplex predict, or changed since. Choose another "
            "folder with -o, or pass --overwrite to replace whatever is in the way."
        )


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
