"""The library that runs a pipeline inside TensorFlow. It can register only once in a process."""

import json
import os
import subprocess
import sys

from reference import BINARY

BUILD = BINARY.parents[1]
PROGRAM = """
import ctypes, json, os, sys
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import load_library

# The harder case: TensorFlow's own protobuf is visible to every library.
ctypes.CDLL("libtensorflow_framework.so.2", mode=os.RTLD_GLOBAL | os.RTLD_NOLOAD)
load_library.load_pluggable_device_library(sys.argv[1])
total = tf.Variable(0.0)

@tf.function
def step(x):
    for _ in tf.range(3):
        total.assign_add(tf.reduce_sum(x))
    return tf.cumsum(tf.negative(x))

with context.collect_graphs(optimized=True) as graphs:
    result = step(tf.constant([0.0, 1.0]))
ops = [node.op for graph in graphs for node in graph.node]
print(json.dumps({"result": result.numpy().tolist(), "total": float(total), "ops": ops}))
"""


def run_with(tmp_path, steps):
    (tmp_path / "pipeline.json").write_text(json.dumps({"passes": steps}))
    (tmp_path / "program.py").write_text(PROGRAM)
    folders = ":".join(str(BUILD / "tests/plugins" / name) for name in ("probes", "faults"))
    env = {**os.environ, "GRAPNEL_PIPELINE": str(tmp_path / "pipeline.json"), "GRAPNEL_PLUGIN_PATH": folders}
    command = [sys.executable, tmp_path / "program.py", BUILD / "lib/libgrapnel_tensorflow.so"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_dropped_in_pass_changes_a_function(tmp_path):
    seen, log = run_with(
        tmp_path, [{"pipeline": "default"}, {"pass": "probe.scale", "options": {"factor": 0}}]
    )
    assert "grapnel" not in log
    assert (seen["result"], seen["total"]) == ([0, 0], 3) and "Neg" not in seen["ops"]


def test_after_an_error_tensorflow_has_its_own_graph(tmp_path):
    seen, log = run_with(tmp_path, [{"pass": "probe.scale", "options": {"factor": 0}}, "fault"])
    assert 'pass "fault"' in log and "left as it is" in log
    assert seen["result"] == [0, -1] and seen["total"] == 3
