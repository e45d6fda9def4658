"""The cleanup passes, on graphs that TensorFlow builds and runs."""

import random

import numpy as np
import pytest
import tensorflow as tf
from reference import assert_same, count_ops, run, start, v1

CLEANUP = ["--passes", "prune,dependency_simplification,common_subgraph_elimination,prune"]
X = np.float32([-0.0, 1.5, np.inf, -2])


def random_program(seed):
    """Repeats, relays and branches around updates of one variable, whose order is fixed and shows."""
    choose = random.Random(seed)
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [4], "x")
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[4], shared_name="state")
        last = tf.raw_ops.AssignVariableOp(resource=handle, value=tf.ones([4]))
        values, done = [tf.tanh(x)], [last]

        def relay(op):
            with tf.control_dependencies([op, choose.choice(done)]):
                return choose.choice([tf.no_op, lambda: tf.identity(x).op, lambda: tf.exp(x).op])()

        for _ in range(25):
            a, b = choose.choice(values), choose.choice(values)
            with tf.control_dependencies(choose.sample(done, choose.randrange(2))):
                values += choose.choice(
                    [
                        lambda a, b: [a * b, b * a],
                        lambda a, b: [a - b, b - a, a - b],
                        lambda a, b: [tf.identity(a), tf.stop_gradient(b)],
                        lambda a, b: tf.identity_n([a, b]),
                        lambda a, b: [tf.cond(a[1] < b[3], lambda: a + 1, lambda: tf.ones([4]))],
                        lambda a, b: [
                            tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * b), [0, a])[1]
                        ],
                    ]
                )(a, b)
            for _ in range(choose.randrange(3)):
                done.append(last := relay(last))
            with tf.control_dependencies([last]):
                values.append(read := tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32))
            with tf.control_dependencies([relay(read.op)]):
                done.append(last := tf.raw_ops.AssignVariableOp(resource=handle, value=tf.sin(a + 1)))
        tf.stack(choose.sample(values, 12) + values[-1:], name="out")
    return graph.as_graph_def()


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_keep_their_values_and_effects(grapnel, switch_and_merge, seed):
    graph = random_program(seed)
    out = grapnel.optimize(graph, *CLEANUP, fetches=["out"])
    assert len(out.node) < 0.9 * len(graph.node)
    assert_same(run(graph, ["out:0"], {"x:0": X}), run(out, ["out:0"], {"x:0": X}))


def test_large_constants_merge_whatever_their_encoding(grapnel):
    values = np.arange(50_000, dtype=np.float32).clip(max=40_000)
    other = values.copy()
    other[20_000] = -1
    with tf.Graph().as_default() as built:
        parts = [tf.constant(part, name=f"c{i}") for i, part in enumerate([other, values, values, values])]
        tf.stack(parts, name="out")
    graph = built.as_graph_def()
    for node, count in zip(graph.node[2:4], [50_000, 40_001], strict=True):
        node.attr["value"].tensor.ClearField("tensor_content")
        node.attr["value"].tensor.float_val.extend(values[:count])
    out = grapnel.optimize(graph, *CLEANUP, fetches=["out"])
    assert count_ops(out)["Const"] == 2
    assert_same(run(graph, ["out:0"]), run(out, ["out:0"]))


def test_functions_merge_unless_they_draw_numbers(grapnel):
    def traced(body):
        return tf.function(lambda x: body(x), experimental_attributes={"_noinline": True})

    def draw(x):
        return x + tf.raw_ops.RandomUniform(shape=[4], dtype=tf.float32, seed=1, seed2=2)

    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [4], "x")
        tf.stack([traced(body)(x) for body in (tf.tanh, tf.tanh, draw, draw)], name="out")
    graph = built.as_graph_def()
    out = grapnel.optimize(graph, *CLEANUP, fetches=["out"])
    assert (len(graph.library.function), len(out.library.function)) == (4, 3)
    assert_same(run(graph, ["out:0"], {"x:0": X}), run(out, ["out:0"], {"x:0": X}))


def test_a_graph_cut_at_a_feed_runs_without_its_inputs(grapnel):
    with tf.Graph().as_default() as built:
        tf.negative(tf.exp(v1.placeholder(tf.float32, [4]), name="middle"), name="out")
    out = grapnel.optimize(built.as_graph_def(), *CLEANUP, feeds=["middle"], fetches=["out"])
    assert count_ops(out) == {"Placeholder": 1, "Neg": 1}
    assert_same([-X], run(out, ["out:0"], {"middle:0": X}))


def test_stop_gradient_stays_for_a_gradient_taken_at_run_time(grapnel):
    function = tf.function(lambda x: x * tf.stop_gradient(x)).get_concrete_function(tf.TensorSpec([4]))
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [4], "x")
        function.add_to_graph()
        name = v1.NameAttrList(name=function.name)
        tf.identity(
            tf.raw_ops.SymbolicGradient(input=[x, tf.ones([4])], Tout=[tf.float32], f=name)[0], name="out"
        )
    out = grapnel.optimize(built.as_graph_def(), *CLEANUP, fetches=["out"])
    assert_same([np.float32([1, 2, 3, 4])], run(out, ["out:0"], {"x:0": [1, 2, 3, 4]}))


def test_strip_debug_lets_bad_input_through(grapnel):
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [4], "x")
        with tf.control_dependencies([tf.debugging.assert_positive(x)]):
            tf.negative(tf.debugging.check_numerics(x, "x"), name="out")
    graph = built.as_graph_def()
    with (
        start(grapnel.optimize(graph, fetches=["out"])) as runtime,
        pytest.raises(tf.errors.InvalidArgumentError),
    ):
        runtime.run("out:0", {"x:0": X})
    out = grapnel.optimize(graph, "--passes", "strip_debug,prune", fetches=["out"])
    assert_same([-X], run(out, ["out:0"], {"x:0": X}))
