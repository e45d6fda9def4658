"""grapnel's own time and memory on some cases, each beside a peer taken in the same run.

    tests/bench/run resources models/resnet50 scale/chain_100000 scale/chain_1000000

Times are the best wall time of the whole process. No output replaces an older one, since freeing
a large file takes as long as writing it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from models.cases import Case, find_cases

ROOT = Path(__file__).parents[2]
GRAPNEL = ROOT / "build/release/bin/grapnel"
CLEANUP = "prune,dependency_simplification,common_subgraph_elimination"


def measure(commands: dict[str, list[object]], out: Path, rounds: int) -> dict[str, tuple[float, int]]:
    """Each command's best seconds and its peak bytes, taken in turns so that noise hits all alike."""
    best = dict.fromkeys(commands, (float("inf"), 0))
    for _ in range(rounds):
        for name, words in commands.items():
            out.unlink(missing_ok=True)
            began = time.perf_counter()
            process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, words
            best[name] = min(best[name], (time.perf_counter() - began, usage.ru_maxrss << 10))
    return best


def report(case: Case, scratch: Path) -> None:
    out, config = scratch / "out.pb", scratch / "dropped_in.json"
    config.write_text(json.dumps({"passes": [{"pipeline": "default"}, "probe.double_negation"]}))
    optimize = [GRAPNEL, "optimize", case.graph, "-o", out, *case.flags()]
    dropped_in = [*optimize, "--pipeline", config, "--plugins", ROOT / "build/release/tests/plugins/probes"]
    commands = {
        "cp": ["cp", case.graph, out],
        "cleanup passes": [*optimize, "--passes", CLEANUP],
        "default": optimize,
        "cost": [GRAPNEL, "cost", case.graph, *case.flags()],
        "dropped-in pass, in process": [*dropped_in, "--in-process"],
        "dropped-in pass, isolated": dropped_in,
    }
    size = case.graph.stat().st_size
    print(f"{case.name}: {size / 2**20:.1f} MiB")
    for name, (seconds, peak) in measure(commands, out, rounds=3 if "1000000" in case.name else 7).items():
        print(f"  {name:28} {seconds * 1e3:9.1f} ms {peak / 2**20:7.0f} MiB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for found in find_cases([Path(word) for word in sys.argv[1:]]):
            report(found, Path(folder))
