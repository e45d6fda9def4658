"""The pipeline `small` keeps TensorFlow's results within the bound."""

import keras
import numpy as np
import pytest
import reference
import tensorflow as tf

v1 = tf.compat.v1


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def graph_of(body, shape, dtype=tf.float32):
    with tf.Graph().as_default() as graph:
        tf.identity(body(v1.placeholder(dtype, shape, "x")), "out")
    return graph.as_graph_def()


def network(x):
    x = tf.nn.relu(tf.nn.conv2d(x, noise(3, 3, 8, 32) * np.logspace(-1, 1, 32), 2, "SAME"))
    x = tf.nn.relu(tf.nn.depthwise_conv2d(x, noise(5, 5, 32, 2), [1] * 4, "SAME"))
    x = tf.nn.conv2d_transpose(x, noise(3, 3, 16, 64), [2, 8, 8, 16], 2)
    return tf.matmul(tf.reshape(x, [2, -1]), noise(24, 1024), transpose_b=True) @ noise(24, 40)


def error_of(before, after, x):
    with reference.start(after, stock=True) as stock:
        (want,), got = reference.run(before, ["out:0"], {"x:0": x}), stock.run("out:0", {"x:0": x})
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def small(grapnel, graph, bound, x=None):
    flags = ["--pipeline=small", f"--max-error={bound}"]
    if x is not None:
        np.savez(grapnel.scratch / "x.npz", **{"x:0": x})
        flags.append(f"--inputs={grapnel.scratch / 'x.npz'}")
    return grapnel.optimize(graph, *flags, fetches=["out"])


def remarks(grapnel):
    return " ".join(remark["text"] for step in grapnel.report["steps"] for remark in step["remarks"])


def test_a_wider_bound_gives_a_smaller_file_within_it(grapnel):
    graph, x = graph_of(network, [2, 8, 8, 8]), noise(2, 8, 8, 8)
    sizes = []
    for bound in (1e-5, 2e-3, 1e-2, 1e-1):
        after = small(grapnel, graph, bound, x)
        assert error_of(graph, after, x) <= bound * 1.01
        assert "the measured error is" in remarks(grapnel)
        sizes.append(after.ByteSize() / graph.ByteSize())
    assert sizes[0] > 0.8 > 0.55 > sizes[1] > sizes[2] > sizes[3] < 0.3


@pytest.mark.parametrize("pipeline", ["default", "cpu", "small"])
def test_a_later_run_leaves_the_weights_as_they_are(grapnel, pipeline):
    after = small(grapnel, graph_of(network, [2, 8, 8, 8]), 0.01)
    assert grapnel.optimize(after, f"--pipeline={pipeline}", fetches=["out"]) == after


def test_each_weight_is_bounded_where_the_model_cannot_be_run(grapnel):
    weights = noise(64, 64)
    graph = graph_of(lambda x: tf.linalg.inv(x) @ weights, [64, 64])
    for bound, codes in ((0.001, tf.half), (0.02, tf.int8)):
        after = small(grapnel, graph, bound)
        assert "MatrixInverse" in remarks(grapnel) and "each weight" in grapnel.report["warnings"][0]
        assert any(node.attr["dtype"].type == codes for node in after.node if node.op == "Const")
        assert error_of(graph, after, np.eye(64, dtype="float32")) <= bound


def test_of_a_large_table_only_the_rows_are_decoded(grapnel):
    table, rows = noise(90_000, 32), np.array([[3, 89_999, 0]], np.int32)
    graph = graph_of(lambda x: tf.gather(table, x), [1, 3], tf.int32)
    after = small(grapnel, graph, 0.02, rows)
    ops = {node.name: node.op for node in after.node}
    assert [ops[node.input[0]] for node in after.node if node.op == "Cast"] == ["GatherV2"]
    assert error_of(graph, after, rows) <= 0.02 and after.ByteSize() < 0.3 * graph.ByteSize()


def test_the_cost_of_a_weight_that_is_decoded_on_every_run_is_told(grapnel):
    small(grapnel, graph_of(lambda x: x @ noise(1024, 2600), [1, 1024]), 0.02)
    assert "on every run" in remarks(grapnel)


def test_weights_in_a_loop(grapnel, switch_and_merge):
    def body(x):
        return tf.while_loop(
            lambda i, h: i < 3, lambda i, h: (i + 1, tf.tanh(h @ (noise(32, 32) / 6))), [0, x]
        )[1]

    graph, x = graph_of(body, [2, 32]), noise(2, 32)
    after = small(grapnel, graph, 0.05, x)
    assert 0 < error_of(graph, after, x) <= 0.05


def test_a_saved_model_is_frozen_and_loses_its_debug_data(grapnel, tmp_path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((64,), name="x"), keras.layers.Dense(256, "relu"), keras.layers.Dense(8)]
    )
    serve = tf.function(lambda x: {"y": model(x)}, input_signature=[tf.TensorSpec([None, 64], name="x")])
    options = tf.saved_model.SaveOptions(save_debug_info=True)
    tf.saved_model.save(model, tmp_path / "model", serve, options)
    assert (tmp_path / "model/debug").exists()
    grapnel.call(
        "optimize", tmp_path / "model", "-o", tmp_path / "small", "--pipeline=small", "--max-error=0.02"
    )
    assert not (tmp_path / "small/debug").exists()
    assert (tmp_path / "small/saved_model.pb").stat().st_size < 0.35 * 4 * model.count_params()
    loaded, x = tf.saved_model.load(tmp_path / "small"), noise(4, 64)
    got, want = loaded.signatures["serving_default"](x=x)["y"], model(x)
    assert np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want)


def test_debug_data_goes(grapnel):
    graph = graph_of(tf.tanh, [2])
    graph.node[1].experimental_debug_info.original_node_names.append("old")
    graph.debug_info.files.append("model.py")
    assert b"model.py" in grapnel.optimize(graph, fetches=["out"]).SerializeToString()
    stripped = small(grapnel, graph, 0.01).SerializeToString()
    assert b"model.py" not in stripped and b"old" not in stripped.replace(b"Placeholder", b"")
