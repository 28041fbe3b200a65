"""Networks whose state changes in each of the ways that the library keeps in place."""

from dataclasses import replace

import numpy as np

from testkit.networks import Network
from tinsmith.formats.graph_file import write_graph
from tinsmith.ir import Node, Quantization, Tensor, ops


class StateNetwork(Network):
    """Frames are [1, time, 1, channels]."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.next_values = {}

    def state(self, like, *shape):
        old = replace(like, name=f"state{len(self.next_values)}", shape=shape or like.shape)
        self.next_values[old] = old
        return old

    def cut(self, source, first, count, axis=1):
        begin, size = [0] * len(source.shape), list(source.shape)
        begin[axis], size[axis] = first, count
        return self.apply(ops.Slice(tuple(begin), tuple(size)), source)

    def reshape(self, source, *shape):
        return self.apply(ops.Reshape(shape), source)

    def window(self, frames, rows, axis=1, newest_first=False):
        """The frames, and that many earlier ones."""
        old = self.state(frames, *frames.shape[:axis], rows, *frames.shape[axis + 1 :])
        joined = self.apply(
            ops.Concatenation(axis=axis), *(old, frames)[:: -1 if newest_first else 1]
        )
        self.next_values[old] = self.cut(
            joined, 0 if newest_first else frames.shape[axis], rows, axis
        )
        return joined

    def whole_window(self, frames, rows, axis=1, newest_first=False):
        """That many rows, among them the frames, which are all kept."""
        old = self.state(frames, *frames.shape[:axis], rows, *frames.shape[axis + 1 :])
        hop = frames.shape[axis]
        kept = self.cut(old, 0 if newest_first else hop, rows - hop, axis)
        parts = (frames, kept) if newest_first else (kept, frames)
        self.next_values[old] = self.apply(ops.Concatenation(axis=axis), *parts)
        return self.next_values[old]

    def filter(self, frames, taps, dilation=1, stride=1, channels=None):
        """Depthwise, unless it is given its channels."""
        window = self.window(frames, max((taps - 1) * dilation + 1 - stride, 1))
        settings = {"padding": "valid", "stride": (stride, 1), "dilation": (dilation, 1)}
        if channels:
            return self.conv(window, channels, (taps, 1), **settings)
        return self.depthwise(window, (taps, 1), **settings)

    def attend(self, queries, keys, values, repeats=1):
        """All are [1, heads, positions, width]. A head of the cache serves `repeats` heads."""

        def repeat(cache):
            _, heads, *rest = cache.shape
            copies = self.apply(
                ops.Tile((1, 1, repeats, 1, 1)), self.reshape(cache, 1, heads, 1, *rest)
            )
            return self.reshape(copies, 1, heads * repeats, *rest)

        def multiply(x, y, adjoint_y):
            y, result = repeat(y) if repeats > 1 else y, None
            if x.dtype.kind != "f":
                reach = np.iinfo(x.dtype).max * np.sqrt(x.channels)
                result = Quantization((x.scale * y.scale * reach,), (3 * (x.dtype == np.int8),))
            return self.apply(ops.BatchMatMul(adjoint_y=adjoint_y), x, y, quantization=result)

        return multiply(multiply(queries, keys, True), values, False)

    def counter(self, *steps):
        """Indices that advance by those steps, and so run past the end of any axis."""
        old = self.state(Tensor("index", (len(steps),), np.dtype(np.int32)))
        step = Tensor.constant("step", np.array(steps, np.int32))
        self.next_values[old] = self.apply(ops.Add(), old, step)
        return old

    def custom(self, source):
        output = replace(source, name=f"custom{len(self.nodes)}")
        self.nodes.append(Node(ops.Custom("Pass"), (source,), (output,), (len(self.nodes),)))
        return output

    def graph(self, *outputs):
        graph = super().graph(*outputs, *self.next_values.values())
        states = tuple(
            self.random.integers(*(0, 2) if t.dtype == np.int32 else (-128, 128), t.shape).astype(
                t.dtype
            )
            for t in self.next_values
        )
        return replace(graph, inputs=(*graph.inputs, *self.next_values), states=states)

    def save(self, path, *outputs):
        path.write_bytes(write_graph(self.graph(*outputs)))
        return path


def add_shift_registers(net, frames):
    """For two frames of 8 channels a step. Gives the outputs."""
    both = net.filter(frames, 3, dilation=2)
    one = net.filter(both, 4, stride=2)
    window = net.window(one, 6)
    halves = [net.cut(window, first, 4, axis=3) for first in (0, 4)]
    short = net.depthwise(net.cut(halves[0], 2, 5), (5, 1), padding="valid")
    long = net.depthwise(halves[1], (7, 1), padding="valid")
    mixed = net.apply(
        ops.Concatenation(axis=3),
        short,
        net.apply(ops.Quantize(), long, quantization=short.quantization),
    )
    dilated = net.filter(mixed, 3, dilation=3, channels=6)
    delayed = net.cut(net.window(dilated, 3), 0, 1)
    odd = net.filter(net.add(net.filter(dilated, 2), delayed), 5)
    overtaken = net.conv(net.window(frames, 1), 4, (3, 1), padding="valid")
    return net.dense(net.flatten(net.window(odd, 4)), 5), overtaken, net.whole_window(frames, 5)


def add_caches(net, frames, between=lambda tensor: tensor):
    """Two writes into one cache with readers after each, and a scatter with a repeated index."""
    cache = net.state(frames, 1, 2, 5, 8)
    block = net.reshape(frames, 1, 2, 1, 8)
    first = net.apply(ops.DynamicUpdateSlice(), cache, block, net.counter(0, 0, 1, 0))
    seen = between(net.dense(net.flatten(first), 8))
    row = net.apply(ops.Quantize(), net.reshape(seen, 1, 1, 1, 8), quantization=cache.quantization)
    second = net.apply(ops.DynamicUpdateSlice(), first, row, net.counter(0, 1, 2, 0))
    net.next_values[cache] = second

    table = net.state(frames, 1, 4, 8)
    operands = net.reshape(table, 4, 8), net.counter(1, 1), net.reshape(frames, 2, 8)
    rows = net.apply(ops.Scatter(), *operands)
    net.next_values[table] = net.reshape(rows, 1, 4, 8)
    return net.dense(net.flatten(second), 3), net.dense(rows, 2), net.dense(table, 2)


def add_cache_of_heads(net, positions, width, widens=False):
    """Two heads, kept as [1, positions, heads, width]. Gives them as attention takes them."""
    row = net.input(1, 1, 2, width)
    cache = net.state(row, 1, positions, 2, width)
    written = net.apply(ops.DynamicUpdateSlice(), cache, row, net.counter(0, 1, 0, 0))
    net.next_values[cache] = written
    if widens:
        wide = Quantization((row.scale / 100,), (0,))
        written = net.apply(ops.Quantize(), written, dtype="int16", quantization=wide)
    return net.apply(ops.Transpose((0, 2, 1, 3)), written)


def add_plain_pieces(net, frames):
    """A sum, two pieces that trade places, and one that is the input and is an output."""
    total = net.state(frames)
    net.next_values[total] = net.apply(ops.Add(), total, frames)
    left, right, last = (net.state(frames) for _ in range(3))
    net.next_values |= {left: right, right: net.apply(ops.Maximum(), left, frames), last: frames}
    return net.add(net.next_values[total], left), last
