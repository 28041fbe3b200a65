"""The library's name, which prefixes its symbols, macros and files."""

import re
import unicodedata

from tinsmith.errors import refusal

_LONGEST = 48
_VALID = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{_LONGEST - 1}}}")
# NAME.h is on the include path, so it must not hide a header that the firmware or an SDK needs.
_TAKEN = frozenset(
    [
        "alloca",
        "arm_acle",
        "arm_mve",
        "assert",
        "board",
        "complex",
        "continuous",
        "ctype",
        "endian",
        "errno",
        "ethosu",
        "ethosu_driver",
        "features",
        "fenv",
        "float",
        "input_data",
        "inttypes",
        "known_answer",
        "limits",
        "locale",
        "malloc",
        "math",
        "memory",
        "setjmp",
        "signal",
        "stdarg",
        "stdbool",
        "stddef",
        "stdint",
        "stdio",
        "stdlib",
        "string",
        "strings",
        "time",
        "tinsmith",
        "tinsmith_port",
        "unistd",
        "wchar",
    ]
)


def default_name(stem: str) -> str:
    plain = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode()
    name = re.sub(r"[^A-Za-z0-9_]", "_", plain).lstrip("_")
    if not name[:1].isalpha() or name.lower() in _TAKEN:
        name = f"model_{name}".rstrip("_")
    return name[:_LONGEST]


def checked_name(name: str) -> str:
    if not _VALID.fullmatch(name):
        message = f"The name {name!r} cannot prefix C symbols."
        remedy = f"Use a letter, then up to {_LONGEST - 1} letters, digits or underscores."
        raise refusal("bad_name", message, remedy)
    if name.lower() in _TAKEN:
        message = f"The name {name!r} would clash with a header or symbol of that name."
        raise refusal("bad_name", message, f"Use another, such as {name}_model.")
    return name
