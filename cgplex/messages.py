"""Phrases that notes and errors share."""

from collections.abc import Iterable


def some(names: Iterable[object], limit: int = 10) -> str:
    """The first few names, for a message."""
    texts = [printable(str(name)) for name in names]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def printable(text: str) -> str:
    """Spell out what a terminal would obey or choke on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
