"""Running grapnel on a GraphDef, and running a GraphDef in TensorFlow with its own rewrites off."""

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
    def __init__(self, scratch):
        self.scratch = Path(scratch)

    def call(self, *words):
        done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def save(self, graph, name="in.pb"):
        path = self.scratch / name
        path.write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString())
        return path

    def optimize(self, graph, *flags, fetches=(), feeds=()):
        """The optimized GraphDef. The run's report is left in `self.report`."""
        out, report = self.scratch / "out", self.scratch / "report.json"
        self.call("optimize", self.save(graph), "-o", out, "--report", report, *flags, *ends(fetches, feeds))
        self.report = json.loads(report.read_text())
        return v1.GraphDef.FromString(out.read_bytes())

    def cost(self, graph, *flags, fetches=(), feeds=()):
        return json.loads(self.call("cost", self.save(graph), "--json", *flags, *ends(fetches, feeds)))


def ends(fetches, feeds):
    return [f"--fetch={name}" for name in fetches] + [f"--feed={name}" for name in feeds]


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
