"""How the memory pipeline's time grows with the graph: 50,000 nodes against 5,000.

    python3 tests/bench/memory_scaling.py

Fails if the larger takes more than 20 times the processor time of the smaller.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

BINARY = os.environ.get("GRAPNEL", Path(__file__).parents[2] / "build/release/bin/grapnel")
MOST_GROWTH = 20
GPU = {"kind": "gpu", "operations_per_second": 1e12, "bytes_per_second": 1e11, "link_bytes_per_second": 1e10}


def call(*words):
    return subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, check=True).stdout


def processor_seconds(*words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    call(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def training_listing(nodes):
    """Dense layers, forward and backward, at six nodes a layer."""
    layers = nodes // 6
    lines = ["h0 = Placeholder() {dtype: float, shape: <16384,16>}"]
    for i in range(1, layers + 1):
        lines += [
            f"w{i} = Const() {{value: float<16,16>[0.1]}}",
            f"m{i} = MatMul(h{i - 1}, w{i})",
            f"h{i} = Tanh(m{i})",
        ]
    lines.append(f"dh{layers} = Neg(h{layers})")
    for i in range(layers, 0, -1):
        lines.append(f"dm{i} = TanhGrad(h{i}, dh{i})")
        lines.append(f"dw{i} = MatMul(h{i - 1}, dm{i}) {{transpose_a: true}}")
        lines.append(f"dh{i - 1} = MatMul(dm{i}, w{i}) {{transpose_b: true}}")
    lines.append(f"train = NoOp({', '.join(f'^dw{i}' for i in range(1, layers + 1))})")
    return "\n".join(lines) + "\n"


def measure(folder, nodes, divisor, *flags):
    """The least time of three runs, and the factor by which the predicted peak fell."""
    listing, graph, out = folder / "training.graph", folder / "training.pb", folder / "out.pb"
    listing.write_text(training_listing(nodes))
    call("convert", listing, "-o", graph)
    flags = ("--fetch", "train", *flags)

    def peak(path):
        return json.loads(call("cost", path, "--json", *flags))["devices"][-1]["peak_bytes"]

    command = (
        "optimize",
        graph,
        "-o",
        out,
        "--pipeline",
        "memory",
        "--memory-limit",
        peak(graph) // divisor,
        *flags,
    )
    return min(processor_seconds(*command) for _ in range(3)), peak(graph) / peak(out)


def main():
    worst = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "gpu.json").write_text(json.dumps(GPU))
        settings = {
            "a quarter": (4,),
            "a quarter, on a GPU": (4, "--device", folder / "gpu.json"),
            "out of reach": (100_000,),
        }
        for title, setting in settings.items():
            (small, small_gain), (large, large_gain) = (
                measure(folder, nodes, *setting) for nodes in (5_000, 50_000)
            )
            print(f"{title}: {small:.3f} s and {large:.3f} s, {large / small:.1f} times;", end=" ")
            print(f"the peaks fall {small_gain:.1f} and {large_gain:.1f} times")
            worst = max(worst, large / small)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
