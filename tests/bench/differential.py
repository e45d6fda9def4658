"""Random graphs through grapnel and through Grappler, each held against TensorFlow with no rewrites.

    ./dev python tests/bench/differential.py [--seed FIRST] [--graphs COUNT] [--counters]

Both are held to what docs/passes.md promises. That is more than Grappler promises, so its graphs whose
finite results differ beyond rounding are also counted apart. The first faults of grapnel are shrunk and
printed.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))

from random_graphs import judge  # noqa: E402
from random_graphs.generator import generate  # noqa: E402
from random_graphs.shrinker import explain  # noqa: E402
from reference import Grapnel  # noqa: E402


def grappler_fault(seed: int) -> judge.Fault | None:
    case = generate(seed)
    return judge.grappler_fault(case, judge.run(case.graph, case))


class Grappler:
    """Runs in a process of its own, since some graphs make it abort."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def fault(self, seed: int) -> judge.Fault | None:
        try:
            return self.worker.submit(grappler_fault, seed).result()
        except BrokenProcessPool as error:
            self.start()
            return judge.Fault("aborts", str(error))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first graph")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--shrink", type=int, default=3, help="how many faults to shrink")
    parser.add_argument("--counters", action="store_true", help="list how often each rewrite fired")
    arguments = parser.parse_args()

    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    refused = 0
    grappler = Grappler()
    with tempfile.TemporaryDirectory() as scratch:
        court = judge.Judge(Grapnel(scratch))
        for seed in range(arguments.seed, arguments.seed + arguments.graphs):
            case = generate(seed)
            try:
                expected = judge.run(case.graph, case)
            except judge.REFUSALS as error:
                refused += 1
                print(f"seed {seed}: TensorFlow refuses the original: {str(error)[:200]}", flush=True)
                continue
            if fault := grappler.fault(seed):
                theirs[fault.kind] += 1
            if found := court.first_fault(case, expected):
                ours[found[1].kind] += 1
                text = explain(court, case, *found) if ours.total() <= arguments.shrink else found
                print(f"seed {seed}: {text}", flush=True)
    if arguments.counters:
        for (name, counter), count in sorted(court.counters.items()):
            print(f"{count:8}  {name}: {counter}")
    print(f"{arguments.graphs - refused} graphs ran, and {len(court.counters)} kinds of rewrite fired")
    for name, faults in (("grapnel", ours), ("Grappler", theirs)):
        print(f"{name}: {faults.total()} with a fault {dict(faults)}")
    return 1 if ours else 0


if __name__ == "__main__":
    sys.exit(main())
