"""Byte counts: reading them as people write them, and rounding them up."""

import re

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


def parse_size(value: object) -> int:
    """An integer, or text such as 65536, 0x10000, 64K, 64kB or 1.5MiB. K is always 1,024."""
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    text = re.sub(r"(?<=\d)[, ](?=\d{3}\b)|_", "", str(value).strip().lower())
    if re.fullmatch(r"0x[0-9a-f]+", text):
        return int(text, 16)
    match = re.fullmatch(r"(\d+(?:\.\d+(?=\s*[kmg]))?)\s*(?:([kmg])i?)?b?", text)
    if not match:
        raise ValueError(f"{value!r} is not a size such as 65536, 64K or 1.5M")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def align(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
