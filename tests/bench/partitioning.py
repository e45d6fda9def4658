"""The partitioner's time per node on growing graphs, over that of reading and writing them.

./dev python tests/bench/partitioning.py [NODES...]
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

BINARY = Path(os.environ.get("GRAPNEL", Path(__file__).parents[2] / "build/release/bin/grapnel"))
PLUGIN = BINARY.parents[1] / "tests/plugins/regions"

# The inputs of node i, among those before it. One with a single input is not supported.
SHAPES: dict[str, Callable[[int, random.Random], list[int]]] = {
    "one region": lambda i, _: [i - 1, max(i - 3, 0)],
    "many regions": lambda i, _: [i - 1] if i % 5 == 0 else [i - 1, max(i - 3, 0)],
    "tangled": lambda i, pick: [i - 1] if i % 5 == 0 else [pick.randrange(i), pick.randrange(i)],
}


def processor_seconds(*words: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([BINARY, *map(str, words)], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(shape: str, nodes: int, folder: Path) -> None:
    pick = random.Random(0)
    lines = ["n0 = Placeholder() {dtype: float, shape: <2>}"]
    for i in range(1, nodes):
        inputs = SHAPES[shape](i, pick)
        lines.append(f"n{i} = {'Sub' if inputs[1:] else 'Softmax'}({', '.join(f'n{j}' for j in inputs)})")
    (folder / "in.graph").write_text("\n".join(lines))
    model, out = folder / "in.pb", folder / "out.pb"
    processor_seconds("convert", folder / "in.graph", "-o", model)
    flags = ["optimize", model, "-o", out, "-q", "--plugins", PLUGIN, "--in-process", "--check", "none"]
    plain, found, replaced = (
        processor_seconds(*flags, "--passes", name) for name in ("prune", "regions.list", "regions.outline")
    )
    print(
        f"{shape:13} {nodes:9,} nodes: {found / nodes * 1e6:5.1f} us a node to find ({found / plain:4.1f} "
        f"times prune), {replaced / nodes * 1e6:5.1f} to outline ({replaced / plain:4.1f} times)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in SHAPES:
            for size in map(int, sys.argv[1:] or ["10000", "100000", "1000000"]):
                measure(name, size, Path(scratch))
