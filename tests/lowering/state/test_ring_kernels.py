"""Every kernel that reads a ring gives the reference's results, at each position of the ring."""

import re

import numpy as np
import pytest
import torch

import tinsmith
from testkit.state_networks import StateNetwork, add_cache_of_heads
from tinsmith.ir import Quantization, Tensor, ops
from tinsmith.lowering.state import choosing
from tinsmith.output.record import read_build

RELU = ops.Activation.RELU


@pytest.fixture
def dear_copies(monkeypatch):
    """Small layers would otherwise rather have their rows copied."""
    monkeypatch.setattr(choosing, "estimate_copy_cycles", lambda *_: 1e9)


def add_folds(net, frames):
    """For two frames a step, of three bands."""
    largest = net.pool(ops.MaxPool2D, net.window(frames, 2), (3, 3), activation=RELU)
    window = net.window(frames, 3)
    return [
        largest,
        net.pool(ops.AveragePool2D, net.window(frames, 3), (3, 3), (2, 1)),
        net.apply(ops.Mean((1,)), window),
        net.apply(ops.Sum((1, 2), True), window),
        net.apply(ops.ReduceMax((1, 2)), net.cut(window, 1, 3)),
        net.apply(ops.ReduceMin((1,)), window),
    ]


def add_int8_products(net, channels):
    frames, line = net.input(1, 2, 3, channels), net.input(1, 1, 1, channels)
    valid = {"padding": "valid"}
    residual = net.conv(net.window(line, 2, axis=2), channels, (1, 3), **valid)
    edge = net.cut(frames, 0, 1)
    joins = [
        net.apply(ops.Concatenation(1), *parts)
        for parts in (
            (edge, net.window(frames, 3)),
            (net.window(frames, 3), edge),
            (frames, net.window(frames, 3), edge),
        )
    ]
    return [
        *add_folds(net, frames),
        net.dense(net.flatten(joins[0]), 2),
        net.apply(ops.Mean((1, 2)), joins[1]),
        net.pool(ops.AveragePool2D, joins[2], (8, 3)),
        net.add(residual, line),
        net.dense(net.flatten(net.window(frames, 3)), 1),
        net.dense(net.flatten(net.window(line, 4)), 35, RELU),
        net.conv(net.window(frames, 3), 7, (2, 3), dilation=(3, 1), **valid),
        net.conv(net.window(frames, 3), 5, (3, 3), stride=(2, 1), **valid),
    ]


def add_wide_layers(net, dtype, weight, bias):
    scale = None if dtype == "f4" else Quantization((1.0,), (0,))
    frames, outputs = net.input(1, 2, 3, 4, dtype=dtype, quantization=scale), []
    for count in (3, 11):
        values = net.random.integers(-99, 99, (count, 60)).astype(weight)
        weights = Tensor.constant(
            "w", values, Quantization((0.002,), (0,)) if weight == "i1" else None
        )
        operands = weights, Tensor.constant("b", np.ones(count, bias))
        outputs.append(
            net.apply(ops.FullyConnected(), net.flatten(net.window(frames, 3)), *operands)
        )
    return [*outputs, *add_folds(net, frames)]


def count_ring_layers(built):
    source = (built.directory / "src/m.c").read_text()
    return len(re.findall(r"on_ring\w*\(&layer,", source))


@pytest.mark.parametrize("target", ["cortex-m0plus", "rv32imc", "cortex-m4", "cortex-m55"])
def test_int8(dear_copies, target, tmp_path):
    net = StateNetwork()
    outputs = [*add_int8_products(net, 20), *add_int8_products(net, 3)]
    model = net.save(tmp_path / "m.npz", *outputs)
    built = tinsmith.compile(model, target=target, output=tmp_path / "out")
    assert (built.verdict, count_ring_layers(built)) == ("exact", len(outputs))


@pytest.mark.parametrize("target", ["cortex-m7", "cortex-m55"])
def test_int16_and_floats(dear_copies, target, tmp_path):
    net, types = StateNetwork(), (("i2", "i1", "i8"), ("f4", "f4", "f4"), ("f4", "i1", "f4"))
    outputs = [output for each in types for output in add_wide_layers(net, *each)]
    model = net.save(tmp_path / "m.npz", *outputs)
    built = tinsmith.compile(model, target=target, output=tmp_path / "out")
    assert built.verdict in ("exact", "within_bound") and count_ring_layers(built) == len(outputs)


def test_layers_that_also_slide_across_the_bands(dear_copies, tmp_path):
    net, padded = StateNetwork(), {"padding": (0, 0, 1, 1)}
    frames, flat, turned = net.input(1, 2, 5, 6), net.input(1, 1, 9, 1), net.input(1, 5, 2, 4)
    edged = net.apply(ops.Concatenation(1), frames, net.window(frames, 3), net.cut(frames, 1, 1))
    outputs = [
        net.conv(net.window(frames, 2), 8, (3, 3), **padded),
        net.conv(net.window(frames, 4), 6, (3, 2), dilation=(2, 2), groups=2, **padded),
        net.depthwise(net.window(flat, 3), (4, 4), multiplier=8, stride=(1, 2), **padded),
        net.conv(edged, 4, (3, 2), dilation=(2, 1), padding="same"),
        net.depthwise(net.cut(net.window(frames, 4, newest_first=True), 1, 4), (3, 3), **padded),
        net.pool(ops.MaxPool2D, net.window(turned, 1, axis=2), (2, 3), (1, 2)),
        net.conv(net.window(turned, 2, axis=2), 3, (3, 4), padding=(1, 0, 0, 0)),
    ]
    model = net.save(tmp_path / "m.npz", *outputs)
    built = tinsmith.compile(model, target="cortex-m4", output=tmp_path / "out")
    assert (built.verdict, count_ring_layers(built)) == ("exact", len(outputs))


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_windows_with_their_newest_frames_or_their_channels_first(dear_copies, target, tmp_path):
    net = StateNetwork()
    frames, channels = net.input(1, 2, 1, 8), net.input(1, 6, 2)
    newest = [
        net.window(frames, 5, newest_first=True),
        net.whole_window(frames, 5, newest_first=True),
    ]
    outputs = [
        *(net.dense(net.flatten(window), 3) for window in newest),
        *(net.depthwise(w, (3, 1), dilation=(2, 1), padding="valid") for w in newest),
        net.apply(ops.Mean((2,)), net.window(channels, 5, axis=2)),
        net.dense(net.flatten(net.whole_window(channels, 5, axis=2, newest_first=True)), 3),
    ]
    model = net.save(tmp_path / "m.npz", *outputs)
    built = tinsmith.compile(model, target=target, output=tmp_path / "out")
    assert (built.verdict, count_ring_layers(built)) == ("exact", len(outputs))


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_attention(dear_copies, target, tmp_path):
    net, outputs = StateNetwork(), []
    for dtype, hop, width, rows in (
        ("i1", 1, 16, 63),
        ("i1", 6, 7, 9),
        ("i2", 2, 5, 36),
        ("f4", 1, 10, 8),
    ):
        scale = None if dtype == "f4" else Quantization((0.1,), (-7 * (dtype == "i1"),))
        queries, frames = (
            net.input(1, heads, hop, width, dtype=dtype, quantization=scale) for heads in (4, 2)
        )
        window = net.window(frames, rows, axis=2, newest_first=dtype == "i2")
        outputs.append(net.attend(queries, window, window, repeats=2))
    for widens in (False, True):
        heads = add_cache_of_heads(net, 9, 6, widens)
        queries = net.input(1, 2, 1, 6, dtype=heads.dtype, quantization=heads.quantization)
        outputs.append(net.attend(queries, heads, heads))
    model = net.save(tmp_path / "m.npz", *outputs)
    built = tinsmith.compile(model, target=target, output=tmp_path / "out")
    assert built.verdict in ("exact", "within_bound") and count_ring_layers(built) == 8
    assert not re.search(
        r"_(transpose|tile|quantize)_\d", (built.directory / "src/m.c").read_text()
    )


@pytest.mark.parametrize("io", ["arena", "callbacks"])
def test_rings_whose_frames_come_of_their_own_rows(dear_copies, io, tmp_path):
    net, outputs = StateNetwork(), []
    like = net.input(1, 5, 2, 4)
    for order, first in ((1, 1), (-1, 0)):
        turning, feeding = net.state(like), net.state(like)
        parts = net.cut(turning, first, 4), net.cut(turning, 4 - 4 * first, 1)
        net.next_values[turning] = net.apply(ops.Concatenation(1), *parts[::order])
        fed = net.pool(ops.AveragePool2D, feeding, (5, 1))
        parts = net.cut(feeding, first, 4), fed
        net.next_values[feeding] = net.apply(ops.Concatenation(1), *parts[::order])
        for piece in (turning, feeding):
            outputs.append(net.conv(net.next_values[piece], 3, (4, 1), padding="valid"))
    model = net.save(tmp_path / "m.npz", *outputs, net.add(like, like))
    built = tinsmith.compile(model, target="cortex-m4", io=io, output=tmp_path / "out")
    assert built.verdict == "exact"
    assert [piece.ring_rows for piece in read_build(built.directory).state.pieces] == [5] * 4


class SlidingAttention(torch.nn.Module):
    """Four heads of queries share two of keys and values, which have the positions first."""

    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(6, 8 * 4)
        self.register_buffer("keys", torch.randn(1, 12, 2, 4))
        self.register_buffer("values", torch.randn(1, 12, 2, 4))

    def forward(self, token):
        queries, *newest = self.project(token).view(1, 1, 8, 4).split([4, 2, 2], 2)
        heads = []
        for cache, row in zip((self.keys, self.values), newest, strict=True):
            cache.copy_(torch.cat([cache[:, 1:], row], 1))
            heads.append(cache.transpose(1, 2).repeat_interleave(2, 1))
        return torch.nn.functional.scaled_dot_product_attention(queries.transpose(1, 2), *heads)


def test_attention_from_pytorch_reads_its_rings(tmp_path):
    torch.manual_seed(0)
    module, steps, model = SlidingAttention().eval(), torch.randn(30, 1, 6), tmp_path / "m.pt2"
    torch.export.save(torch.export.export(module, (steps[0],)), model)
    built = tinsmith.compile(model, target="host", io="callbacks", output=tmp_path / "out")
    assert count_ring_layers(built) == 2
    (actual,) = tinsmith.run(built.directory, input=steps.numpy()).outputs.values()
    expected = torch.stack([module(step) for step in steps]).detach().numpy()
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-5)


class Causal(torch.nn.Module):
    """Keeps its recent frames with the channels first, as PyTorch's convolutions take them."""

    def __init__(self, convolution, *shape, form="join first"):
        super().__init__()
        self.convolution, self.form = convolution, form
        self.register_buffer("recent", torch.randn(shape))

    def forward(self, frames):
        hop = frames.shape[2]
        if self.form == "join first":
            window = torch.cat([self.recent, frames], 2)
        elif self.form == "cut first":
            window = torch.cat([self.recent[:, :, hop:], frames], 2)
        else:
            window = self.recent.roll(-hop, 2)
            window[:, :, -hop:] = frames
        self.recent.copy_(window[:, :, -self.recent.shape[2] :])
        return self.convolution(window).relu()


@pytest.mark.parametrize(("hop", "io"), [(1, "arena"), (2, "callbacks")])
def test_state_with_the_channels_first_is_a_ring(dear_copies, hop, io, tmp_path):
    torch.manual_seed(0)
    module = torch.nn.Sequential(
        Causal(torch.nn.Conv1d(8, 8, 3, dilation=20, groups=8), 1, 8, 40),
        Causal(torch.nn.Conv1d(8, 8, 41 - hop), 1, 8, 40, form="cut first"),
        Causal(torch.nn.Conv1d(8, 2, 40), 1, 8, 40, form="roll"),
    ).eval()
    steps = torch.randn(50, 1, 8, hop)
    model = tmp_path / "m.pt2"
    torch.export.save(torch.export.export(module, (steps[0],)), model)
    built = tinsmith.compile(model, target="host", io=io, output=tmp_path / "out")
    assert count_ring_layers(built) == 3 and built.models[0].arena_bytes < 8 * 40 * 4 / 2
    (actual,) = tinsmith.run(built.directory, input=steps.numpy()).outputs.values()
    expected = torch.stack([module(step) for step in steps]).detach().numpy()
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize("target", ["max78000", "ethos-u55-128"])
@pytest.mark.parametrize("form", ["join first", "cut first"])
def test_state_with_the_channels_first_is_a_ring_beside_an_npu(target, form, tmp_path):
    torch.manual_seed(0)
    module = Causal(torch.nn.Conv1d(8, 4, 3), 1, 8, 3, form=form).eval()
    steps = torch.randn(60, 1, 8, 1)
    options = {"example_input": steps[0], "data": steps.numpy()[:, 0], "accept_loss": True}
    built = tinsmith.compile(module, target=target, output=tmp_path, **options)
    (piece,) = read_build(tmp_path).state.pieces
    assert (built.verdict, piece.ring_rows) == ("exact", 3)


@pytest.mark.parametrize("io", ["arena", "callbacks"])
def test_windows_whose_time_is_not_their_first_axis(io, tmp_path):
    net = StateNetwork()
    heads, columns = net.input(1, 3, 2, 8), net.input(1, 5, 4, 1)
    turned = net.apply(ops.Transpose((0, 2, 3, 1)), net.window(columns, 2, axis=3))
    windows = net.window(heads, 3, axis=2), net.whole_window(heads, 5, axis=2)
    outputs = *(net.apply(ops.Mean((3,)), each) for each in windows), net.conv(turned, 2)
    built = tinsmith.compile(
        net.save(tmp_path / "m.npz", *outputs), target="host", io=io, output=tmp_path / "out"
    )
    assert built.verdict == "exact"
