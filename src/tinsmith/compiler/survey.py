"""Takes `check` through many targets, without leaving the CPU idle."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from tinsmith.lowering.targets.target import Target
from tinsmith.results import TargetCheck


def check_all(
    targets: Sequence[Target], check_one: Callable[[Target], TargetCheck]
) -> tuple[TargetCheck, ...]:
    """An NPU's plan mostly waits for the vendor's compiler, so the CPUs are planned meanwhile.

    Each kind keeps its order, so the same targets lend their plans in every run. The NPUs stay on
    this thread, where an interrupt also ends that compiler.
    """
    pool = ThreadPoolExecutor(1)
    with _tune_interpreter():
        try:
            cpus = {
                target.name: pool.submit(copy_context().run, check_one, target)
                for target in targets
                if not target.npu
            }
            done = {target.name: check_one(target) for target in targets if target.npu}
            done |= {name: future.result() for name, future in cpus.items()}
        finally:
            pool.shutdown(cancel_futures=True)
    return tuple(done[target.name] for target in targets)


@contextmanager
def _tune_interpreter() -> Iterator[None]:
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    # Plans are many small objects that stay alive, so scanning them often is a waste.
    gc.set_threshold(100_000)
    # A thread waits this long for its turn after each system call, and running Vela takes many.
    sys.setswitchinterval(interval / 10)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)
