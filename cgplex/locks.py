"""One command at a time in an output folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cgplex.errors import CgplexError

LOCK_FILE = ".cgplex.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other commands out of it.

    The lock is the operating system's, so it ends with its process, however that ends.
    """
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            stack.enter_context(removed_if_unused(folder))
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / LOCK_FILE, blocking=False))
        except Timeout as error:
            raise CgplexError(
                f"{folder}: another cgplex command is writing there. Wait for it to end, or "
                "choose another folder with `output`."
            ) from error
        except FileExistsError as error:
            raise CgplexError(f"{folder}: is a file. Give `output` a folder.") from error
        except OSError as error:
            raise CgplexError(f"{folder}: cannot be written: {error.strerror or error}.") from error
        try:
            yield
        finally:
            # On Unix this is safe only while the lock is held. Windows refuses, and there
            # filelock removes the file itself.
            with suppress(OSError):
                (folder / LOCK_FILE).unlink()


@contextmanager
def removed_if_unused(folder: Path) -> Iterator[None]:
    """Afterwards, remove the folder and its parents where they are new and empty."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        yield
    finally:
        for path in new:
            with suppress(OSError):
                path.rmdir()
