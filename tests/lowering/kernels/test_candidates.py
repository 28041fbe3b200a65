"""Every kernel that a core could be given equals the reference, on any shape and any band.

KERNEL_SEEDS=20 runs that many times more layers.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from testkit import random_networks as layers
from testkit.kernel_rig import run_kernels, run_sanitized, sites_of
from testkit.networks import Network
from tinsmith.ir import Tensor, ops
from tinsmith.ir.verifier import find_operator_problems
from tinsmith.lowering.kernels.registry import candidates
from tinsmith.lowering.targets.catalog import load_target

SEEDS = range(int(os.environ.get("KERNEL_SEEDS", "1")))


def _explicitly_padded(net, source):
    padding = tuple(net.between(1, 3) for _ in range(4))
    layer = net.pick(layers.convolution, layers.depthwise)
    return layer(net, source, padding=padding, dilation=(1, 1))


def _extreme_weights(net, source):
    size = net.pick((1, 1), (3, 3))
    if net.pick(True, False):
        shape = (1, *size, source.channels)
        return net.depthwise(source, size, weights=net.random.choice([-128, 127], shape))
    shape = (layers.channel_count(net), *size, source.channels)
    return net.conv(source, shape[0], size, weights=np.full(shape, net.pick(-128, 127)), gain=0.1)


def _factor_above_one(net, source):
    return net.pick(layers.pointwise, layers.depthwise, layers.dense)(net, source, gain=400)


def _first_layer(net, source):
    return layers.convolution(net, net.input(*source.shape[:3], net.between(1, 4)))


def _dense_vector(net, _):
    return layers.dense(net, net.input(1, net.pick(net.between(1, 200), 64, 128)))


def _add(net, source):
    return net.add(source, net.input(*source.shape), net.pick(*ops.Activation))


def _added_to_a_skip(net, result):
    operands = [result, net.input(*result.shape)][:: net.pick(1, -1)]
    return net.add(*operands, net.pick(*ops.Activation))


def _residual_convolution(net, source):
    return _added_to_a_skip(net, layers.convolution(net, source, activation=ops.Activation.NONE))


def _residual_pointwise(net, source):
    deep = net.input(*source.shape[:3], net.pick(net.between(17, 80), 32, 48, 400))
    return _added_to_a_skip(net, layers.pointwise(net, deep, activation=ops.Activation.NONE))


KINDS = (
    *[layers.convolution, layers.pointwise, layers.depthwise] * 3,
    *[_first_layer, _dense_vector, _add, layers.pool, _explicitly_padded] * 2,
    *(_extreme_weights, _factor_above_one, layers.dense, layers.global_pool, layers.add_constant),
    *(layers.pad, layers.transpose, layers.crop, layers.concatenate, layers.unary, layers.softmax),
    *[_residual_convolution, _residual_pointwise] * 2,
)


def random_nodes(seed):
    net = Network(seed)
    for kind in KINDS:
        size = (
            (net.between(3, 9), net.between(3, 9)) if net.between(0, 5) else (net.between(3, 12), 3)
        )
        size = (size[0], 1) if kind is not _explicitly_padded and net.between(0, 9) == 0 else size
        kind(net, net.input(net.pick(*[1] * 9, 2), *size, layers.channel_count(net)))
    assert not list(find_operator_problems(net.graph()))
    return net.nodes


BUILDS = [
    ("cortex-m0plus", "clang", "2"),
    ("cortex-m33", "clang", "2"),
    *(
        (target, compiler, level)
        for target in ("cortex-m4", "cortex-m55")
        for compiler in ("clang", "gcc")
        for level in "0s2"
    ),
    ("cortex-m7", "gcc", "2"),
    ("rv32imc", "clang", "2"),
    ("cortex-m3", "gcc", "s"),
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("target", "compiler", "level"), BUILDS)
def test_kernels_equal_the_reference(target, compiler, level, seed, tmp_path):
    if compiler == "gcc" and not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("needs arm-none-eabi-gcc")
    seed = 100 * seed + BUILDS.index((target, compiler, level))
    assert run_kernels(random_nodes(seed), target, tmp_path, compiler, level, seed) == ""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc for its sanitizers")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("simd", ["dsp", "helium", "scalar"])
def test_plain_c_twins_are_exact_under_the_sanitizers(simd, seed, tmp_path):
    assert run_sanitized(random_nodes(100 * seed + 50), simd, tmp_path, seed) == (0, "", "")


@pytest.mark.parametrize(
    ("target", "drivers"),
    [
        ("cortex-m4", {"convolution", "pointwise", "dense_direct"}),
        ("cortex-m55", {"convolution", "dense"}),
    ],
)
def test_the_seeded_layers_reach_every_fused_kernel(target, drivers):
    seeds = [seed for seed, build in enumerate(BUILDS) if build[0] == target]
    fused = [site for seed in seeds for site in sites_of(random_nodes(seed)) if site.residual]
    kernels = [k for site in fused for k in candidates(site, load_target(target).processor)]
    assert {Path(kernel.invocations[0].routine.template).stem for kernel in kernels} == drivers


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_layers_in_which_only_one_byte_varies(target, tmp_path):
    net = Network()
    image, single = net.input(1, 3, 4, 8), net.input(1, 1)
    number = Tensor.constant("number", np.int8([[37]]), net.quantization())
    for operator in (ops.Add(), ops.Sub(), ops.Mul(), ops.SquaredDifference()):
        for operands in ((image, image), (single, number), (number, single)):
            net.apply(operator, *operands, quantization=net.quantization())
    assert run_kernels(net.nodes, target, tmp_path) == ""


def test_the_rig_notices_a_wrong_kernel(tmp_path, monkeypatch):
    net = Network()
    net.conv(net.input(1, 4, 4, 3), 4)
    right = ops.Conv2D.evaluate
    monkeypatch.setattr(ops.Conv2D, "evaluate", lambda *arguments: right(*arguments) ^ 1)
    assert "wrong values" in run_kernels(net.nodes, "cortex-m0plus", tmp_path)
