"""The passes that fold and merge layers give TensorFlow's values, and fire where they should."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import reference
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1
raw = tf.raw_ops
rng = np.random.default_rng()


@pytest.fixture(autouse=True)
def seeded():
    rng.bit_generator.state = np.random.default_rng(4).bit_generator.state


def noise(*shape):
    return rng.normal(size=shape).astype("float32")


def build(body, x, shape=None):
    with tf.Graph().as_default() as graph:
        outs = body(v1.placeholder(x.dtype, shape or x.shape, name="x"))
        fetches = [tf.identity(t, name=f"out{i}").name for i, t in enumerate(tf.nest.flatten(outs))]
    return graph.as_graph_def(), fetches


def check(grapnel, flags, body, x, shape=None, tolerance=1e-5):
    """The optimized graph, once it has given the same values and proved to be a fixed point."""
    graph, fetches = build(body, x, shape)
    after = grapnel.optimize(graph, flags, fetches=fetches)
    expected, actual = (reference.run(each, fetches, {"x:0": x}) for each in (graph, after))
    reference.assert_same(expected, actual, tolerance)
    assert grapnel.optimize(after, flags, fetches=fetches) == after
    return after


def conv(x, size, channels, stride=1, padding="SAME"):
    depth = size * size * x.shape[-1]
    return tf.nn.conv2d(x, noise(size, size, x.shape[-1], channels) * depth**-0.5, stride, padding)


def depthwise(x, size, stride=1, padding="SAME", multiplier=1):
    weights = noise(size, size, x.shape[-1], multiplier)
    return raw.DepthwiseConv2dNative(input=x, filter=weights, strides=[1, stride, stride, 1], padding=padding)


def biased(y):
    return tf.nn.bias_add(y, noise(y.shape[-1]))


def fused_norm(y, op=raw.FusedBatchNormV3):
    n = y.shape[-1]
    statistics = {"scale": noise(n), "offset": noise(n), "mean": noise(n), "variance": noise(n) ** 2}
    return op(x=y, **statistics, epsilon=0.01, is_training=False)[0]


def unfused_norm(y):
    n = y.shape[-1]
    return noise(1, n) - (biased(y) - noise(n)) / (2 + noise(n) ** 2) * 1.5


IMAGE = (2, 6, 6, 4)
LINEARS = {
    "conv": (IMAGE, lambda x: conv(x, 3, 5)),
    "grouped": (IMAGE, lambda x: tf.nn.conv2d(x, noise(3, 3, 2, 6), 1, "SAME")),
    "depthwise": (IMAGE, lambda x: depthwise(x, 3, multiplier=2)),
    "transposed": (IMAGE, lambda x: tf.nn.conv2d_transpose(x, noise(3, 3, 5, 4), [2, 12, 12, 5], 2)),
    "atrous": (IMAGE, lambda x: tf.nn.atrous_conv2d(x, noise(3, 3, 4, 5), 2, "SAME")),
    "concat": (IMAGE, lambda x: tf.concat([biased(conv(x, 1, 2)), depthwise(x, 3), conv(x, 3, 3)], -1)),
    "conv1d": ((2, 6, 4), lambda x: tf.nn.conv1d(x, noise(3, 4, 5), 1, "SAME")),
    "conv3d": ((1, *IMAGE), lambda x: tf.nn.conv3d(x, noise(2, 2, 2, 4, 5), [1] * 5, "SAME")),
    "transposed3d": (
        (1, *IMAGE),
        lambda x: tf.nn.conv3d_transpose(x, noise(2, 2, 2, 3, 4), [1, 2, 6, 6, 3], 1),
    ),
    "matmul": ((3, 4), lambda x: x @ noise(4, 5)),
    "matmul_transposed": ((3, 4), lambda x: tf.matmul(x, noise(5, 4), transpose_b=True)),
    "batch_matmul": (IMAGE, lambda x: tf.matmul(x, noise(6, 5, 4), adjoint_b=True)),
    "einsum": (IMAGE, lambda x: raw.Einsum(inputs=[x, noise(6, 5, 4)], equation="abcd,ced->abe")),
}


@pytest.mark.parametrize("kind", LINEARS)
def test_every_spelling_folds_into_every_linear_op(grapnel, kind):
    shape, linear = LINEARS[kind]

    def body(x):
        outs = [unfused_norm(linear(x))]
        if outs[0].shape.rank == 4:
            outs += [
                fused_norm(linear(x), op)
                for op in (raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3)
            ]
        return outs

    ops = reference.count_ops(
        check(grapnel, "--passes=constant_folding,fold_batch_norms", body, noise(*shape))
    )
    assert not [op for op in ops if op in ("Mul", "Sub", "RealDiv") or "BatchNorm" in op]


@pytest.mark.parametrize("transpose", [False, True])
def test_weights_on_the_left_are_scaled_by_row(grapnel, transpose):
    def body(x):
        return tf.matmul(noise(4, 4), x, transpose_a=transpose) * noise(4, 1) + noise(4, 1)

    assert "Mul" not in reference.count_ops(check(grapnel, "--passes=fold_batch_norms", body, noise(4, 4)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 5e-3), ("float64", 1e-14)])
def test_other_float_types_fold(grapnel, dtype, tolerance):
    def body(x):
        return (x @ noise(4, 5).astype(dtype)) * noise(5).astype(dtype) + noise(5).astype(dtype)

    after = check(grapnel, "--passes=fold_batch_norms", body, noise(3, 4).astype(dtype), tolerance=tolerance)
    assert "Mul" not in reference.count_ops(after)


def test_siblings_become_one_op(grapnel):
    def body(x):
        flat = tf.reshape(x, [-1, 8])
        return [
            [tf.nn.relu(biased(conv(x, 1, n))) for n in (2, 3, 4)],
            [biased(x @ noise(8, 8)) for _ in range(3)],
            [tf.matmul(flat, noise(n, 8), transpose_b=True) for n in (2, 5)],
        ]

    ops = reference.count_ops(check(grapnel, "--passes=horizontal_fusion", body, noise(2, 3, 3, 8)))
    assert (ops["Conv2D"], ops["BatchMatMulV2"], ops["MatMul"]) == (1, 1, 1)
    assert (ops["Split"], ops["Slice"]) == (1, 5)


ROWS = list(range(5, 17))


def embed(ids, rows):
    return tf.gather(noise(rows, 4), tf.where(ids < 0, ids + rows, ids))


def each_field(column):
    return [embed(column(i), rows) for i, rows in enumerate(ROWS)]


LOOKUPS = {
    "columns": lambda x: tf.concat(each_field(lambda i: x[:, i]), 1),
    "reversed": lambda x: tf.concat(each_field(lambda i: x[..., i])[::-1], -1),
    "kept_axis": lambda x: tf.concat(each_field(lambda i: x[:, i : i + 1]), 1),
    "flattened": lambda x: tf.concat(
        [tf.reshape(e, [-1, 4]) for e in each_field(tf.split(x, 12, 1).__getitem__)], 1
    ),
    "stacked": lambda x: tf.stack(each_field(tf.unstack(x, axis=1).__getitem__), 1),
    "beside_dense": lambda x: tf.concat(
        [tf.cast(x, "float32"), *each_field(lambda i: tf.gather(x, i, axis=1))], 1
    ),
}


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("kind", LOOKUPS)
def test_lookups_become_one_that_checks_each_range(grapnel, kind, dtype):
    rows = np.array(ROWS)
    ids = np.array([0 * rows, rows - 1, -rows, rows // 2], dtype)
    after = check(grapnel, "--passes=horizontal_fusion", LOOKUPS[kind], ids, [None, 12], tolerance=0)
    assert sum(node.op == "GatherV2" and node.attr["Tparams"].type == tf.float32 for node in after.node) == 1
    limits = np.iinfo(dtype)
    with reference.start(after) as runtime:
        for bad in (ROWS[3], -ROWS[3] - 1, limits.max, limits.min):
            ids[1, 3] = bad
            with pytest.raises(tf.errors.InvalidArgumentError):
                runtime.run("out0:0", {"x:0": ids})


@pytest.mark.parametrize("length", [6, 7, 8])
def test_padding_folds_only_where_it_is_same(grapnel, length):
    def body(x):
        outs = []
        for size, stride, before, after in itertools.product((1, 2, 3, 5), (1, 2, 3), range(3), range(3)):
            padded = tf.pad(x, [[0, 0], [before, after], [before, after], [0, 0]])
            outs += [conv(padded, size, 2, stride, "VALID"), depthwise(padded, size, stride, "VALID")]
        return outs

    after = check(grapnel, "--passes=fold_padding", body, noise(1, length, length, 2))
    assert 12 <= reference.count_ops(after)["Pad"] <= 108 - 12


def bottleneck(x, channels, stride=1):
    shortcut = x if stride == 1 else biased(conv(x, 1, channels, stride))
    inner = tf.nn.relu(biased(conv(x, 1, 4, stride)))
    inner = tf.nn.relu(biased(conv(inner, 3, 4)))
    return tf.nn.relu(shortcut + biased(conv(inner, 1, channels)))


@pytest.mark.parametrize(("side", "stride"), [(8, 2), (9, 2), (10, 3)])
def test_strides_move_up_a_residual_block(grapnel, side, stride):
    after = check(
        grapnel,
        "--passes=downsample_early",
        lambda x: bottleneck(bottleneck(x, 8), 16, stride),
        noise(2, side, side, 8),
    )
    assert [node.attr["strides"].list.i[1] for node in after.node if node.op == "Conv2D"].count(stride) == 1


@pytest.mark.parametrize(("size", "padding"), [(1, "VALID"), (2, "VALID"), (3, "SAME")])
def test_pooling_moves_above_a_pointwise_convolution(grapnel, size, padding):
    def body(x):
        return tf.nn.avg_pool2d(conv(biased(conv(x, 1, 16)), 1, 16), size, 2, padding)

    after = check(grapnel, "--passes=downsample_early", body, noise(2, 7, 8, 3))
    assert all(node.input == ["x"] for node in after.node if node.op == "AvgPool")


def test_gelu_keeps_its_limits(grapnel):
    def body(x):
        return tf.nn.gelu(tf.nn.bias_add(x, np.zeros(1, "float32")))

    tails = np.geomspace(5, 1e38, 200)
    x = np.concatenate([np.linspace(-8, 8, 4001), tails, -tails, [np.inf, -np.inf, np.nan]]).astype(
        "float32"
    )[:, None]
    graph, fetches = build(body, x)
    after = grapnel.optimize(graph, "--passes=fusible_activations", fetches=fetches)
    assert "Erfc" not in reference.count_ops(after)
    expected, actual = (reference.run(each, fetches, {"x:0": x}) for each in (graph, after))
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


def test_only_colliding_weights_are_padded(grapnel):
    def body(x):
        flat = tf.reshape(x, [9, 256])
        padded = [tf.nn.relu(biased(conv(x, 1, 512))), flat @ noise(256, 1024)]
        return [padded, flat @ noise(256, 384), flat[:1] @ noise(256, 512), flat[:, :64] @ noise(64, 512)]

    after = check(grapnel, "--passes=stagger_weights", body, noise(1, 3, 3, 256))
    assert reference.count_ops(after)["Slice"] == 2


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("lowered", [False, True])
def test_recurrent_input_products_leave_the_loop(grapnel, lowered, batch):
    def recur(x):
        inputs, recurrent = tf.constant(noise(4, 3)), tf.constant(noise(3, 3))
        steps = tf.TensorArray(tf.float32, 5).unstack(x)

        def step(t, h):
            return t + 1, tf.tanh(steps.read(t) @ inputs + h @ recurrent)

        return tf.while_loop(lambda t, _: t < 5, step, [0, x[0, :, :3]])[1]

    traced = tf.function(recur).get_concrete_function(tf.TensorSpec([5, batch, 4], name="x"))
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=lowered)
    graph, fetches, feeds = frozen.graph.as_graph_def(), [frozen.outputs[0].name], {"x:0": noise(5, 2, 4)}
    after = grapnel.optimize(graph, "--pipeline=cpu", fetches=fetches)
    counters = [name for step in grapnel.report["steps"] for name in step["counters"]]
    assert ("products hoisted from frames" if lowered else "products hoisted from While") in counters
    reference.assert_same(reference.run(graph, fetches, feeds), reference.run(after, fetches, feeds), 1e-5)
    assert grapnel.optimize(after, "--pipeline=cpu", fetches=fetches) == after


def network(x):
    h = tf.nn.relu6(fused_norm(depthwise(tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]]), 3, 2, "VALID")))
    h = bottleneck(bottleneck(h, 8), 16, 2)
    h = tf.nn.avg_pool2d(conv(h, 1, 256), 2, 2, "VALID")
    return tf.nn.gelu(biased(tf.tensordot(h, noise(256, 512), 1)))


STOCK_RUN = """
import sys, numpy as np, reference
graph = reference.v1.GraphDef.FromString(open(sys.argv[1], "rb").read())
np.save(sys.argv[2], reference.start(graph, stock=True).run("out0:0", {"x:0": np.load(sys.argv[2])}))
"""


@pytest.mark.parametrize("onednn", ["0", "1"])
def test_cpu_pipeline_runs_in_stock_tensorflow(grapnel, tmp_path, onednn):
    x = noise(1, 16, 16, 8)
    after = check(grapnel, "--pipeline=cpu", network, x)
    ops = reference.count_ops(after)
    assert (ops["FusedBatchNormV3"], ops["Erfc"], ops["Slice"]) == (0, 0, 1)
    np.save(tmp_path / "value.npy", x)
    environment = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": onednn, "PYTHONPATH": reference.ROOT / "tests"}
    command = [sys.executable, "-c", STOCK_RUN, grapnel.save(after), tmp_path / "value.npy"]
    subprocess.run(command, env=environment, check=True)
    reference.assert_same(
        reference.run(after, ["out0:0"], {"x:0": x}), [np.load(tmp_path / "value.npy")], 1e-5
    )
