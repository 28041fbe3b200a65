"""Seeded test inputs that reach both the middle and the ends of a model's range."""

from collections.abc import Sequence

import numpy as np

from tinsmith import ops
from tinsmith.formats.samples import Samples
from tinsmith.ir import Array, Graph, Tensor


def seeded_samples(graph: Graph, count: int, first: Sequence[Array] | None = None) -> Samples:
    generator = np.random.default_rng(2026)
    rows = [[_sample(graph, t, index, generator) for t in graph.inputs] for index in range(count)]
    return Samples.of([first, *rows[:-1]] if first else rows)


def _sample(graph: Graph, tensor: Tensor, index: int, generator: np.random.Generator) -> Array:
    stored = tensor
    if tensor.dtype.kind == "f":
        readers = graph.consumers[tensor]
        stored = next((n.output for n in readers if isinstance(n.operator, ops.Quantize)), tensor)
        if stored is tensor:
            return generator.standard_normal(tensor.shape).astype(tensor.dtype)
    low, high = np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max
    span = float(high) - low
    match index % 4:
        case 0:
            values = generator.uniform(low - 0.5, high + 0.5, tensor.shape)
        case 1:
            values = generator.normal(stored.zero_point, span / 16, tensor.shape)
        case 2:
            values = generator.normal(generator.uniform(low, high), span / 8, tensor.shape)
        case _:
            values = generator.normal((float(low) + high) / 2, span, tensor.shape)
    if stored is not tensor:
        return np.asarray((values - stored.zero_point) * stored.scale, tensor.dtype)
    return np.asarray(np.clip(np.rint(values), low, high), tensor.dtype)
