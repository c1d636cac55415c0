"""The state of an unfinished run, as JSON, and the check that it still fits."""

import time
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cgplex.cgp.runs import State
from cgplex.errors import CgplexError
from cgplex.files import write_text
from cgplex.messages import some
from cgplex.options import flag

BUDGETS = ("time", "generations")
_EVERY_SECONDS = 3


@dataclass
class Checkpoint:
    """`states` has the main search and each fold's, and `spaces` what their genes meant."""

    settings: dict[str, Any]
    reading: dict[str, Any]
    data: dict[str, str]
    """A digest of each training and validation image with its labels."""
    start: dict[str, Any] | None = None
    """The model that the run began from."""
    states: dict[str, State] = field(default_factory=dict)
    spaces: dict[str, str] = field(default_factory=dict)


_JSON = TypeAdapter(Checkpoint)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        return _JSON.validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise CgplexError(f"{path}: is damaged. Train again with --overwrite.") from error


def check_same(path: Path, old: Checkpoint, new: Checkpoint) -> None:
    """Refuse to resume with other settings or data. Only the budget may change."""
    new = _JSON.validate_json(_JSON.dump_json(new))
    before, now = old.settings | old.reading, new.settings | new.reading
    changes = [
        f"{flag(name)} was {before.get(name)} and is now {value}"
        for name, value in now.items()
        if name not in (*BUDGETS, "images", "masks") and before.get(name) != value
    ]
    if (now["generations"] or inf) < (before.get("generations") or 0):
        changes.append(f"--generations was {before['generations']} and cannot be lowered")
    for what, names in (
        ("added", new.data.keys() - old.data.keys()),
        ("removed", old.data.keys() - new.data.keys()),
        ("changed", {n for n in old.data.keys() & new.data.keys() if old.data[n] != new.data[n]}),
    ):
        changes += [f"the data have {what}: {some(sorted(names), 3)}"] if names else []
    if changes:
        raise CgplexError(
            f"{path.parent}: cannot be resumed, because {'; '.join(changes)}. To go on from its "
            f"model all the same, use --start {path.parent} with another -o."
        )


class Saver:
    """Writes a checkpoint, if there is a path for it, every few seconds."""

    def __init__(self, path: Path | None, checkpoint: Checkpoint) -> None:
        self.path, self.checkpoint = path, checkpoint
        self._saved = time.monotonic()

    def state(self, name: str, space: str) -> State:
        """The state of one fit. `space` sums up what gives its genes their meaning."""
        if self.checkpoint.spaces.setdefault(name, space) != space:
            raise CgplexError(
                f"{self.path}: cannot be resumed, because --functions, --plugin, --start, the "
                "fitness or the version of cgplex has changed. Go on with --start instead."
            )
        return self.checkpoint.states.setdefault(name, State())

    def save(self, *, only_if_due: bool = False) -> None:
        if self.path and not (only_if_due and time.monotonic() - self._saved < _EVERY_SECONDS):
            write_text(self.path, _JSON.dump_json(self.checkpoint).decode())
            self._saved = time.monotonic()
