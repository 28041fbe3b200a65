"""What sets one NPU of the family apart from another."""

from dataclasses import dataclass

from .errors import EthosUError


@dataclass(frozen=True)
class Product:
    code: int
    architecture: tuple[int, int, int]
    address_bits: int
    axi1_writable: bool


@dataclass(frozen=True)
class Configuration:
    product: Product
    macs: int
    shram_kib_per_core: int
    cores: int = 1
    output_group_depth: int = 8

    @property
    def id_register(self) -> int:
        major, minor, patch = self.product.architecture
        return major << 28 | minor << 20 | patch << 16

    @property
    def config_register(self) -> int:
        shram_kib = self.shram_kib_per_core * self.cores
        return self.product.code << 28 | shram_kib << 8 | (self.macs.bit_length() - 1)


_U55 = Product(code=0, architecture=(1, 1, 0), address_bits=32, axi1_writable=False)
_U65 = Product(code=1, architecture=(1, 0, 6), address_bits=40, axi1_writable=True)

_CONFIGURATIONS = {
    ("u55", 32): Configuration(_U55, 32, shram_kib_per_core=16, output_group_depth=4),
    ("u55", 64): Configuration(_U55, 64, shram_kib_per_core=16),
    ("u55", 128): Configuration(_U55, 128, shram_kib_per_core=24),
    ("u55", 256): Configuration(_U55, 256, shram_kib_per_core=48),
    ("u65", 256): Configuration(_U65, 256, shram_kib_per_core=48),
    ("u65", 512): Configuration(_U65, 512, shram_kib_per_core=48, cores=2),
}


def find_configuration(product: str, macs: int) -> Configuration:
    if (product, macs) not in _CONFIGURATIONS:
        known = ", ".join(f"{name}-{size}" for name, size in _CONFIGURATIONS)
        raise EthosUError(f"The NPU {product}-{macs} is not modelled; the choices are {known}.")
    return _CONFIGURATIONS[product, macs]
