"""The contract between a kernel and the scheduler.

Every kernel is a C function of this form, with one `input` for each activation that it reads:

    static void name(const parameters_t *layer, const T *input, T *output,
                     int32_t first_row, int32_t end_row, void *scratch);

It computes the output rows from `first_row` up to `end_row`, and may be called on any bands in
any order. `output` points at row `first_row`. `input` points at the first input row that those
rows need, `RowMap.needed(first_row, end_row)[0]`; other rows may not exist, and nothing outside
the needed rows may be read. Tensors start on a multiple of 4, or of 8 if their type is that
wide, so a pointer is aligned as far as the row size allows. `scratch` is aligned to 4, and keeps
nothing between calls unless the kernel accumulates.

A node with several outputs has one `output` for each, in order. Its kernel works on whole tensors,
with the default `RowMap()` and `Overlap.NEVER`. It is traced as if its outputs lay end to end.

A site with a residual is a convolution and the ADD after it, as one kernel. Its second `input` is
the ADD's other operand, the skip, and points at row `first_row` as `output` does.

A site with a ring input reads rows of a window that is not in one block: the older ones lie in a
ring of the state. Its kernel is given the new frames, the ring and any edges, and works on whole
tensors.

A site that lists its rows is a convolution or pool whose `input` is an array with the address of
each row, so that those may lie anywhere. It has one image and no dilation down the rows. Unless it
is a pool, it has no padding above or below either.

A site with a matrix view is a product that reads its second matrices out of another tensor, which
is its second `input`. If that is a ring's window, it is given the frames, the ring and then the
first matrices.
"""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Self, TypeAlias

from tinsmith.ir import Array, Node, Tensor, ops
from tinsmith.lowering.kernels.exact_forms import LinearAdd, has_plain_arithmetic, linear_add
from tinsmith.lowering.planning.rows import RowMap
from tinsmith.lowering.program.actions import Overlap
from tinsmith.lowering.program.code import Constant, Routine
from tinsmith.lowering.targets.processor import Processor

Field: TypeAlias = int | float | str | Constant | Routine | Sequence["Field"] | None
"""A member of a kernel's parameters. A routine stands for its address, and a string is C."""
Fields: TypeAlias = Mapping[str, Field]
Cost: TypeAlias = Callable[[int], float]
"""Estimates the cycles of one call on that many rows."""
Content: TypeAlias = tuple[str, int, bytes]


def content_of(values: Array, alignment: int = 4) -> Content:
    """Equal for two arrays only if one can stand for the other in C."""
    return values.dtype.name, alignment, hashlib.sha256(values.tobytes()).digest()


@dataclass(frozen=True)
class FilterSlice:
    """One slice of a layer's filters."""

    number: int
    start: int | None
    """Of its bytes in the layer's output; None if they are copied there."""


@dataclass(frozen=True)
class StateRing:
    """Rows of the state. Its memory starts with a word that says which of them is the first."""

    memory: Tensor
    rows: int
    row_bytes: int
    is_newest_first: bool = False

    def find_first_frame(self, frames: Tensor) -> int:
        """Its row in the window."""
        return -(frames.nbytes // self.row_bytes) if self.is_newest_first else self.rows


@dataclass(frozen=True)
class RingInput:
    """Where a layer's input lies in a window, which is a ring's rows and the new frames.

    The ring's rows count from 0. The frames follow them, or have negative numbers if they lead.
    """

    ring: StateRing
    frames: Tensor
    first_row: int = 0
    row_step: int = 1
    first_byte: int = 0
    row_size: int = 0
    """The values that the layer's input has of each row."""
    before: Tensor | None = None
    after: Tensor | None = None
    """Further rows of the input, in the arena. A stream computes its padded edges anew."""
    reads_frames: bool = True
    """If not, the layer may run before the frames are made, and is given the ring for them."""

    @property
    def edges(self) -> tuple[Tensor, ...]:
        return tuple(tensor for tensor in (self.before, self.after) if tensor)

    @property
    def has_whole_rows(self) -> bool:
        return self.row_size * self.frames.dtype.itemsize == self.ring.row_bytes


@dataclass(frozen=True, eq=False)
class MatrixView:
    """Where the second matrices of a product lie in `source`, counted in values.

    In a ring's window they count within a row, and the step of the axis along the rows is 0.
    """

    source: Tensor
    starts: tuple[int, ...]
    """For each matrix of the output."""
    depth_step: int
    column_step: int
    table: Array | None = None
    """If `source` holds bytes that stand for other values: those, by the unsigned byte."""


@dataclass(frozen=True)
class Site:
    """A node that needs a kernel."""

    node: Node
    index: int
    residual: "FusedAdd | None" = None
    part: FilterSlice | None = None
    processor: Processor = field(default_factory=Processor)
    """What the kernel is built and priced for. `registry.candidates` sets it."""
    ring_input: RingInput | None = None
    is_in_place: bool = False
    """Its output is known to lie where its first input does."""
    lists_rows: bool = False
    matrix_view: MatrixView | None = None

    @property
    def is_general(self) -> bool:
        """What training changes may only be in the kernel's fields, and not in its routines."""
        return self.processor.has_weights_file

    @property
    def last(self) -> "Site":
        """The site whose output the kernel writes."""
        return self.residual.add if self.residual else self

    @property
    def operands(self) -> tuple[Tensor, ...]:
        source, inputs = self.ring_input, self.node.inputs
        if source:
            first_matrices = inputs[:1] if self.matrix_view else ()
            frames = source.frames if source.reads_frames else source.ring.memory
            inputs = (frames, source.ring.memory, *source.edges, *first_matrices)
        elif self.matrix_view:
            inputs = (inputs[0], self.matrix_view.source)
        return (*inputs, self.residual.skip) if self.residual else inputs

    @property
    def name(self) -> str:
        name = f"{self.node.operator.kind.lower()}_{self.index}"
        return f"{name}_slice{self.part.number}" if self.part else name

    def constant(self, role: str, values: Array, alignment: int = 4) -> Constant:
        return Constant(f"{self.name}_{role}", values, alignment, self.index)

    def adapt(self, routine: Routine) -> Routine:
        """Tells its template whether the input is a list of rows."""
        parameters = {**routine.parameters, "lists_rows": self.lists_rows}
        return replace(
            routine, name=routine.name + "_listed" * self.lists_rows, parameters=parameters
        )


@dataclass(frozen=True)
class FusedAdd:
    """An ADD that a convolution's kernel applies to each result, in place of storing it."""

    add: Site
    skip: Tensor
    form: LinearAdd
    """Its first multiplier is for the convolution's result, and its second for the skip."""
    limits: tuple[int, int]

    @classmethod
    def of(cls, add: Site, result: Tensor) -> Self | None:
        """None unless the site adds another tensor of the same shape, in an exact linear form."""
        node = add.node
        if not (isinstance(node.operator, ops.Add) and has_plain_arithmetic(node)):
            return None
        others = [tensor for tensor in node.inputs if tensor is not result]
        if len(others) != 1 or others[0].shape != result.shape:
            return None
        # The reference treats its two inputs alike, so their order is free.
        form = linear_add(replace(node, inputs=(result, others[0])))
        limits = node.operator.activation.limits(node.output)
        return cls(add, others[0], form, limits) if form else None


@dataclass(frozen=True)
class Invocation:
    """One call of a routine. `fields` fill its parameters, whose C type is its name and `_t`."""

    routine: Routine
    fields: Fields
    inputs: tuple[int, ...] = (0,)
    """Which of the site's operands the routine is given."""
    staged: Mapping[str, int] = field(default_factory=dict)
    """The members that point into the kernel's staged constants, with their offsets."""


@dataclass(frozen=True)
class Staged:
    """A constant that is expanded or fetched into the arena, and read from there."""

    constant: Constant
    offset: int
    is_coded: bool


@dataclass(frozen=True, eq=False)
class Kernel:
    """One way to compute a node: its invocations run in order, on the same rows."""

    invocations: tuple[Invocation, ...]
    cycles: Cost
    rows: RowMap = field(default_factory=RowMap)
    scratch_bytes: int = 0
    images: int = 1
    """The node is computed by this many passes over all rows, each on its share of the tensors."""
    overlap: Overlap = Overlap.NEVER
    can_fail: bool = False
    """Its routines return an int: 0, or a negative TINSMITH_ERR_* value that ends the inference."""
    staged: tuple[Staged, ...] = ()
    pairs_rows: bool = False
    """It computes two rows at a time, so an odd band wastes work."""
    has_nibbles: bool = False
    """It stores two weights to a byte."""
    has_wide_sums: bool = False
    """It is the slower form that extreme weights or scales need."""

    def __post_init__(self) -> None:
        # The planner asks for the same few bands thousands of times.
        object.__setattr__(self, "cycles", cache(self.cycles))

    @classmethod
    def by_rows(
        cls,
        count: int,
        code: Routine,
        fields: Fields,
        cost: Cost,
        scratch: int = 0,
        overlap: Overlap = Overlap.NEVER,
    ) -> Self:
        """Each of `count` output rows comes from the same row of the input."""
        return cls((Invocation(code, fields),), cost, RowMap(count, count), scratch, 1, overlap)

    @classmethod
    def sliding(
        cls, node: Node, code: Routine, fields: Fields, cost: Cost, scratch: int = 0
    ) -> Self:
        """For a convolution or pool, whose window slides down each image."""
        images = node.output.shape[0]
        return cls((Invocation(code, fields),), cost, sliding_rows(node), scratch, images)

    @classmethod
    def accumulating(cls, node: Node, code: Routine, fields: Fields, cost: Cost, sums: int) -> Self:
        """Takes an image's input rows in bands, keeping `sums` bytes in scratch until the last."""
        images, height = node.input.shape[:2]
        rows = RowMap(height, height, accumulates=True)
        return cls((Invocation(code, fields),), cost, rows, sums, images)

    @cached_property
    def staged_bytes(self) -> int:
        return max((each.offset + each.constant.values.nbytes for each in self.staged), default=0)

    @cached_property
    def inputs(self) -> tuple[int, ...]:
        return tuple(sorted({index for call in self.invocations for index in call.inputs}))

    @cached_property
    def constants(self) -> tuple[Constant, ...]:
        return tuple(dict.fromkeys(m for m in self._members if isinstance(m, Constant)))

    @cached_property
    def constant_sizes(self) -> Mapping[Content, int]:
        return {content_of(c.values, c.alignment): c.values.nbytes for c in self.constants}

    @property
    def whole_cycles(self) -> float:
        """For the whole node, with one call for each image."""
        return self.images * self.cycles(self.rows.count)

    @cached_property
    def routines(self) -> tuple[Routine, ...]:
        pointed_at = (member for member in self._members if isinstance(member, Routine))
        return (*pointed_at, *(call.routine for call in self.invocations))

    @cached_property
    def _members(self) -> list[Field]:
        members: list[Field] = [v for call in self.invocations for v in call.fields.values()]
        for member in members:
            if isinstance(member, list | tuple):
                members.extend(member)
        return members


class RoutinesBeside:
    """Makes routines from the `templates` folder beside a module, which passes its `__name__`."""

    def __init__(self, module: str) -> None:
        self._folder = "/".join([*module.split(".")[1:-1], "templates"])

    def __call__(
        self, name: str, code_bytes: int, *needs: Routine, template: str = "", **parameters: object
    ) -> Routine:
        """The template is `NAME.c`, unless another is given."""
        path = f"{self._folder}/{template or name}.c"
        return Routine(name, path, parameters, needs, code_bytes=code_bytes)


def add_skip(kernel: Kernel, site: Site, in_place: bool = True) -> Kernel:
    """Hands any skip to the kernel's routines. `in_place` if they write each output only once."""
    if site.residual is None:
        return kernel
    inputs = (*kernel.inputs, len(site.operands) - 1)
    invocations = tuple(replace(call, inputs=inputs) for call in kernel.invocations)
    if site.ring_input:
        return replace(kernel, invocations=invocations)
    return replace(
        kernel,
        invocations=invocations,
        rows=replace(kernel.rows, has_skip=True),
        overlap=Overlap.SAME_START_AS_SECOND if in_place else Overlap.NEVER,
    )


def sliding_rows(node: Node) -> RowMap:
    """The rows of one image of a convolution or pool."""
    assert isinstance(node.operator, ops.Convolution | ops.Pool)
    window = node.operator.window(node.inputs)
    return RowMap(
        node.output.shape[1],
        node.input.shape[1],
        window.stride[0],
        window.extent[0],
        window.padding[0],
    )


def elementwise_rows(node: Node) -> RowMap:
    shape = node.output.shape
    count = math.prod(shape[:2]) if len(shape) == 4 else 1
    return RowMap(count, count)
