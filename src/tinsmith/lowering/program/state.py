"""How a model's state lies in the memory that the caller owns."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from tinsmith.ir import Array, Graph, Shape, Tensor

POSITION_BYTES = 4


@dataclass(frozen=True)
class StatePiece:
    offset: int
    """Of its values in the state's content."""
    ring_rows: int = 0
    """If it is a ring. The word before its values then says which row is the first."""
    is_transposed: bool = False
    """The ring's rows are the tensor's columns."""
    strides: tuple[int, ...] = ()
    """In values, for each of the tensor's axes, unless the values simply follow one another."""

    @property
    def first_position(self) -> int:
        """A ring starts at its last row, so that even a short test sees it wrap."""
        return max(self.ring_rows - 1, 0)

    def encode(self, values: Array) -> Array:
        """The bytes at `offset` after a reset to these values."""
        if self.strides:
            stored = np.full(self.count_values(values.shape), values.flat[0])
            stored[self._list_places(values.shape)] = values
            values = stored
        if rows := self.ring_rows:
            ordered = values.reshape(-1, rows).T if self.is_transposed else values.reshape(rows, -1)
            values = np.roll(ordered, self.first_position, axis=0)
        return np.frombuffer(values.tobytes(), np.uint8)

    def decode(self, content: bytes, tensor: Tensor) -> Array:
        values = np.frombuffer(content, tensor.dtype, self.count_values(tensor.shape), self.offset)
        if rows := self.ring_rows:
            position = int.from_bytes(content[self.offset - POSITION_BYTES : self.offset], "little")
            values = np.roll(values.reshape(rows, -1), -position * (position < rows), axis=0)
        values = (values.T if self.is_transposed else values).ravel()
        places = self._list_places(tensor.shape) if self.strides else slice(None)
        return values[places].reshape(tensor.shape)

    def count_values(self, shape: Shape) -> int:
        """From its first to its last, with any gaps between them."""
        if not self.strides:
            return math.prod(shape)
        return 1 + sum((size - 1) * step for size, step in zip(shape, self.strides, strict=True))

    def _list_places(self, shape: Shape) -> Array:
        axes = np.indices(shape, sparse=True)
        return np.asarray(sum(axis * step for axis, step in zip(axes, self.strides, strict=True)))


@dataclass(frozen=True)
class StateLayout:
    """One byte that counts some padding, that padding, the content, and the rest of the padding.

    The library chooses the padding that aligns the content, wherever the state lies.
    """

    pieces: tuple[StatePiece, ...] = ()
    content_bytes: int = 0
    alignment: int = 0
    """0 if there is only the content."""

    @classmethod
    def from_record(cls, record: dict[str, Any] | None, graph: Graph) -> Self:
        """A folder without the record keeps its pieces end to end."""
        if record is None:
            *offsets, size = accumulate((values.nbytes for values in graph.states), initial=0)
            return cls(tuple(map(StatePiece, offsets)), size)
        pieces = tuple(
            StatePiece(
                int(each["offset"]),
                int(each["ring_rows"]),
                bool(each["is_transposed"]),
                tuple(map(int, each.get("strides", ()))),
            )
            for each in record["pieces"]
        )
        layout = cls(pieces, int(record["content_bytes"]), int(record["alignment"]))
        for piece, tensor in zip(pieces, graph.state_inputs, strict=True):
            count = piece.count_values(tensor.shape)
            room = range(layout.content_bytes - count * tensor.dtype.itemsize + 1)
            if (
                piece.offset not in room
                or min((piece.ring_rows, *piece.strides)) < 0
                or count % (piece.ring_rows or 1)
            ):
                raise ValueError("a piece of state that does not fit")
        return layout

    @property
    def size(self) -> int:
        return self.content_bytes + self.alignment

    def decode(self, state: bytes, graph: Graph) -> list[Array]:
        content = state[1 + state[0] % self.alignment :] if self.alignment else state
        pairs = zip(self.pieces, graph.state_inputs, strict=True)
        return [piece.decode(content, tensor) for piece, tensor in pairs]
