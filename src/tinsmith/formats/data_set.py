"""A data set's `x`, which holds real values, as inputs in a model's own type and layout."""

from collections.abc import Mapping, Sequence

import numpy as np

from tinsmith.errors import refusal
from tinsmith.formats.samples import Samples, as_samples
from tinsmith.ir import Array, Tensor
from tinsmith.ops.fixed_point import round_half_away


def first_samples(
    data: Array | Mapping[str, Array], tensors: Sequence[Tensor], count: int
) -> Samples:
    """An `x` that already has the model's type is taken as quantized."""
    if isinstance(data, Mapping) and "x" in data and data["x"].ndim and len(tensors) == 1:
        data = _stored(_arranged(data["x"][:count], tensors[0]), tensors[0])
    return Samples([array[:count] for array in as_samples(data, tensors).arrays])


def _arranged(x: Array, tensor: Tensor) -> Array:
    """Images are H,W,C, and axes of size 1 may be left out."""

    def sizes(shape: Sequence[int]) -> list[int]:
        return [size for size in shape if size > 1]

    if tensor.layout == "CHW" and x.ndim == 4 and x.shape[1:] != tensor.shape:
        x = np.moveaxis(x, 3, 1)
    return x.reshape(len(x), *tensor.shape) if sizes(x.shape[1:]) == sizes(tensor.shape) else x


def _stored(x: Array, tensor: Tensor) -> Array:
    if x.dtype == tensor.dtype or x.dtype.kind not in "iuf":
        return x
    if not np.isfinite(x).all():
        raise refusal("bad_input", "x holds NaN or infinity.", "Remove those values.")
    if tensor.dtype.kind == "f" or tensor.quantization is None:
        return x.astype(np.float32) if tensor.dtype.kind == "f" else x
    limits = np.iinfo(tensor.dtype)
    steps = round_half_away(x / tensor.scale) + tensor.zero_point
    return np.asarray(np.clip(steps, limits.min, limits.max), tensor.dtype)
