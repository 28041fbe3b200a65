"""Activations that are fused into an operator as a clamp."""

from enum import StrEnum

import numpy as np

from tinsmith.ir import Array, Tensor
from tinsmith.ops.fixed_point import round_half_away


class Activation(StrEnum):
    NONE = "none"
    RELU = "relu"
    RELU6 = "relu6"
    RELU_N1_TO_1 = "relu_n1_to_1"

    def limits(self, output: Tensor) -> tuple[int, int]:
        """The lowest and highest stored value that the output can take."""
        stored = np.iinfo(output.dtype)
        with np.errstate(over="ignore"):
            steps = np.array(_REAL_LIMITS[self], np.float32) / np.float32(output.scale)
        low, high = np.clip(round_half_away(steps) + output.zero_point, stored.min, stored.max)
        return int(low), int(high)

    def clamp(self, values: Array, output: Tensor) -> Array:
        return np.clip(values, *self.limits(output)).astype(output.dtype)


_REAL_LIMITS = {
    Activation.NONE: (-np.inf, np.inf),
    Activation.RELU: (0, np.inf),
    Activation.RELU6: (0, 6),
    Activation.RELU_N1_TO_1: (-1, 1),
}
