"""Declaring a setting once, for the API, the command line and the docs."""

import inspect
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from cgplex.errors import CgplexError, did_you_mean

T = TypeVar("T")

_OTHER_FLAGS = {"output": "-o"}


def option(
    default: Any,
    help: str,
    *,
    kind: type = str,
    choices: Sequence[str] = (),
    low: float | None = None,
    high: float | None = None,
    many: bool = False,
    metavar: str | None = None,
) -> Any:
    """A dataclass field. With `many`, it holds a tuple and its flag may be repeated."""
    facts = {"help": help, "kind": kind, "choices": choices, "low": low, "high": high}
    return field(default=default, metadata=facts | {"many": many, "metavar": metavar})


def flag(name: str) -> str:
    """The command line's spelling of a setting."""
    return "--" + name.replace("_", "-")


def as_flags(message: str) -> str:
    """A message for the command line. The library names a setting as `name` or `name=value`."""

    def spelled(found: re.Match[str]) -> str:
        name, value = _OTHER_FLAGS.get(found[1]) or flag(found[1]), found[2]
        if value in (None, "True"):
            return name
        return f"{name} " + (shlex.quote(value[1:-1]) if value.startswith("'") else value)

    return re.sub(r"`([a-z]+(?:_[a-z]+)*)(?:=([^`]+))?`", spelled, message)


def check(settings: Any) -> None:
    """Validate a frozen dataclass of options; call it from `__post_init__`."""
    for declared in fields(settings):
        value, facts = getattr(settings, declared.name), declared.metadata
        value = declared.default if value is None else value
        if value is None or not facts:
            continue
        if facts["many"]:
            value = tuple(_checked(declared.name, item, facts) for item in _items(value))
        else:
            value = _checked(declared.name, value, facts)
        object.__setattr__(settings, declared.name, value)


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, Set):  # Its own order differs from one process to the next.
        return sorted(value, key=lambda item: str(getattr(item, "__name__", item)))
    is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    return [value] if is_one else value


def _checked(name: str, value: Any, facts: Mapping[str, Any]) -> Any:
    kind, choices, low, high = facts["kind"], facts["choices"], facts["low"], facts["high"]
    if choices and not (isinstance(value, str) and value in choices):
        raise CgplexError(f"`{name}` must be one of {', '.join(choices)}, not {value!r}.")
    if kind is bool:
        if str(value) not in ("True", "False", "1", "0"):
            raise CgplexError(f"`{name}` must be True or False, not {value!r}.")
        return str(value) in ("True", "1")
    if kind not in (int, float):
        return value
    if not isinstance(value, Integral if kind is int else Real):
        wanted = "a whole number" if kind is int else "a number"
        raise CgplexError(f"`{name}` must be {wanted}, not {value!r}.")
    number = kind(value)
    if low is not None and not number >= low:
        raise CgplexError(f"`{name}` must be at least {low}, not {value}.")
    if high is not None and not number <= high:
        raise CgplexError(f"`{name}` must be at most {high}, not {value}.")
    return number


def check_function(name: str, function: Any, *arguments: str) -> None:
    """Refuse now what would fail only once it is called with these arguments. None passes."""
    if function is None:
        return
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise CgplexError(
            f"{name} must be a function of ({', '.join(arguments)}), not {function!r}."
        ) from None
    except ValueError:  # A compiled function may not tell its arguments.
        pass


def check_path(name: str, path: Any) -> None:
    """Refuse what is neither a path nor None."""
    if not isinstance(path, str | os.PathLike | None):
        raise CgplexError(f"{name} must be a path, not of type {type(path).__name__}.")


def take(cls: type[T], keywords: dict[str, Any]) -> T:
    """Build `cls` from the keywords that it declares, and remove those from `keywords`."""
    names = {declared.name for declared in fields(cls)}  # type: ignore[arg-type]
    return cls(**{name: keywords.pop(name) for name in names & keywords.keys()})


def refuse_unknown(keywords: Mapping[str, Any], *classes: Any) -> None:
    """Raise for a keyword that is left over after `take`."""
    known = [declared.name for cls in classes for declared in fields(cls)]
    for name in keywords:
        raise CgplexError(f"There is no setting '{name}'.{did_you_mean(name, known)}")
