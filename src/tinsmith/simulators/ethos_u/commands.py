"""Splits a command stream into commands, and names them."""

import struct
from collections.abc import Iterator

from .errors import EthosUError

_HAS_DATA = 0x4000


def _run(first_code: int, prefix: str, names: str) -> dict[int, str]:
    return {code: prefix + name for code, name in enumerate(names.split(), first_code)}


def _feature_map(prefix: str, origin: int) -> dict[int, str]:
    return {
        **_run(0x10A + origin, prefix, "WIDTH0_M1 HEIGHT0_M1 HEIGHT1_M1"),
        0x10F + origin: prefix + "REGION",
        **_run(_HAS_DATA + origin, prefix, "BASE0 BASE1 BASE2 BASE3 STRIDE_X STRIDE_Y STRIDE_C"),
    }


_ACTIONS = {
    **_run(0x00, "", "STOP IRQ CONV DEPTHWISE"),
    **_run(0x05, "", "POOL ELEMENTWISE"),
    **_run(0x10, "", "DMA_START DMA_WAIT KERNEL_WAIT PMU_MASK"),
}
_REGISTERS = {
    **_feature_map("IFM_", 0x00),
    **_feature_map("OFM_", 0x10),
    **_feature_map("IFM2_", 0x80),
    **_run(0x100, "IFM_", "PAD_TOP PAD_LEFT PAD_RIGHT PAD_BOTTOM DEPTH_M1 PRECISION"),
    0x107: "IFM_UPSCALE",
    0x109: "IFM_ZERO_POINT",
    0x10D: "IFM_IB_END",
    **_run(0x111, "OFM_", "WIDTH_M1 HEIGHT_M1 DEPTH_M1 PRECISION"),
    **_run(0x115, "OFM_", "BLK_WIDTH_M1 BLK_HEIGHT_M1 BLK_DEPTH_M1 ZERO_POINT"),
    **_run(0x120, "", "KERNEL_WIDTH_M1 KERNEL_HEIGHT_M1 KERNEL_STRIDE PARALLEL_MODE ACC_FORMAT"),
    **_run(0x125, "", "ACTIVATION ACTIVATION_MIN ACTIVATION_MAX WEIGHT_REGION SCALE_REGION"),
    0x12D: "AB_START",
    0x12F: "BLOCKDEP",
    **_run(0x130, "DMA_", "SRC_REGION DST_REGION SIZE0 SIZE1"),
    **_run(0x180, "IFM2_", "BROADCAST SCALAR"),
    0x185: "IFM2_PRECISION",
    0x189: "IFM2_ZERO_POINT",
    0x18D: "IFM2_IB_START",
    **_run(_HAS_DATA + 0x20, "", "WEIGHT_BASE WEIGHT_LENGTH SCALE_BASE SCALE_LENGTH"),
    **_run(_HAS_DATA + 0x24, "", "OFM_SCALE OPA_SCALE OPB_SCALE"),
    **_run(_HAS_DATA + 0x30, "DMA_", "SRC DST LENGTH SKIP0 SKIP1"),
    **_run(_HAS_DATA + 0x90, "", "WEIGHT1_BASE WEIGHT1_LENGTH SCALE1_BASE SCALE1_LENGTH"),
}
_NAMES = _ACTIONS | _REGISTERS

ACTION_NAMES = frozenset(_ACTIONS.values())


def parse_commands(stream: bytes) -> Iterator[tuple[int, str, int]]:
    """Yields each command's byte offset, name and value.

    The value is the command's parameter. If there is a data word, that takes the low 32 bits and
    the parameter lies above it.
    """
    if len(stream) % 4:
        raise EthosUError(f"The stream's size of {len(stream)} bytes is not a multiple of 4.")
    words = enumerate(struct.unpack(f"<{len(stream) // 4}I", stream))
    for index, word in words:
        offset, code, value = 4 * index, word & 0xFFFF, word >> 16
        if code not in _NAMES:
            raise EthosUError(f"The command word {word:#010x} has an unknown opcode.", offset)
        if code & _HAS_DATA:
            following = next(words, None)
            if following is None:
                raise EthosUError(f"The stream ends before the data of {_NAMES[code]}.", offset)
            value = value << 32 | following[1]
        yield offset, _NAMES[code], value
