"""State is read and written where it lies, and the library still equals the reference."""

import numpy as np
import pytest

import tinsmith
from testkit.processors import processor
from testkit.recurrent_cases import CASES, svdf
from testkit.requests import lowering_request
from testkit.state_networks import (
    StateNetwork,
    add_cache_of_heads,
    add_caches,
    add_plain_pieces,
    add_shift_registers,
)
from tinsmith.formats.graph_file import write_graph
from tinsmith.ir import Graph, Quantization, Tensor, ops
from tinsmith.lowering.cpu.scheduler import schedule
from tinsmith.lowering.program.overlap_check import check_no_overlap

UNIT = Quantization((1.0,), (0,))


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    net = StateNetwork()
    frames = net.input(1, 2, 1, 8)
    adders = (add_shift_registers, add_caches, add_plain_pieces)
    outputs = [output for add in adders for output in add(net, frames)]
    return net.save(tmp_path_factory.mktemp("model") / "model.npz", *outputs)


@pytest.mark.parametrize(
    ("target", "io"),
    [
        ("cortex-m0plus", "arena"),
        ("esp32c3", "callbacks"),
        ("cortex-m4", "arena"),
        ("cortex-m55", "callbacks"),
        ("ethos-u55-128", "arena"),
    ],
)
def test_every_form_is_exact_through_a_turn_of_its_rings(everything, target, io, tmp_path):
    built = tinsmith.compile(everything, target=target, io=io, output=tmp_path)
    assert (built.verdict, built.verification.samples) == ("exact", 8)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_recurrent_layers_are_exact_in_place(target, tmp_path):
    names = ["lstm time major", "svdf int8 state", "svdf no memory"]
    parts = [*(CASES[name] for name in names), svdf("int16", 2, 1, 18, (17, 6))]
    graph = Graph(
        tuple(part.nodes[0] for part in parts),
        (*(p.inputs[0] for p in parts), *(t for p in parts for t in p.state_inputs)),
        (*(p.outputs[0] for p in parts), *(t for p in parts for t in p.state_outputs)),
        states=tuple(values for part in parts for values in part.states),
    )
    (model := tmp_path / "model.npz").write_bytes(write_graph(graph))
    built = tinsmith.compile(model, target=target, output=tmp_path / "out")
    assert (built.verdict, built.verification.samples) == ("exact", 20)


def plan(graph, simd="dsp", **options):
    planned = schedule(graph, processor(simd), lowering_request(**options))
    check_no_overlap(planned)
    return planned, [call.routine.name for call in planned.calls if call.moves_state]


@pytest.mark.parametrize("io", ["arena", "callbacks"])
def test_a_ring_moves_only_its_new_frame(io):
    net = StateNetwork()
    planned, moves = plan(net.graph(net.filter(net.input(1, 1, 1, 64), 9, dilation=8)), io=io)
    assert moves == ["push_row_in_blocks"]
    assert planned.state.size == 64 * 64 + 8 and planned.arena_bytes < 256


def test_a_dilated_convolution_fetches_only_its_taps():
    net = StateNetwork()
    graph = net.graph(net.filter(net.input(1, 1, 1, 16), 3, 64, channels=32))
    planned, moves = plan(graph, "helium")
    assert moves == ["read_ring_in_blocks", "push_row_in_blocks"] and planned.arena_bytes < 400


READERS = {
    "dense": lambda net, window: net.dense(net.flatten(window), 3),
    "convolution": lambda net, window: net.conv(window, 4, (64, 1), padding="valid"),
    "mean": lambda net, window: net.apply(ops.Mean((1, 2)), window),
    "largest": lambda net, window: net.apply(ops.ReduceMax((1,)), window),
    "average pool": lambda net, window: net.pool(ops.AveragePool2D, window, (64, 1)),
    "max pool": lambda net, window: net.pool(ops.MaxPool2D, window, (64, 1)),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("simd", ["none", "scalar", "dsp", "helium"])
@pytest.mark.parametrize("io", ["arena", "callbacks"])
def test_a_long_window_is_neither_moved_nor_in_the_arena(reader, simd, io):
    net = StateNetwork()
    graph = net.graph(READERS[reader](net, net.window(net.input(1, 1, 1, 32), 63)))
    planned, moves = plan(graph, simd, io=io)
    assert moves == ["push_row_in_blocks"] and planned.arena_bytes < 256


@pytest.mark.parametrize("reader", ["dense", "mean"])
def test_a_window_with_its_newest_frame_first_is_a_ring(reader):
    net = StateNetwork()
    window = net.window(net.input(1, 1, 1, 32), 63, newest_first=True)
    planned, moves = plan(net.graph(READERS[reader](net, window)), io="callbacks")
    assert moves == ["push_row_in_front_in_blocks"] and planned.arena_bytes < 256


SLIDING = {
    "convolution": lambda net, window, padding: net.conv(window, 16, (3, 3), padding=padding),
    "depthwise": lambda net, window, padding: net.depthwise(window, (3, 3), padding=padding),
}


@pytest.mark.parametrize("layer", SLIDING)
@pytest.mark.parametrize("simd", ["none", "scalar", "dsp", "helium"])
@pytest.mark.parametrize("axis", [1, 2])
def test_a_layer_across_the_bands_of_a_spectrogram_reads_the_ring(layer, simd, axis):
    net = StateNetwork()
    shape, padding = ((1, 20), (0, 0, 1, 1)) if axis == 1 else ((20, 1), (1, 1, 0, 0))
    window = net.window(net.input(1, *shape, 32), 2, axis)
    planned, moves = plan(net.graph(SLIDING[layer](net, window, padding)), simd)
    assert moves == ["push_row_in_blocks"] and planned.state.size == 2 * 20 * 32 + 8


@pytest.mark.parametrize("simd", ["scalar", "dsp", "helium"])
def test_a_layer_on_a_ring_shares_its_weights_with_another(simd):
    net = StateNetwork()
    window = net.window(net.input(1, 1, 8, 32), 2)
    streamed = net.conv(window, 32, (3, 3), padding=(0, 0, 1, 1))
    layer, edge = net.nodes[-1], net.input(*window.shape, quantization=window.quantization)
    again = net.apply(layer.operator, edge, *layer.inputs[1:], quantization=streamed.quantization)
    planned, moves = plan(net.graph(streamed, again), simd)
    constants = {c for call in planned.calls for c in call.routine.constants}
    assert moves == ["push_row_in_blocks"]
    assert sum(c.values.nbytes for c in constants) < 1.2 * layer.inputs[1].nbytes


@pytest.mark.parametrize("simd", ["scalar", "dsp", "helium"])
@pytest.mark.parametrize("io", ["arena", "callbacks"])
def test_attention_over_a_sliding_window_moves_only_its_new_frames(simd, io):
    net = StateNetwork()
    keys, values = (net.window(net.input(1, 2, 1, 32), 127, axis=2) for _ in range(2))
    planned, moves = plan(
        net.graph(net.attend(net.input(1, 4, 1, 32), keys, values, 2)), simd, io=io
    )
    assert moves == ["push_row_in_blocks"] * 2 and planned.arena_bytes < keys.nbytes / 3


@pytest.mark.parametrize("widens", [False, True])
def test_a_cache_with_its_positions_before_its_heads_is_read_where_it_lies(widens):
    net = StateNetwork()
    heads = add_cache_of_heads(net, 128, 32, widens)
    queries = net.input(1, 4, 1, 32, dtype=heads.dtype, quantization=heads.quantization)
    planned, moves = plan(net.graph(net.attend(queries, heads, heads, 2)))
    # Only the index is stored by a copy.
    assert moves == ["move_bytes"] and planned.arena_bytes < 128 * 2 * 32 / 4


def test_a_window_that_no_kernel_reads_from_a_ring_slides_in_the_state():
    net = StateNetwork()
    window = net.window(net.input(1, 4, 1, 16), 31, axis=2)
    planned, moves = plan(net.graph(net.apply(ops.Mean((3,)), window)))
    assert moves == ["slide_window_in_blocks"] and planned.arena_bytes < 256


@pytest.mark.parametrize(
    ("io", "expected"),
    [("arena", []), ("callbacks", ["save_block", "swap_saved", "swap_saved", "move_bytes"])],
)
def test_a_cache_never_enters_the_arena(io, expected):
    net = StateNetwork()
    row = net.input(1, 1, 16)
    cache = net.state(row, 1, 256, 16)
    written = net.apply(ops.DynamicUpdateSlice(), cache, row, net.counter(0, 1, 0))
    net.next_values[cache] = written
    planned, moves = plan(net.graph(net.dense(written, 1)), io=io)
    assert sorted(moves) == sorted(expected) and planned.arena_bytes < 1024


def test_an_lstm_keeps_its_state_out_of_the_arena_unless_it_can_fail():
    assert plan(CASES["lstm"])[1] == []
    assert plan(CASES["lstm"], io="callbacks")[1] == ["move_bytes"] * 2


@pytest.mark.parametrize("io", ["arena", "callbacks"])
def test_a_window_with_its_newest_frames_first_by_hand(io, tmp_path):
    net = StateNetwork()
    window = net.window(net.input(1, 2, 1, 1), 5, newest_first=True)
    model = net.save(tmp_path / "model.npz", window)
    built = tinsmith.compile(model, target="host", io=io, output=tmp_path / "out", verify=False)
    counting = np.arange(24, dtype=np.int8).reshape(12, 1, 2, 1, 1)
    (windows,) = tinsmith.run(built.directory, input=counting).outputs.values()
    assert windows[-1].ravel().tolist() == [22, 23, 20, 21, 18, 19, 16]


def test_a_delay_line_by_hand(tmp_path):
    net = StateNetwork()
    model = net.save(tmp_path / "model.npz", net.cut(net.window(net.input(1, 2, 1, 1), 5), 0, 2))
    built = tinsmith.compile(model, target="host", output=tmp_path / "out", verify=False)
    counting = np.arange(24, dtype=np.int8).reshape(12, 1, 2, 1, 1)
    (delayed,) = tinsmith.run(built.directory, input=counting).outputs.values()
    assert delayed.ravel()[5:].tolist() == list(range(19))


@pytest.mark.parametrize("target", ["cortex-m7", "cortex-m55"])
def test_rings_of_floats_and_of_int16(target, tmp_path):
    net, outputs = StateNetwork(), []
    for dtype, weight, bias, scale in (("f4", "f4", "f4", None), ("i2", "i1", "i8", UNIT)):
        frames = net.input(1, 1, 1, 22, dtype=dtype, quantization=scale)
        values = net.random.integers(-9, 9, (1, 4, 1, 22)).astype(weight)
        weights = Tensor.constant("w", values, scale and Quantization((0.05,), (0,)))
        operands = net.window(frames, 3), weights, Tensor.constant("b", np.ones(22, bias))
        outputs.append(net.apply(ops.DepthwiseConv2D(), *operands))
    outputs.append(net.filter(net.input(1, 1, 1, 32), 5))
    built = tinsmith.compile(
        net.save(tmp_path / "m.npz", *outputs), target=target, output=tmp_path / "o"
    )
    assert built.verdict in ("exact", "within_bound")
    assert (built.directory / "src/m.c").read_text().count("_on_ring") >= 3
