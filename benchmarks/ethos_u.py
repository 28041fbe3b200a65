"""Tinsmith beside plain Vela on ethos-u55-128: python -m benchmarks.ethos_u"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import MLPERF, print_table, require_shared

TARGET = "ethos-u55-128"
VELA_OPTIONS = (
    *("--accelerator-config", TARGET, "--optimise", "Performance", "--config", "Arm/vela.ini"),
    *("--system-config", "Ethos_U55_High_End_Embedded", "--memory-mode", "Shared_Sram"),
)
REPEATS = 3


def timed(*command):
    start = time.perf_counter()
    program = Path(sys.executable).with_name(command[0])
    output = subprocess.run([program, *command[1:]], check=True, capture_output=True).stdout
    return time.perf_counter() - start, output


def measure(model, folder):
    vela_times, our_times = [], []
    for _ in range(REPEATS):
        vela_times.append(timed("vela", model, *VELA_OPTIONS, "--output-dir", folder / "vela")[0])
        seconds, output = timed(
            "tinsmith", "compile", model, "--target", TARGET, "-o", folder / "ours", "--json"
        )
        our_times.append(seconds)
    (summary,) = (folder / "vela").glob("*.csv")
    (vela,) = csv.DictReader(summary.read_text().splitlines())
    return vela, json.loads(output), min(vela_times), min(our_times)


def main():
    require_shared()
    quality, costs = [], []
    for name, model in MLPERF.items():
        with tempfile.TemporaryDirectory() as folder:
            vela, ours, vela_seconds, our_seconds = measure(model, Path(folder))
        sram, cycles = round(float(vela["sram_memory_used"]) * 1024), int(vela["cycles_total"])
        (summary,) = ours["models"]
        arena, our_cycles = summary["arena_bytes"], summary["npu_cycles_estimate"]
        on_cpu = sum(operator["runs_on"] == "cpu" for operator in summary["operators"])
        quality.append((name, sram, arena, arena / sram, cycles, our_cycles, our_cycles / cycles))
        code = ours["verification"]["code_bytes"]
        ratio = our_seconds / vela_seconds
        costs.append((name, ours["verdict"], on_cpu, code, vela_seconds, our_seconds, ratio))
    header = ("Model", "Vela SRAM", "Arena", "Ratio", "Vela cycles", "Cycles", "Ratio")
    print_table("Bytes, and Vela's estimate of cycles", header, quality, means=(3, 6))
    header = ("Model", "Verdict", "On the CPU", "Code bytes", "`vela` s", "`compile` s", "Ratio")
    print_table(f"Code from the ELF, and the best of {REPEATS} wall times", header, costs)


if __name__ == "__main__":
    main()
