"""The library's name, which prefixes its symbols, macros and files."""

import re
import unicodedata
from pathlib import Path

from tinsmith.errors import refusal

_LONGEST = 48
_VALID = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{_LONGEST - 1}}}")
# NAME.h is on the include path, so it must not hide a header that the firmware or an SDK needs.
_TAKEN = re.compile(
    "alloca|arm_(acle|mve)|assert|board|complex|continuous|ctype|endian|errno|ethosu(_driver)?|"
    "features|fenv|float|inttypes|known_answer|limits|locale|malloc|math|memory|setjmp|signal|"
    "std(arg|bool|def|int|io|lib)|strings?|time|tinsmith(_port)?|unistd|wchar",
    re.IGNORECASE,
)


def default_name(model: Path) -> str:
    stem = model.stem.removesuffix(".pth")
    plain = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9_]", "_", plain).lstrip("_")
    if not name[:1].isalpha() or _TAKEN.fullmatch(name):
        name = f"model_{name}".rstrip("_")
    return name[:_LONGEST]


def checked_name(name: str) -> str:
    if not _VALID.fullmatch(name):
        message = f"The name {name!r} cannot prefix C symbols."
        remedy = f"Use a letter, then up to {_LONGEST - 1} letters, digits or underscores."
        raise refusal("bad_name", message, remedy)
    if _TAKEN.fullmatch(name):
        message = f"The name {name!r} would clash with a header or symbol of that name."
        raise refusal("bad_name", message, f"Use another, such as {name}_model.")
    return name
