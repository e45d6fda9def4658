"""What it costs to check a step and to verify a model.

    ./dev python tests/bench/checking.py FROZEN_RESNET50.pb FETCH

The pass is `rewrite` of tests/plugins, which is made to turn each `x + y` into `x - (-y)`.
Each time is that of a whole process, the best of a few, in processor seconds.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

BINARY = Path(os.environ.get("GRAPNEL", Path(__file__).parents[2] / "build/release/bin/grapnel"))
MOST_SECONDS_FOR_100_EDITS = 0.2


def seconds(*words: object, rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*map(str, words)], check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("fetch")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out, report = Path(scratch) / "out.pb", Path(scratch) / "report.json"
        optimize = (BINARY, "optimize", arguments.model, "-o", out, "--fetch", arguments.fetch)
        rewrite = (
            *optimize,
            *("--plugins", BINARY.parents[1] / "tests/plugins/rewrites", "--passes", "rewrite"),
            *("--set", "rewrite.rules=AddV2=Sub($0;Neg($1))", "--report", report),
        )
        unchecked, checked = seconds(*rewrite, "--check", "none"), seconds(*rewrite)
        edits = json.loads(report.read_text())["steps"][0]["check"]
        seconds(*optimize, "--pipeline", "cpu", rounds=1)
        verify = seconds(BINARY, "verify", arguments.model, out, "--fetch", arguments.fetch)
    peer = seconds(sys.executable, "-c", "import tensorflow", rounds=2)
    per_100 = (checked - unchecked) * 100 / edits["checked"]
    print(f"{edits['checked']} edits checked, {edits['undecided']} undecided")
    print(f"{unchecked:.2f} s without the check, {checked:.2f} s with it")
    print(f"checking adds {per_100:.3f} s for 100 edits")
    print(f"verify takes {verify:.2f} s, and `import tensorflow` {peer:.2f} s")
    return 0 if per_100 <= MOST_SECONDS_FOR_100_EDITS and verify < peer else 1


if __name__ == "__main__":
    sys.exit(main())
