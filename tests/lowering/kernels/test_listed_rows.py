"""Each kernel that takes a list of rows equals the reference, wherever a ring has those rows.

KERNEL_SEEDS=20 runs that many times more layers.
"""

import os
import shutil

import pytest

from testkit import random_layers as typed
from testkit import random_networks as layers
from testkit.kernel_rig import run_kernels, run_sanitized
from testkit.networks import Network
from tinsmith.ir import ops

SEEDS = range(int(os.environ.get("KERNEL_SEEDS", "1")))


def _window(net, channels=None):
    width = net.pick(net.between(1, 9), net.between(3, 9), 24)
    return net.input(1, net.between(3, 6), width, channels or layers.channel_count(net))


def random_nodes(seed):
    net = Network(seed)
    for kind in (layers.convolution, layers.depthwise, layers.pool) * 2:
        kind(net, _window(net))
    layers.pointwise(net, _window(net))
    layers.convolution(net, _window(net, 1))
    net.depthwise(_window(net, 8), (3, 3), padding=(0, 0, 1, 1), stride=(1, net.between(1, 2)))
    net.depthwise(_window(net, 20), (1, 3), padding="same")
    net.depthwise(net.input(1, 6, 4, 5), (5, 2), padding="valid")
    result = layers.convolution(net, _window(net), activation=ops.Activation.NONE)
    net.add(result, net.input(*result.shape), ops.Activation.RELU6)
    nodes = net.nodes
    for form in ("float32", "hybrid", "uint8", "int16"):
        other = typed.TypedNetwork(form, seed)
        for kind in (typed.convolution, typed.depthwise, *[typed.pool] * (form != "hybrid")):
            kind(other, _window(other))
        other.depthwise(_window(other, 12), (3, 3), padding=(0, 0, 1, 1))
        nodes += other.nodes
    return nodes


BUILDS = [
    ("cortex-m0plus", "clang"),
    ("rv32imc", "clang"),
    ("cortex-m7", "gcc"),
    ("cortex-m55", "clang"),
    ("host", "clang"),
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("target", "compiler"), BUILDS)
def test_kernels_equal_the_reference(target, compiler, seed, tmp_path):
    if compiler == "gcc" and not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("needs arm-none-eabi-gcc")
    seed = 100 * seed + BUILDS.index((target, compiler))
    assert (
        run_kernels(random_nodes(seed), target, tmp_path, compiler, seed=seed, on_ring=True) == ""
    )


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc for its sanitizers")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("simd", ["dsp", "helium"])
def test_plain_c_twins_are_exact_under_the_sanitizers(simd, seed, tmp_path):
    nodes = random_nodes(100 * seed + 50)
    assert run_sanitized(nodes, simd, tmp_path, seed, "0", on_ring=True) == (0, "", "")
