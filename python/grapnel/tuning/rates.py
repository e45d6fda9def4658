"""Measuring a machine without a model. `grapnel calibrate` fits the rates to the times."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from grapnel import program
from grapnel.tuning import grid
from grapnel.tuning.device_file import DeviceFile
from grapnel.tuning.timing import Timer, seeded_inputs, show_progress

v1 = tf.compat.v1

_TRACED_RUNS = 9
_CHAIN = 500


def _build(shape: grid.Shape, ops: Callable[[Any], Any]) -> Any:
    with tf.Graph().as_default() as graph:
        # As in a model, the ops read what another has just written.
        fresh = -v1.placeholder(tf.float32, shape)
        tf.group([tensor.op for tensor in tf.nest.flatten(ops(fresh))], name="all")
    return graph.as_graph_def()


def _profile(graph_def: Any, timer: Timer) -> Any:
    """A RunMetadata with each node's least time. The nodes that run are those of the graph."""
    least: dict[str, int] = {}
    with timer.start(graph_def, rewrites=False) as session:
        inputs = seeded_inputs(session.graph)
        for _ in range(_TRACED_RUNS):
            traced = v1.RunMetadata()
            session.run("all", inputs, v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE), traced)
            for device in traced.step_stats.dev_stats:
                for node in device.node_stats:
                    nanos = node.op_end_rel_nanos - node.op_start_rel_nanos
                    least[node.node_name] = min(nanos, least.get(node.node_name, nanos))
    profile = v1.RunMetadata()
    stats = profile.step_stats.dev_stats.add().node_stats
    for name, nanos in least.items():
        stats.add(node_name=name, op_end_rel_nanos=nanos)
    return profile


def _unseen_nanos(timer: Timer) -> int:
    """What a node takes beyond what its trace shows: the executor's own work, less that of tracing."""

    def chain(length: int) -> Any:
        def ops(x: Any) -> Any:
            for _ in range(length):
                x = x + x
            return x

        return _build((1,), ops)

    with (
        timer.start(chain(1), rewrites=False) as short,
        timer.start(chain(1 + _CHAIN), rewrites=False) as long,
    ):
        first, second = seeded_inputs(short.graph), seeded_inputs(long.graph)
        times = timer.race(
            {"short": lambda: short.run("all", first), "long": lambda: long.run("all", second)}
        )
    traced = sorted(
        node.op_end_rel_nanos for node in _profile(chain(_CHAIN), timer).step_stats.dev_stats[0].node_stats
    )
    return round((times["long"].seconds - times["short"].seconds) / _CHAIN * 1e9) - int(
        traced[len(traced) // 2]
    )


def measure_rates(device: DeviceFile, timer: Timer, deadline: float, scratch: Path) -> None:
    trials, unseen, runs = grid.trials(), _unseen_nanos(timer), []
    for done, trial in enumerate(trials):
        if done > 0 and time.monotonic() > deadline:
            print(
                f"\nthe time is up with {len(trials) - done} trials left, so the rates are rough",
                file=sys.stderr,
            )
            break
        graph_def = _build(*trial)
        profile = _profile(graph_def, timer)
        for node in profile.step_stats.dev_stats[0].node_stats:
            node.op_end_rel_nanos = max(node.op_end_rel_nanos + unseen, 1)
        files = scratch / f"{done}.pb", scratch / f"{done}.profile"
        for file, message in zip(files, (graph_def, profile), strict=True):
            file.write_bytes(message.SerializeToString())
        runs += ["--run", *map(str, files)]
        show_progress(done + 1, len(trials), "trials timed")
    program.run(["calibrate", *runs, "--fetch=all", f"--output={scratch / 'fitted.json'}"])
    fitted = json.loads((scratch / "fitted.json").read_bytes())
    for key in ("timing", "operations_per_second", "bytes_per_second", "seconds_per_node", "families"):
        device.content[key] = fitted[key]
    device.save()
    print(f"{device.path}: the rates of {len(fitted['families'])} families of ops, with {timer.describe()}")
