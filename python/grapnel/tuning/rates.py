"""Measuring a machine without a model. `grapnel calibrate` fits the rates to the times."""

import ctypes
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import tensorflow as tf

from grapnel import program
from grapnel.tuning import grid
from grapnel.tuning.device_file import DeviceFile
from grapnel.tuning.timing import Timer, seeded_inputs, show_progress

v1 = tf.compat.v1

# A shared machine is slow for seconds on end, so the grid is timed several times over.
_SWEEPS = 7
_TRACED_RUNS = 9
_CHAIN = 500


def map_tensors_over(size: int) -> None:
    """Fixes the size over which glibc's malloc maps afresh, and has it keep twice as much of the heap."""
    m_trim_threshold, m_mmap_threshold = -1, -3
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(m_mmap_threshold, size)
    mallopt(m_trim_threshold, 2 * size)


def _build(shape: grid.Shape, ops: Callable[[Any], Any]) -> Any:
    with tf.Graph().as_default() as graph:
        # As in a model, the ops read what another has just written.
        fresh = -v1.placeholder(tf.float32, shape)
        tf.group([tensor.op for tensor in tf.nest.flatten(ops(fresh))], name="all")
    return graph.as_graph_def()


def _trace(graph_def: Any, timer: Timer) -> dict[str, float]:
    """Each node's median time, in nanoseconds. The nodes that run are those of the graph.

    Its least would be that of a quiet moment, which no whole model fits into.
    """
    times: dict[str, list[int]] = defaultdict(list)
    with timer.start(graph_def, rewrites=False) as session:
        inputs = seeded_inputs(session.graph)
        for _ in range(_TRACED_RUNS):
            traced = v1.RunMetadata()
            session.run("all", inputs, v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE), traced)
            for device in traced.step_stats.dev_stats:
                for node in device.node_stats:
                    times[node.node_name].append(node.op_end_rel_nanos - node.op_start_rel_nanos)
    return {name: median(each) for name, each in times.items()}


def _chain(length: int) -> Any:
    def ops(x: Any) -> Any:
        # In place, since a trace adds to the time of each allocation.
        for _ in range(length):
            x = -x
        return x

    return _build((1,), ops)


def _unseen_nanos(short: Any, long: Any, timer: Timer) -> float:
    """What a node takes beyond what its trace shows: the executor's own work, less that of tracing."""
    with timer.start(short, rewrites=False) as one, timer.start(long, rewrites=False) as other:
        first, second = seeded_inputs(one.graph), seeded_inputs(other.graph)
        times = timer.race({"short": lambda: one.run("all", first), "long": lambda: other.run("all", second)})
    each = (times["long"].seconds - times["short"].seconds) / _CHAIN
    return each * 1e9 - median(_trace(long, timer).values())


def _profiles(timer: Timer, deadline: float) -> Iterator[tuple[Any, Any]]:
    """Each trial's GraphDef, and a RunMetadata with each node's median time over the sweeps."""
    trials, chains = grid.trials(), (_chain(1), _chain(1 + _CHAIN))
    timed: list[tuple[Any, list[dict[str, float]]]] = []
    unseen = []
    for done, (index, trial) in enumerate(list(enumerate(trials)) * _SWEEPS):
        if done > 0 and time.monotonic() > deadline:
            if (left := len(trials) - done) > 0:
                print(f"\nthe time is up with {left} trials left, so the rates are rough", file=sys.stderr)
            break
        if index == 0:
            unseen.append(_unseen_nanos(*chains, timer))
        if index == len(timed):
            timed.append((_build(*trial), []))
        graph_def, sweeps = timed[index]
        sweeps.append(_trace(graph_def, timer))
        show_progress(done + 1, len(trials) * _SWEEPS, "trials timed")
    for graph_def, sweeps in timed:
        profile = v1.RunMetadata()
        stats = profile.step_stats.dev_stats.add().node_stats
        for name in sweeps[0]:
            nanos = median(sweep[name] for sweep in sweeps) + median(unseen)
            stats.add(node_name=name, op_end_rel_nanos=max(round(nanos), 1))
        yield graph_def, profile


def measure_rates(device: DeviceFile, timer: Timer, deadline: float, scratch: Path) -> None:
    # Where it rises to as a large model is loaded. At first, malloc returns a trial's tensors to the system
    # after each run, and faulting them in again takes ten times as long as an op that copies them.
    map_tensors_over(32 << 20)
    runs = []
    for index, messages in enumerate(_profiles(timer, deadline)):
        files = scratch / f"{index}.pb", scratch / f"{index}.profile"
        for file, message in zip(files, messages, strict=True):
            file.write_bytes(message.SerializeToString())
        runs += ["--run", *map(str, files)]
    program.run(["calibrate", *runs, "--fetch=all", f"--output={scratch / 'fitted.json'}"])
    fitted = json.loads((scratch / "fitted.json").read_bytes())
    for key in ("timing", "operations_per_second", "bytes_per_second", "seconds_per_node", "families"):
        device.content[key] = fitted[key]
    device.save()
    print(f"{device.path}: the rates of {len(fitted['families'])} families of ops, with {timer.describe()}")
