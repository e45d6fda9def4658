"""Random graphs through grapnel and through Grappler, each held against TensorFlow with no rewrites.

    ./dev python tests/bench/differential.py [--seed FIRST] [--graphs COUNT] [--jobs N] [--counters]

Both are held to what docs/passes.md promises. That is more than Grappler promises, so its graphs whose
finite results differ beyond rounding are also counted apart. The first faults of grapnel are shrunk and
printed. So are the rewrites that some text case counts, and that no graph made fire.
"""

import argparse
import contextlib
import faulthandler
import json
import multiprocessing
import re
import shlex
import sys
import tempfile
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from random_graphs import judge
from random_graphs.generator import Case, generate
from random_graphs.shrinker import explain
from reference import ROOT, Grapnel

SPAWN = multiprocessing.get_context("spawn")
# In seconds. Loading TensorFlow takes a few, and a graph a few hundredths.
PATIENCE = 30


@dataclass
class Tally:
    graphs: Counter[str] = field(default_factory=Counter)
    ours: Counter[str] = field(default_factory=Counter)
    theirs: Counter[str] = field(default_factory=Counter)
    theirs_without_references: Counter[str] = field(default_factory=Counter)
    rewrites: Counter[tuple[str, str]] = field(default_factory=Counter)


class Grappler:
    """Runs in a process of its own, since some graphs make it abort or hang."""

    def __init__(self) -> None:
        self.worker = ProcessPoolExecutor(1, SPAWN)

    def close(self) -> None:
        self.worker.shutdown()

    def fault(self, case: Case, expected: list[object]) -> judge.Fault | None:
        try:
            return self.worker.submit(judge.grappler_fault, case, expected).result(PATIENCE)
        except (BrokenProcessPool, TimeoutError) as error:
            for process in multiprocessing.active_children():
                process.kill()
            self.worker = ProcessPoolExecutor(1, SPAWN)
            return judge.Fault("hangs" if isinstance(error, TimeoutError) else "aborts", str(error))


def try_seeds(seeds: range, arguments: argparse.Namespace) -> Tally:
    tally, grappler = Tally(), Grappler()
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(grappler):
        court = judge.Judge(Grapnel(scratch))
        for seed in seeds:
            faulthandler.dump_traceback_later(4 * PATIENCE, exit=True)
            try:
                case = generate(seed)
                expected = judge.run(case.graph, case)
            except judge.REFUSALS as error:
                print(f"seed {seed}: TensorFlow refuses the original: {str(error)[:200]}", flush=True)
                continue
            updates_reference = any(node.op == "AssignAdd" for node in case.graph.node)
            tally.graphs.update(ran=1, nodes=len(case.graph.node), with_references=int(updates_reference))
            if fault := grappler.fault(case, expected):
                tally.theirs[fault.kind] += 1
                tally.theirs_without_references[fault.kind] += not updates_reference
                if arguments.verbose:
                    print(f"seed {seed}: Grappler: {fault.kind}: {fault.detail[:300]!r}", flush=True)
            if found := court.first_fault(case, expected):
                tally.ours[found[1].kind] += 1
                text = explain(court, case, *found) if tally.ours.total() <= arguments.shrink else found
                print(f"seed {seed}: {text}", flush=True)
        faulthandler.cancel_dump_traceback_later()
        tally.rewrites = court.counters
    return tally


def rewrites_of_text_cases() -> set[tuple[str, str]]:
    found = set()
    with tempfile.TemporaryDirectory() as scratch:
        grapnel, report = Grapnel(scratch), Path(scratch) / "report.json"
        for case in (*ROOT.glob("tests/passes/*/*.graph"), *ROOT.glob("tests/handlers/*/*.graph")):
            words = shlex.split(" ".join(re.findall(r"^# flags:(.*)", case.read_text(), re.MULTILINE)))
            flags = [case.parent / word if word.endswith(".json") else word for word in words]
            if "--passes" in flags or "--pipeline" in flags:
                grapnel.call("optimize", case, "-o", Path(scratch) / "out", "--report", report, *flags)
                steps = json.loads(report.read_text())["steps"]
                found |= {(step["pass"], counter) for step in steps for counter in step["counters"]}
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first graph")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--shrink", type=int, default=3, help="how many faults each job shrinks")
    parser.add_argument("--counters", action="store_true", help="list how often each rewrite fired")
    parser.add_argument("--verbose", action="store_true", help="print Grappler's faults too")
    arguments = parser.parse_args()

    seeds, jobs = range(arguments.seed, arguments.seed + arguments.graphs), arguments.jobs
    total = Tally()
    with ProcessPoolExecutor(jobs, SPAWN) as pool:
        for tally in pool.map(try_seeds, [seeds[job::jobs] for job in range(jobs)], [arguments] * jobs):
            for name, counts in vars(tally).items():
                getattr(total, name).update(counts)
    if arguments.counters:
        for (name, counter), count in sorted(total.rewrites.items()):
            print(f"{count:8}  {name}: {counter}")
    for name, counter in sorted(rewrites_of_text_cases() - set(total.rewrites)):
        print(f"never fired: {name}: {counter}")
    print(f"{total.graphs['ran']} graphs ran, with {total.graphs['nodes']} nodes outside their functions")
    print(f"{len(total.rewrites)} counters rose")
    for name, faults in (("grapnel", total.ours), ("Grappler", total.theirs)):
        print(f"{name}: {faults.total()} with a fault {dict(faults)}")
    others, faults = total.graphs["ran"] - total.graphs["with_references"], total.theirs_without_references
    print(f"Grappler, on the {others} graphs that update no reference variable: {dict(faults)}")
    return 1 if total.ours else 0


if __name__ == "__main__":
    sys.exit(main())
