"""Running grapnel on a GraphDef, and running a GraphDef in TensorFlow with its own rewrites off.

`datasets` does the same for tf.data, `replay` for the cases of the corpus, and `grappler` is the peer.
"""

import contextlib
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("GRAPNEL", ROOT / "build/release/bin/grapnel"))


class Grapnel:
    def __init__(self, scratch, binary=BINARY):
        self.scratch, self.binary = Path(scratch), binary

    def call(self, *words):
        done = subprocess.run([self.binary, *map(str, words)], capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def save(self, graph, name="in.pb"):
        path = self.scratch / name
        path.write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString())
        return path

    def optimize(self, graph, *flags, fetches=(), feeds=()):
        """The optimized GraphDef. The run's report is left in `self.report`."""
        out, report = self.scratch / "out", self.scratch / "report.json"
        flags += interface_flags(fetches, feeds)
        self.call("optimize", self.save(graph), "-o", out, "--report", report, *flags)
        self.report = json.loads(report.read_text())
        return v1.GraphDef.FromString(out.read_bytes())

    def cost(self, graph, *flags, fetches=(), feeds=()):
        flags += interface_flags(fetches, feeds)
        return json.loads(self.call("cost", self.save(graph), "--json", *flags))


def interface_flags(fetches, feeds):
    return (*(f"--fetch={name}" for name in fetches), *(f"--feed={name}" for name in feeds))


@contextlib.contextmanager
def control_flow(functional):
    """Within it, TensorFlow builds If and While, or else Switch and Merge."""
    switches = (v1.disable_control_flow_v2, v1.enable_control_flow_v2)
    before = v1.control_flow_v2_enabled()
    switches[functional]()
    try:
        yield
    finally:
        switches[before]()


def configure(stock):
    """For one thread: as TensorFlow ships, or with its own rewrites off."""
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    if not stock:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return config


def start(graph, stock=False):
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    return v1.Session(graph=imported, config=configure(stock))


def run(graph, fetches, feeds=None):
    with start(graph) as runtime:
        return runtime.run(list(fetches), feeds)


def traced_run(runtime, fetches, feeds):
    """The results of one run, and its RunMetadata."""
    metadata = v1.RunMetadata()
    options = v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE)
    return runtime.run(fetches, feeds, options, metadata), metadata


def node_stats(metadata):
    return [node for device in metadata.step_stats.dev_stats for node in device.node_stats]


def peak_bytes(metadata):
    """The most that the run had allocated at once; constants and feeds are not counted."""
    uses = [use for node in node_stats(metadata) for use in node.memory]
    records = [record for use in uses for record in use.allocation_records]
    records.sort(key=lambda record: record.alloc_micros)
    return int(np.cumsum([record.alloc_bytes for record in records]).max())


def assert_same(expected, actual, tolerance=0.0):
    """Equal types, shapes and values. Without a tolerance, the signs of zeros too."""
    assert len(expected) == len(actual)
    for want, got in zip(map(np.asarray, expected), map(np.asarray, actual), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.name == "bfloat16":
            want, got = want.astype(np.float32), got.astype(np.float32)
        if tolerance and want.dtype.kind in "fc":
            largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * largest)
            continue
        np.testing.assert_array_equal(got, want)
        if want.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def count_ops(graph):
    """How often each op occurs, in function bodies too."""
    bodies = [graph.node, *(function.node_def for function in graph.library.function)]
    return Counter(node.op for body in bodies for node in body)
