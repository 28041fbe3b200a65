"""Which kernel families each kind of core draws on."""

from tinsmith.boards.cores import Simd
from tinsmith.cpu.kernels import ai8x, dsp, helium, portable
from tinsmith.cpu.kernels.interface import Family, Kernel, Site

SIMD_CHANNELS = 4
"""The fast kernels take channels this many at a time."""

_FAMILIES: dict[Simd, tuple[Family, ...]] = {
    "none": (portable.kernels,),
    "dsp": (portable.kernels, dsp.kernels),
    "helium": (portable.kernels, helium.kernels),
}
_FUSING_FAMILIES: dict[Simd, tuple[Family, ...]] = {
    "none": (),
    "dsp": (dsp.fused_kernels,),
    "helium": (helium.fused_kernels,),
}


def candidates(site: Site, simd: Simd) -> tuple[Kernel, ...]:
    if site.residual:
        return tuple(kernel for family in _FUSING_FAMILIES[simd] for kernel in family(site))
    # No other family is shown these nodes, which differ from ordinary ones only in detail.
    if special := ai8x.kernels(site):
        return tuple(special)
    return tuple(kernel for family in _FAMILIES[simd] for kernel in family(site))
