"""Random graphs or SavedModels through grapnel, and before and after through TensorFlow's other ways.

    ./dev python tests/bench/other_ways.py [--graphs COUNT] [--saved-models COUNT] [--first-seed SEED]

docs/testing.md says what is tried. With --keep, the files of each fault stay in that folder.
"""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

from random_graphs import modules, ways  # noqa: E402
from random_graphs.worker import Failure, Worker  # noqa: E402
from reference import BINARY, Grapnel  # noqa: E402


def try_graphs(grapnel: Grapnel, seeds: range, arguments: argparse.Namespace) -> int:
    faults: Counter[str] = Counter()
    with contextlib.closing(ways.Ways(grapnel, arguments.strict)) as court:
        for case in ways.cases(seeds):
            if found := court.faults(case, arguments.ways):
                faults.update(list(found))
                way = next(iter(found))
                print(f"graph {case.seed}:", ", ".join(f"{w}: {fault.kind}" for w, fault in found.items()))
                print(court.explain(case, way, found[way]), flush=True)
                if arguments.keep:
                    shutil.copytree(grapnel.scratch, arguments.keep / f"graph{case.seed}", dirs_exist_ok=True)
    for way, tried in court.tried.items():
        print(f"{way}: {tried} graphs, {court.counted[way]} work that way, {faults[way]} with a fault")
    return faults.total()


def trials_of(grapnel: Grapnel, seed: int) -> list[tuple[str, str | None]]:
    return list(modules.trials(grapnel, seed))


def try_saved_models(grapnel: Grapnel, seeds: range, arguments: argparse.Namespace) -> int:
    counted: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    with contextlib.closing(Worker()) as worker:
        for seed in seeds:
            try:
                trials = worker.call(trials_of, grapnel, seed)
            except Failure as failure:
                trials = [("unfinished", str(failure))]
            for way, fault in trials:
                counted[way] += 1
                if fault:
                    faults[way] += 1
                    print(f"model {seed}, {way}: {fault}", flush=True)
            folder = grapnel.scratch / f"model{seed}"
            if arguments.keep and folder.exists() and any(fault for _, fault in trials):
                shutil.copytree(folder, arguments.keep / folder.name, dirs_exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
    for way, count in sorted(counted.items()):
        print(f"{way}: {count} models, {faults[way]} with a fault")
    return faults.total()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", type=int, default=0)
    parser.add_argument("--saved-models", type=int, default=0)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--ways", nargs="+", choices=ways.RUNNERS, default=(), help="try these on every graph"
    )
    parser.add_argument("--strict", action="store_true", help="count a fault that the original has too")
    parser.add_argument("--program", type=Path, default=BINARY, help="the grapnel whose output is judged")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if not arguments.graphs and not arguments.saved_models:
        parser.error("give --graphs or --saved-models")

    faults, start = 0, time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        for attempt, count in ((try_graphs, arguments.graphs), (try_saved_models, arguments.saved_models)):
            seeds = range(arguments.first_seed, arguments.first_seed + count)
            faults += attempt(Grapnel(scratch, arguments.program), seeds, arguments)
    print(f"{faults} faults in {time.monotonic() - start:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
