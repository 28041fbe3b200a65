"""What the compiler asks of a backend, and how it finds one."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Protocol

from tinsmith.boards.target import Target
from tinsmith.errors import refusal
from tinsmith.formats.model import Model
from tinsmith.ir import Graph
from tinsmith.passes.manager import Pass
from tinsmith.program.model import Program
from tinsmith.program.options import Options


class Backend(Protocol):
    @property
    def target(self) -> Target:
        """The target, with its placement adjusted to the options."""

    @property
    def passes(self) -> Sequence[Pass]:
        """What runs before `lower`, in order."""

    @property
    def own_pass_names(self) -> Sequence[str]:
        """Rewrites that `lower` applies itself, unless they are disabled."""

    def lower(self, model: Model, optimized: Graph, options: Options) -> Program:
        """`options` are those that it was made with, and now include the memory limits."""


_MODULES = {
    None: "tinsmith.backends.cpu_only",
    "ethos-u": "tinsmith.backends.ethos_u.backend",
}


def backend_for(target: Target, options: Options) -> Backend:
    family = target.npu and target.npu.family
    if family not in _MODULES:
        known = ", ".join(filter(None, _MODULES))
        message = f"Target {target.name} has an NPU of the unknown family {family!r}."
        raise refusal("bad_target", message, f"Use one of: {known}.")
    if family != "ethos-u" and (
        options.vela_config or options.system_config or options.memory_mode
    ):
        message = f"Vela's options were given, but target {target.name} has no Ethos-U."
        raise refusal("bad_option", message, "Leave them out, or choose an Ethos-U target.")
    create: Callable[[Target, Options], Backend] = import_module(_MODULES[family]).create
    return create(target, options)
