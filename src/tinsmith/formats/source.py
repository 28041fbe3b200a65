"""A user's model as an importer hands it over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tinsmith import ops
from tinsmith.ir import Array, Graph, Shape, Tensor


@dataclass(frozen=True)
class ImportOptions:
    """What an ai8x checkpoint does not say about itself."""

    config: Path | None = None
    sample_input: Path | None = None
    input_shape: Shape | None = None
    avg_pool_rounding: bool = False


@dataclass(frozen=True)
class Model:
    path: Path
    format: str
    data: bytes = field(repr=False)
    """The model as one file that `load_model` reads without options; it ends in `suffix`."""
    graph: Graph
    offsets: Mapping[Tensor, int] = field(default_factory=dict)
    """Where a vendor's tool put tensors in the arena."""
    suffix: str = ".tflite"
    sample: Sequence[Array] | None = None
    """The user's own input for the known-answer test."""
    hints: object | None = None
    """The user's hand placement, which only the chip's backend reads."""
    notes: tuple[str, ...] = ()

    @property
    def is_vendor_compiled(self) -> bool:
        return any(isinstance(node.operator, ops.EthosUStream) for node in self.graph.nodes)
