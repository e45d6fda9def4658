"""Running graphs in TensorFlow, and timing them against one another."""

import math
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.util import _pywrap_util_port

v1 = tf.compat.v1

# A smaller gain does not outlast the step from a lone layer to a whole model.
_LEAST_NOISE = 0.04
_ROUNDS = range(7, 200)
_SECONDS_FOR_EACH = 0.06


def show_progress(done: int, count: int, what: str) -> None:
    """On a terminal in one line, and elsewhere at each tenth of the way."""
    if sys.stderr.isatty():
        print(f"\r{done} of {count} {what}", end="\n" * (done == count), file=sys.stderr, flush=True)
    elif done * 10 // count > (done - 1) * 10 // count:
        print(f"{done} of {count} {what}", file=sys.stderr, flush=True)


def seeded_inputs(graph: Any) -> dict[Any, Any]:
    """For each Placeholder. An open size is 1, and an integer 0 or 1: an index into nearly anything."""
    random = np.random.default_rng(0)
    values = {}
    for op in graph.get_operations():
        if op.type == "Placeholder" and op.outputs[0].shape.rank is not None:
            tensor = op.outputs[0]
            drawn = random.uniform(0, 2, [1 if size is None else size for size in tensor.shape])
            if tensor.dtype == tf.string:
                values[tensor] = np.asarray(drawn).astype(int).astype("S")
            else:
                values[tensor] = np.asarray(drawn - tensor.dtype.is_floating).astype(
                    tensor.dtype.as_numpy_dtype
                )
    return values


@dataclass(frozen=True)
class Time:
    seconds: float
    # The share by which another run of the same may differ.
    noise: float

    def differs_from(self, other: "Time") -> bool:
        return abs(math.log(self.seconds / other.seconds)) > max(self.noise, other.noise, _LEAST_NOISE)


@dataclass(frozen=True)
class Timer:
    threads: int

    def describe(self) -> str:
        onednn = "on" if _pywrap_util_port.IsMklEnabled() else "off"
        return (
            f"TensorFlow {tf.__version__}, oneDNN {onednn}, {self.threads} thread{'s' * (self.threads > 1)}"
        )

    def start(self, graph_def: Any, rewrites: bool = True) -> Any:
        config = v1.ConfigProto(
            device_count={"GPU": 0},
            allow_soft_placement=True,
            intra_op_parallelism_threads=self.threads,
            inter_op_parallelism_threads=-1,
        )
        if not rewrites:
            config.graph_options.rewrite_options.disable_meta_optimizer = True
            config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(graph_def, name="")
        return v1.Session(graph=graph, config=config)

    def race(self, runs: Mapping[str, Callable[[], Any]]) -> dict[str, Time]:
        """The best time of each. They take turns, so that what else the machine does hits all alike."""
        # One thread's processor time leaves out what other programs take.
        clock = time.process_time if self.threads == 1 else time.perf_counter
        samples: dict[str, list[float]] = {name: [] for name in runs}
        enough = clock() + _SECONDS_FOR_EACH * len(runs)
        for done in range(_ROUNDS.stop):
            if done >= _ROUNDS.start and clock() > enough:
                break
            for name, run in runs.items():
                began = clock()
                run()
                samples[name].append(max(clock() - began, 1e-9))
        return {
            name: Time(min(each), float(np.quantile(each, 0.25)) / min(each) - 1)
            for name, each in samples.items()
        }
