"""The driver payload in a Vela-compiled model: which NPU it is for, and where its stream is."""

import struct
from dataclasses import dataclass

from tinsmith.errors import refusal

_MAGIC = b"COP1"
_TARGET, _STREAM, _FILLER = 1, 2, 5
_PRODUCTS = {0: "u55", 1: "u65", 2: "u85"}


@dataclass(frozen=True)
class Payload:
    config: int
    """The NPU's CONFIG register, as Vela expects it."""
    architecture: int
    """Its ID register."""
    stream_offset: int
    stream_bytes: int

    @property
    def npu(self) -> str:
        return f"ethos-{_PRODUCTS.get(self.config >> 28, 'unknown')}-{1 << (self.config & 15)}"


def parse_payload(data: bytes) -> Payload:
    if not data.startswith(_MAGIC):
        message = f"The Ethos-U payload begins with {data[:4]!r}, not {_MAGIC!r}."
        remedy = "Run Vela without --separate-io-regions, or give the model from before Vela."
        raise refusal("bad_model", message, remedy)
    words = [word for (word,) in struct.iter_unpack("<I", data[: len(data) // 4 * 4])]
    position, target = 1, None
    while position < len(words):
        word = words[position]
        position += 1
        if word & 0xFF == _TARGET and position + 2 <= len(words):
            target = words[position], words[position + 1]
            position += 2
        elif word & 0xFF == _STREAM and target:
            length = word >> 16 | (word & 0xFF00) << 8
            if length and position + length == len(words) and position % 4 == 0:
                return Payload(*target, 4 * position, 4 * length)
            break
        elif word & 0xFF != _FILLER:
            break
    raise refusal("bad_model", "The Ethos-U payload is damaged.", "Compile the model again.")
