"""The exceptions that stand for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class CgplexError(ValueError):
    """Bad input. The message names the file or option, the cause and the way out."""


class OperatorError(CgplexError):
    """A user's own operator or endpoint failed. `culprit` names it."""

    culprit = ""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the closest known name, or "" if none is close."""
    close = get_close_matches(name, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
