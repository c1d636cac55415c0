"""Units of length, as image files spell them."""

import re
import unicodedata

_UNITS = {
    "pm": (1, "pm|picomet(er|re)s?"),
    "Å": (100, "å|[aå]ngstr(o|ö|oe)ms?"),
    "nm": (10**3, "nm|nanomet(er|re)s?"),
    "µm": (10**6, "[uμ]m|microns?|micromet(er|re)s?"),
    "mm": (10**9, "mm|millimet(er|re)s?"),
    "cm": (10**10, "cm|centimet(er|re)s?"),
    "inch": (254 * 10**8, "in|inch(es)?"),
    "m": (10**12, "m|met(er|re)s?"),
    "km": (10**15, "km|kilomet(er|re)s?"),
}
"""By symbol: the length in picometres, and the spellings."""


def unit_symbol(written: str) -> str:
    """One spelling for each unit. ImageJ writes what is not ASCII as Java's escapes."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), written).strip()
    text = unicodedata.normalize("NFKC", "".join(filter(str.isprintable, text)))
    if text in ("Mm", "Pm"):  # OME's megametres and petametres
        return text
    known = (unit for unit, (_, spelt) in _UNITS.items() if re.fullmatch(spelt, text, re.I))
    return next(known, text)


def imagej_unit(unit: str) -> str:
    """A unit as it stands in ImageJ's description of a TIFF."""
    return re.sub(r"[^ -~]", lambda sign: f"\\u{ord(sign[0]):04X}", unit.replace("µ", "u"))


def converted(length: float, unit: str, wanted: str) -> float:
    """Raises KeyError if the two symbols differ and are not both lengths."""
    return length if unit == wanted else length * _UNITS[unit][0] / _UNITS[wanted][0]
