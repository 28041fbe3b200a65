"""Depthwise convolution by dot products.

Channels-last data gives Helium no sum across taps. So a strip of rows is transposed, sixteen
channels at a time, into a plane for each channel, column by column. A window is then a run of
bytes, and one dot product covers as much as 4x4 of it.
"""

from dataclasses import dataclass, replace

import numpy as np

from tinsmith.ir import Array, Node, ops
from tinsmith.lowering.kernels.exact_forms import Filters, has_plain_arithmetic, is_rectified
from tinsmith.lowering.kernels.helium.depthwise_loops import (
    HALF_BLOCK,
    QUAD,
    build_plane_filter,
    build_transposer,
)
from tinsmith.lowering.kernels.helium.filter_groups import (
    SCALING,
    SCALING_BYTES,
    Ending,
    complete_general,
    group_members,
    pack_groups,
)
from tinsmith.lowering.kernels.helium.routines import (
    FILL,
    LANES,
    VECTOR_BYTES,
    ceiling,
    routine,
    specialise,
)
from tinsmith.lowering.kernels.helium.scheduling import count_bytes
from tinsmith.lowering.kernels.interface import Field, Kernel, Site
from tinsmith.lowering.kernels.registry import BLOCK_OR_LIST, offers
from tinsmith.lowering.kernels.support.fields import nest_fields
from tinsmith.lowering.program.actions import Overlap
from tinsmith.lowering.program.code import Routine

_DEPTHWISE = routine("depthwise", 180, FILL, lists_rows=False)
_DEPTHWISE_ROWS = routine("depthwise_rows", 70, _DEPTHWISE)
_FURTHER_ROWS = (4, 12, 28)
_WORTHWHILE_GAIN = 0.95


@dataclass(frozen=True)
class _StripView:
    """The input as the strips see it."""

    window: ops.Window
    height: int
    width: int
    output_height: int
    output_width: int
    is_one_row: bool = False
    """Each row of the layer is an image of one column, which suits a window that is one row."""

    @classmethod
    def of(cls, node: Node, window: ops.Window) -> "_StripView":
        (_, height, width, _), (_, rows, columns, _) = node.input.shape, node.output.shape
        if window.size[0] > 1 or any(window.padding[:2]) or window.size[1] == 1:
            return cls(window, height, width, rows, columns)
        upright = replace(
            window,
            size=(window.size[1], 1),
            stride=(window.stride[1], 1),
            dilation=(window.dilation[1], 1),
            padding=(*window.padding[2:], 0, 0),
        )
        return cls(upright, width, 1, columns, 1, is_one_row=True)


@offers(ops.DepthwiseConv2D, on="helium", when=has_plain_arithmetic, reads=BLOCK_OR_LIST)
def offer_depthwise(site: Site, operator: ops.DepthwiseConv2D) -> list[Kernel]:
    """The lowest strip that holds a window, and taller ones where they are faster."""
    if site.node.input.channels == 1:
        return []
    filters, image = (
        Filters.of(site.node),
        _StripView.of(site.node, operator.window(site.node.inputs)),
    )
    if site.is_general and any(image.window.padding[:2]) and not is_rectified(site.node.input):
        # The padding above and below is written into the assembly.
        return []
    lowest = QUAD * ceiling(image.window.extent[0], QUAD)
    rows = site.node.output.shape[1]

    def fastest(height: int) -> _Strips:
        staging = (False, True) if site.processor.wait_states else (False,)
        choices = (_Strips(site, operator, filters, image, height, stages) for stages in staging)
        return min(choices, key=lambda strips: strips.cycles(rows))

    kept = [fastest(lowest)]
    for further in _FURTHER_ROWS:
        taller = fastest(lowest + further)
        if taller.cycles(rows) < _WORTHWHILE_GAIN * kept[-1].cycles(rows):
            kept.append(taller)
    return complete_general([strips.kernel() for strips in kept], site)


class _Strips:
    def __init__(
        self,
        site: Site,
        operator: ops.DepthwiseConv2D,
        filters: Filters,
        image: _StripView,
        height: int,
        stages: bool,
    ):
        """If it `stages`, each group is copied from slow flash to the end of the scratch."""
        node, window = site.node, image.window
        self._site, self._filters, self._image, self._height = site, filters, image, height
        self._row_stride = operator.stride[0]
        self._channels, self._multiplier = node.input.channels, operator.multiplier(node)
        self._ending = Ending.of(filters, node.output.channels, is_general=site.is_general)
        self._output_rows = (height - window.extent[0]) // window.stride[0] + 1
        self._quad_rows = min((self._output_rows - 1) * window.stride[0] + window.extent[0], QUAD)
        spanned = (image.output_width - 1) * window.stride[1] + window.extent[1]
        self._columns = max(min(image.width, spanned - window.padding[2]), 1)
        plane_columns = max(spanned, window.padding[2] + self._columns)
        self._plane_bytes = plane_columns * height
        self._all_plane_bytes = self._plane_bytes * int(
            np.clip(self._channels, HALF_BLOCK, VECTOR_BYTES)
        )
        self._padded_bytes = self._all_plane_bytes * (plane_columns > self._columns)

        rows, columns = np.indices(window.size).reshape(2, -1)
        self._taps = columns * window.dilation[1] * height + rows * window.dilation[0]
        starts = [0]
        for tap in sorted(self._taps.tolist()):
            if tap >= starts[-1] + VECTOR_BYTES:
                starts.append(tap)
        self._vectors = len(starts)
        self._group_bytes = self._vectors * LANES * VECTOR_BYTES + SCALING_BYTES + LANES
        self._staged_bytes = self._group_bytes * stages
        self._tap_vectors = np.searchsorted(starts, self._taps, side="right") - 1
        self._tap_bytes = self._taps - np.array(starts)[self._tap_vectors]
        self._strips_site = replace(site, lists_rows=site.lists_rows and not image.is_one_row)
        row_bytes = 0 if self._strips_site.lists_rows else image.width * self._channels
        self._transposer = build_transposer(
            self._channels, self._columns, row_bytes, self._quad_rows, height
        )
        self._filter = build_plane_filter(
            tuple(starts),
            window.stride[1] * height,
            window.stride[0],
            image.output_width,
            self._plane_bytes,
            node.output.channels,
            self._ending,
            has_plane_runs=self._multiplier == 1 and self._channels >= LANES,
        )

    def kernel(self) -> Kernel:
        node, image, groups = self._site.node, self._image, self._pack()
        input_row_bytes = image.width * self._channels
        output_row_bytes = image.output_width * node.output.channels
        fields: dict[str, Field] = {
            "strip": self._strips_site.adapt(self._strip_routine(groups)),
            "groups": self._site.constant(f"groups_for_{self._height}_rows", groups),
            "input_height": image.height,
            "output_row_bytes": output_row_bytes,
            "stride": image.window.stride[0],
            "extent": image.window.extent[0],
            "padding": image.window.padding[0],
            "strip_rows": self._output_rows,
            "padded_bytes": self._padded_bytes,
            "zero_point": node.input.zero_point,
        }
        if image.is_one_row:
            row_step = 1 if self._site.lists_rows else image.height * input_row_bytes
            fields = {
                **nest_fields("row", fields),
                "pixels": image.output_height,
                "input_step": self._row_stride * row_step,
            }
        code = _DEPTHWISE_ROWS if image.is_one_row else _DEPTHWISE
        kernel = Kernel.sliding(
            node,
            self._site.adapt(code),
            fields,
            self.cycles,
            self._all_plane_bytes + max(self._staged_bytes, VECTOR_BYTES),
        )
        return replace(kernel, overlap=Overlap.SAME_START) if self._works_in_place else kernel

    @property
    def _works_in_place(self) -> bool:
        """A block then writes only its own channels, in rows that no later strip reads."""
        node, window = self._site.node, self._image.window
        return (
            node.input.shape[2:] == node.output.shape[2:]
            and self._channels % LANES == 0
            and not (self._image.is_one_row or any(window.padding[:2]) or window.stride[0] > 1)
        )

    def cycles(self, rows: int) -> float:
        if self._image.is_one_row:
            return 20 + rows * self._image_cycles(self._image.output_height)
        return self._image_cycles(rows)

    def _image_cycles(self, rows: int) -> float:
        strips, rest = divmod(rows, self._output_rows)
        total = 50 + self._padded_bytes / 8 + strips * self._strip_cycles(self._output_rows)
        return total + (self._strip_cycles(rest) if rest else 0)

    def _strip_cycles(self, rows: int) -> float:
        window = self._image.window
        quads = ceiling((rows - 1) * window.stride[0] + window.extent[0], QUAD)
        block = 42 + quads * (self._transposer.cycles + 5 * (self._height > QUAD))
        groups = ceiling(self._channels * self._multiplier, LANES)
        filtering = groups * (self._filter.cycles(rows) + self._flash_cycles(rows))
        return 80 + ceiling(self._channels, VECTOR_BYTES) * block + filtering

    def _flash_cycles(self, rows: int) -> float:
        """For one group. Each pixel reads its biases again, and any weights that are not held."""
        stall_cycles = self._site.processor.stall_cycles
        if self._staged_bytes:
            return 14 + self._group_bytes / 4 + stall_cycles(self._group_bytes)
        reread = VECTOR_BYTES * (1 if self._vectors == 1 else LANES * self._vectors)
        pixels = rows * self._image.output_width
        return stall_cycles(self._group_bytes - reread) + stall_cycles(reread, pixels)

    def _strip_routine(self, groups: Array) -> Routine:
        window, transposer = self._image.window, self._transposer
        return specialise(
            "depthwise_strip",
            190 + count_bytes(transposer.start, transposer.column) + self._filter.code_bytes,
            SCALING,
            transposer=transposer,
            filter=self._filter,
            channels=self._channels,
            row_bytes=self._image.width * self._channels,
            zero_point=self._site.node.input.zero_point * any(window.padding[:2]),
            height=self._height,
            left=window.padding[2],
            quad_rows=self._quad_rows,
            plane_bytes=self._plane_bytes,
            vectors=self._vectors,
            tap_inputs=self._taps.tolist(),
            tap_weights=(LANES * VECTOR_BYTES * self._tap_vectors + self._tap_bytes).tolist(),
            step=window.stride[1] * self._height,
            row_step=window.stride[0],
            output_step=self._site.node.output.channels,
            groups=len(groups),
            groups_per_block=LANES * self._multiplier,
            group_bytes=self._group_bytes,
            staged_at=self._all_plane_bytes if self._staged_bytes else None,
            ending=self._ending,
        )

    def _pack(self) -> Array:
        """Each group is followed by the numbers of its four planes."""
        weights = self._filters.weights
        vectors = np.zeros((len(weights), self._vectors, VECTOR_BYTES), np.int8)
        vectors[:, self._tap_vectors, self._tap_bytes] = weights
        members = group_members(len(weights))
        blocks = np.arange(len(members)) // (LANES * self._multiplier)
        firsts = np.minimum(blocks * VECTOR_BYTES, max(self._channels - VECTOR_BYTES, 0))
        planes = members // self._multiplier - firsts[:, None]
        return np.hstack(
            [pack_groups(self._filters, self._ending, members, vectors), planes.astype(np.int8)]
        )
