"""`grapnel run` gives what TensorFlow gives, for the ops that the interpreter runs itself."""

import json

import numpy as np
import pytest
import reference
import tensorflow as tf

v1 = tf.compat.v1
X = np.arange(12, dtype=np.float32).reshape(4, 3) / 4 - 1


def run(grapnel, model, feeds, *flags):
    inputs, outputs = grapnel.scratch / "x.npz", grapnel.scratch / "y.npz"
    np.savez_compressed(inputs, **feeds)
    grapnel.call("run", model, "--inputs", inputs, "-o", outputs, *flags)
    with np.load(outputs) as arrays:
        return dict(arrays)


def nested_branches(x):
    def inner(sign):
        return tf.cond(x[0, 0] * sign > 0, lambda: x * 2, lambda: tf.ones_like(x))

    return [tf.cond(x[3, 0] * a > 0, lambda b=b: inner(b), lambda: -x) for a in (1, -1) for b in (1, -1)]


def cases(x):
    branches = [lambda: x, lambda: -x, lambda: x * x]
    return [tf.switch_case(tf.shape(x)[0] + shift, branches) for shift in (-5, -4, -3, 9)]


def nested_loops(x):
    def outer(i, total):
        def inner(j, part):
            return j + 1, tf.cond(j % 2 > 0, lambda: part + x[j], lambda: part * 0.5)

        return i + 1, total + tf.while_loop(lambda j, _: j < i, inner, [0, total])[1]

    return tf.while_loop(lambda i, _: i < 4, outer, [0, x[0]])


def loop_in_a_branch(x):
    def loop():
        return tf.while_loop(lambda y: tf.reduce_sum(y) < 50, lambda y: [y + 1], [x])[0]

    return [tf.cond(x[0, 0] * sign > 0, loop, lambda: x) for sign in (1, -1)]


def scans(x):
    return [tf.scan(lambda total, row: total * 0.5 + row, x), tf.map_fn(tf.reduce_max, x)]


def arrays(x):
    """With one gap: TensorFlow 2.19 stacks a list that has two into memory that it never fills."""
    grown = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False, element_shape=[3])
    grown = grown.write(2, x[0]).scatter([0, 3], x[2:])
    return [grown.stack(), grown.gather([3, 0]), grown.read(2), grown.size()]


def concatenated(x):
    return [tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, x[:1]).write(1, x).concat()]


def gradient_of_a_loop(x):
    y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * y + 0.1), [0, x])[1]
    return tf.gradients(tf.cond(x[0, 0] < 0, lambda: y * x, lambda: x), x)


def updates(x, use_resource):
    v = v1.Variable(x, use_resource=use_resource)
    last = v.initializer
    for update in (
        lambda: v1.assign_add(v, x),
        lambda: v1.scatter_update(v, [2], x[:1]),
        lambda: v1.scatter_add(v, [[1, 1]], x[None, 2:]),
        lambda: v1.scatter_nd_sub(v, [[0, 1]], [5.0]),
        lambda: v1.train.GradientDescentOptimizer(0.25).apply_gradients([(x, v)]),
    ):
        with tf.control_dependencies([last]):
            last = update()
    with tf.control_dependencies([last]):
        return [v.read_value(), tf.gather(v if use_resource else v.read_value(), [3, 0])]


def resource_variable(x):
    return updates(x, use_resource=True)


def reference_variable(x):
    return updates(x, use_resource=False)


@pytest.mark.parametrize("functional", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        *(nested_branches, cases, nested_loops, loop_in_a_branch, scans, arrays, concatenated),
        *(gradient_of_a_loop, resource_variable, reference_variable),
    ],
)
def test_results_are_tensorflows(grapnel, build, functional):
    with reference.control_flow(functional), tf.Graph().as_default() as graph:
        results = build(v1.placeholder(tf.float32, X.shape, name="x"))
        fetches = [tf.identity(result).name for result in results]
    expected = reference.run(graph.as_graph_def(), fetches, {"x:0": X})
    actual = run(grapnel, grapnel.save(graph.as_graph_def()), {"x:0": X}, "--fetch", ",".join(fetches))
    reference.assert_same(expected, [actual[name] for name in fetches], tolerance=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64", "int8", "uint64", "bool", "S"])
def test_numpy_and_grapnel_read_each_other(grapnel, dtype):
    value = (X * 4 + 4).astype(dtype).T
    with tf.Graph().as_default() as graph:
        tf.identity(v1.placeholder(tf.string if dtype == "S" else dtype, name="x"), name="y")
    np.testing.assert_array_equal(
        run(grapnel, grapnel.save(graph.as_graph_def()), {"x": value})["y:0"], value
    )


def test_a_saved_model_is_restored_and_initialized(grapnel):
    module = tf.Module()
    module.rows = tf.Variable(X)
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "bc"], [3, 1]), 0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def serve(words):
        return {"rows": tf.gather(module.rows, module.table.lookup(words))}

    tf.saved_model.save(module, str(grapnel.scratch / "model"), serve)
    results = run(grapnel, grapnel.scratch / "model", {"words": np.array([b"bc", b"?", b"a"])})
    reference.assert_same([X[[1, 0, 3]]], list(results.values()))


def test_a_saved_model_agrees_with_its_frozen_graph(grapnel):
    model, frozen = grapnel.scratch / "model", grapnel.scratch / "frozen.pb"
    inputs = tf.keras.Input([3])
    tf.keras.Model(inputs, tf.keras.layers.Dense(2, "tanh")(inputs)).export(str(model), verbose=False)
    assert "verified" in grapnel.call("optimize", model, "-o", frozen, "--verify")
    for pair in ((model, frozen), (frozen, model)):
        assert json.loads(grapnel.call("verify", *pair, "--json"))["verdict"] == "same"
