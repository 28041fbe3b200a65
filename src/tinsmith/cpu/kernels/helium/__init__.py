"""Kernels for cores with helium."""

from collections.abc import Sequence

from tinsmith.cpu.kernels.interface import Kernel, Site


def kernels(site: Site) -> Sequence[Kernel]:
    return ()
