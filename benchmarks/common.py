"""What the benchmarks share. They need the test extra, and the outside data beside the checkout."""

from pathlib import Path
from statistics import geometric_mean

SHARED = Path(__file__).resolve().parents[2] / "shared"
MLPERF = {
    name: SHARED / "models" / "mlperf-tiny" / f"{name}_int8.tflite"
    for name in ("ad01", "kws", "resnet8", "vww", "streaming_ww")
}


def require_shared():
    if not SHARED.is_dir():
        raise SystemExit(f"This benchmark needs the outside models in {SHARED}.")


def print_table(title, header, rows, means=()):
    """A Markdown table. `means` are the columns that get a geometric mean."""
    rows = [list(row) for row in rows]
    if means:
        last = [
            geometric_mean(r[i] for r in rows) if i in means else "" for i in range(len(header))
        ]
        rows.append(["Geometric mean", *last[1:]])
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:.3f}" if value < 1 else f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
