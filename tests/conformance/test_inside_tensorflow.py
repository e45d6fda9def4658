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


# A call that TensorFlow does not inline, and whose only point is its effect.
EFFECT = """
import json, sys
import tensorflow as tf
from tensorflow.python.framework import load_library

load_library.load_pluggable_device_library(sys.argv[1])
v1 = tf.compat.v1
compiled = tf.function(tf.sin, jit_compile=True)
tf.function(lambda x: tf.cos(tf.cos(compiled(x)) * x))(tf.ones(2))

config = v1.ConfigProto()
config.graph_options.rewrite_options.function_optimization = config.graph_options.rewrite_options.OFF
with tf.Graph().as_default() as graph, v1.Session(config=config) as session:
    count, x = v1.Variable(0.0, use_resource=True), v1.placeholder(tf.float32, [2])

    @tf.function
    def add_one():
        count.assign_add(1.0)

    add_one()
    with tf.control_dependencies(graph.get_operations()[-1:]):
        y = tf.sin(tf.sin(tf.sin(x)))
    session.run(count.initializer)
    session.run(y, {x: [1, 2]})
    print(json.dumps(float(session.run(count))))
"""

SHAPES = """
import sys
import tensorflow as tf
from tensorflow.python.framework import load_library

load_library.load_pluggable_device_library(sys.argv[1])
weights = tf.Variable(tf.ones([3, 5]))

@tf.function(input_signature=[tf.TensorSpec([None, 3])])
def layer(x):
    return tf.cumsum(tf.negative(tf.cumsum(x @ weights)))

print([layer(tf.ones([rows, 3])).shape.as_list() for rows in (2, 4)])
"""


def run_with(tmp_path, steps, program=PROGRAM, keys=None, **variables):
    (tmp_path / "pipeline.json").write_text(json.dumps({"passes": steps, **(keys or {})}))
    (tmp_path / "program.py").write_text(program)
    folders = ":".join(str(BUILD / "tests/plugins" / name) for name in ("probes", "faults", "shipping"))
    env = {**os.environ, "GRAPNEL_PIPELINE": str(tmp_path / "pipeline.json"), "GRAPNEL_PLUGIN_PATH": folders}
    command = [sys.executable, tmp_path / "program.py", BUILD / "lib/libgrapnel_tensorflow.so"]
    done = subprocess.run(command, env={**env, **variables}, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def remarks_in(folder):
    reports = [json.loads(path.read_text()) for path in folder.iterdir()]
    return {remark["text"] for report in reports for step in report["steps"] for remark in step["remarks"]}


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


def test_a_call_keeps_its_effect_though_its_function_has_no_body(tmp_path):
    count, log = run_with(tmp_path, [{"pipeline": "default"}], EFFECT)
    assert count == 1 and "grapnel" not in log


def test_what_cannot_go_back_is_undone_and_the_rest_stays(tmp_path):
    steps = ["add_function", "attach", "probe.scale", "fault"]
    variables = {"GRAPNEL_SET": "probe.scale.factor=0; probe.scale.most=9", "GRAPNEL_WITHOUT": "fault"}
    seen, log = run_with(tmp_path, steps, keys={"memory_limit": 5, "report_folder": "reports"}, **variables)
    assert seen["result"] == [0, 0] and "Cumsum" in seen["ops"]
    assert log.count("takes no new function") == log.count("takes no side file") == 1
    reports = [json.loads(path.read_text()) for path in (tmp_path / "reports").iterdir()]
    assert any(report["steps"][0].get("undone_by") == "tensorflow" for report in reports)
    assert {report["pipeline"]["memory_limit"] for report in reports} == {5}


def test_shapes_start_from_what_tensorflow_gives(tmp_path):
    variables = {"GRAPNEL_MEMORY_LIMIT": "1KiB", "GRAPNEL_REPORT_DIR": str(tmp_path / "ours")}
    steps = [{"pipeline": "default"}, "survey"]
    shapes, _ = run_with(tmp_path, steps, SHAPES, keys={"memory_limit": 5}, **variables)
    assert shapes == [[2, 5], [4, 5]]
    assert remarks_in(tmp_path / "ours") == {"limit 1024", "shape -1 5"}
