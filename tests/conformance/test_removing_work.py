"""The passes that take work out of deployed models give TensorFlow's values, and fire where they should."""

import numpy as np
import pytest
import reference
import tensorflow as tf
from test_fusion import biased, check, conv, depthwise, fused_norm, noise, seeded  # noqa: F401

v1 = tf.compat.v1
raw = tf.raw_ops
FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def ops_after(grapnel, flags, body, x, shape=None):
    return reference.count_ops(check(grapnel, flags, body, x, shape))


CHANNELS_FIRST = {
    "constants": lambda t: tf.maximum(t * noise(4, 1, 1) + noise(6) - noise(2, 1, 5, 1), 0.5),
    "residual": lambda t: tf.where(t > 0, tf.tanh(t), t) + tf.add_n([t, tf.exp(t)]),
    "bias": lambda t: tf.nn.bias_add(t, noise(4), "NCHW"),
    "pads": lambda t: tf.pad(
        tf.pad(t, [[0, 0], [1, 0], [2, 1], [0, 3]], "REFLECT"), [[1, 0], [0, 2], [0, 0], [3, 1]]
    ),
    "splits": lambda t: tf.concat(tf.split(t, 2, 1)[::-1] + tf.split(t, [1, 3], -3)[1:], 1),
    "slices": lambda t: tf.slice(t[:, 3:0:-2, 1:], [0, 1, 0, 2], [-1, 1, 3, 3]),
    "tile": lambda t: tf.reverse(tf.tile(t, [1, 2, 1, 3]), [1, -1]),
    "gather": lambda t: tf.gather(t, [3, 0, 0], axis=1),
    "sequence": lambda t: tf.reverse_sequence(t, [1, 2, 6, 3], seq_axis=3, batch_axis=1),
    "reductions": lambda t: t * tf.reduce_mean(t, [2, 3], keepdims=True) - tf.reduce_max(t, 1, keepdims=True),
}


@pytest.mark.parametrize("kind", CHANNELS_FIRST)
def test_transposes_cancel_around(grapnel, kind):
    def body(x):
        return tf.transpose(CHANNELS_FIRST[kind](tf.transpose(x, FIRST)), LAST)

    assert "Transpose" not in ops_after(grapnel, "--pipeline=default", body, noise(2, 5, 6, 4))


@pytest.mark.parametrize(("axes", "left"), [([2, 3], 0), ([1], 0), ([0], 1), ([-1], 1)])
def test_transposes_end_in_reductions(grapnel, axes, left):
    def body(x):
        return tf.reduce_sum(tf.nn.relu(tf.transpose(x, FIRST)), axes)

    assert ops_after(grapnel, "--pipeline=default", body, noise(2, 5, 6, 4)).get("Transpose", 0) == left


@pytest.mark.usefixtures("switch_and_merge")
def test_transposes_cancel_in_a_loop_and_after_an_effect(grapnel):
    def step(i, h):
        t = tf.transpose(h, FIRST)
        with tf.control_dependencies([tf.Assert(i < 9, [i])]):
            scale = tf.constant(noise(4, 1, 1))
        return i + 1, tf.transpose(tf.tanh(t * scale) + t, LAST)

    def body(x):
        return tf.while_loop(lambda i, h: i < 3, step, [0, x])[1]

    assert "Transpose" not in ops_after(grapnel, "--pipeline=default", body, noise(2, 5, 6, 4))


def doubled(x):
    return tf.repeat(tf.repeat(x, 2, 1), 2, 2)


NEXT_LAYERS = {
    "valid": lambda y: biased(conv(y, 3, 5, padding="VALID")),
    "same": lambda y: conv(y, 3, 5),
    "one_channel": lambda y: conv(y, 1, 1),
    "padded": lambda y: conv(tf.pad(y, [[0, 0], [2, 0], [0, 1], [0, 0]]), 2, 5, padding="VALID"),
    "depthwise": lambda y: depthwise(y, 3, padding="VALID", multiplier=2),
    "single_depthwise": lambda y: depthwise(y, 3, padding="VALID"),
    "pools": lambda y: conv(tf.nn.avg_pool2d(tf.nn.max_pool2d(y, 2, 2, "SAME"), 2, 1, "SAME"), 1, 5),
    "flattened": lambda y: tf.reshape(y, [2, -1]) @ noise(144, 3),
    "transposed": lambda y: tf.matmul(tf.reduce_mean(y, [1, 2]), noise(3, 4), transpose_b=True),
    "concat": lambda y: conv(tf.concat([noise(2, 12, 12, 3), doubled(y)], 3), 1, 5),
    "two_readers": lambda y: [conv(y, 3, 5), conv(y, 1, 2)],
    "backward": lambda y: tf.sin(y),
}


@pytest.mark.parametrize("kind", NEXT_LAYERS)
def test_a_scale_after_an_activation_folds(grapnel, kind):
    def body(x):
        return NEXT_LAYERS[kind](tf.nn.relu(biased(conv(x, 3, 4))) * (noise(4) ** 2 + 0.5) + noise(4))

    assert "Mul" not in ops_after(grapnel, "--pipeline=default", body, noise(2, 6, 6, 3))


@pytest.mark.parametrize("sign", [1, -1])
def test_only_a_positive_scale_passes_a_maximum(grapnel, sign):
    def body(x):
        return tf.nn.max_pool2d(tf.tanh(x) * np.float32([2, sign * 3]) + noise(2), 2, 2, "VALID")

    after = check(grapnel, "--pipeline=default", body, noise(2, 6, 6, 2))
    ops = {node.name: node.op for node in after.node}
    (pool,) = (node for node in after.node if node.op == "MaxPool")
    assert (ops[pool.input[0]] == "Tanh") == (sign > 0)


def dequantized(*shape, dtype=tf.quint8, mode="MIN_FIRST", **attrs):
    limits = np.iinfo(dtype.as_numpy_dtype[0])
    codes = np.random.default_rng(1).integers(limits.min, limits.max, shape, dtype.as_numpy_dtype[0], True)
    return raw.Dequantize(
        input=tf.constant(codes, dtype), min_range=-0.37, max_range=0.81, mode=mode, **attrs
    )


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
def test_vectors_are_dequantized(grapnel, mode):
    def body(x):
        types = (tf.quint8, tf.qint8, tf.quint16, tf.qint16)
        return [x + dequantized(99, dtype=t, mode=mode, narrow_range=n) for t in types for n in (False, True)]

    assert "Dequantize" not in ops_after(grapnel, "--pipeline=default", body, np.zeros(99, "float32"))


def test_weights_stay_quantized_under_a_folded_scale(grapnel):
    def body(x):
        y = biased(biased(tf.nn.conv2d(x, dequantized(3, 3, 32, 32), 1, "SAME")) * dequantized(32))
        y = tf.nn.depthwise_conv2d(tf.tanh(y), dequantized(5, 5, 32, 8), [1] * 4, "SAME")
        return biased(fused_norm(tf.sin(biased(y * noise(256)))) * noise(256))

    ops = reference.count_ops(check(grapnel, "--pipeline=default", body, noise(1, 4, 4, 32), tolerance=1e-4))
    assert (ops["Dequantize"], ops["Mul"], ops["BiasAdd"]) == (2, 2, 2)


@pytest.mark.parametrize(("axis", "shape"), [(0, (5, 5, 3)), (1, (None, 5, 3))])
def test_unrolled_steps_share_one_product(grapnel, axis, shape):
    def body(x):
        w, u, b = (tf.constant(noise(*size)) for size in ((3, 16), (4, 16), (16,)))
        h = c = None
        for step in tf.unstack(x, axis=axis):
            i, f, g, o = tf.split(tf.nn.bias_add(step @ w if h is None else step @ w + h @ u, b), 4, 1)
            c = tf.sigmoid(i) * tf.tanh(g) + tf.sigmoid(f) * (1.5 if c is None else c)
            h = tf.sigmoid(o) * tf.tanh(c)
        return h

    ops = ops_after(grapnel, "--pipeline=default", body, noise(5, 5, 3), shape)
    assert (ops["MatMul"], ops["BiasAdd"], ops["Sigmoid"]) == (5, 1, 15 if None in shape else 5)


def test_a_pool_passes_every_spelling_of_a_leaky_rectifier(grapnel):
    spellings = (
        tf.nn.leaky_relu,
        lambda y: v1.where(y < 0, 0.1 * y, y),
        lambda y: tf.where(y >= 0, y, y * 2),
        lambda y: tf.maximum(0.3 * y, y),
    )

    def body(x):
        return [tf.nn.max_pool2d(rectify(biased(x)), 3, 2, "SAME") for rectify in spellings]

    after = check(grapnel, "--pipeline=cpu", body, noise(2, 7, 6, 3), tolerance=0)
    ops = {node.name: node.op for node in after.node}
    assert [ops[node.input[0]] for node in after.node if node.op == "MaxPool"] == ["BiasAdd"] * 4


def test_a_loop_of_one_trip_is_inlined(grapnel):
    def body(x):
        return [
            tf.while_loop(lambda i, h, n=n: i < n, lambda i, h: (i + 1, tf.tanh(h)), [0, x])[1]
            for n in (1, 2)
        ]

    assert ops_after(grapnel, "--pipeline=default", body, noise(3))["StatelessWhile"] == 1


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_block_becomes_a_dilation(grapnel, padding):
    def body(x):
        return [
            tf.nn.atrous_conv2d(x, noise(size, 3, 2, 4), rate, padding) for size, rate in ((3, 2), (2, 3))
        ]

    assert "SpaceToBatchND" not in ops_after(grapnel, "--pipeline=cpu", body, noise(2, 9, 10, 2))


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_block_along_one_axis_becomes_a_dilation(grapnel, padding):
    def body(x):
        return [biased(tf.nn.convolution(x, noise(n, 2, 4), padding=padding, dilations=[3])) for n in (2, 3)]

    assert "SpaceToBatchND" not in ops_after(grapnel, "--pipeline=cpu", body, noise(2, 11, 2), (None, 11, 2))


NO_MARGINS, MARGINS = [[0, 0], [0, 0]], [[1, 0], [2, 1]]
# What may lie between two copies, and whether they cancel across it.
BETWEEN_COPIES = {
    "nothing": (lambda t: t, True),
    "layer": (lambda t: tf.nn.relu6(biased(t)) * noise(1, 1, 4) + 2, True),
    "swish": (lambda t: tf.cast(t * tf.sigmoid(t), tf.float64), True),
    "by_column": (lambda t: t + noise(t.shape[2], 1), False),
    "by_image": (lambda t: t + noise(t.shape[0], 1, 1, 1), False),
    "by_row": (lambda t: tf.nn.bias_add(t, noise(t.shape[1]), "NCHW"), False),
    "softmax": (lambda t: t - tf.reduce_max(t, 1, keepdims=True), False),
}


@pytest.mark.parametrize("kind", BETWEEN_COPIES)
def test_pairs_of_copies_cancel(grapnel, kind):
    between, cancels = BETWEEN_COPIES[kind]

    def body(x):
        return [
            tf.batch_to_space(between(tf.space_to_batch(x, [2, 3], MARGINS)), [2, 3], MARGINS),
            tf.space_to_batch(between(tf.batch_to_space(x, [2, 3], NO_MARGINS)), [2, 3], NO_MARGINS),
        ]

    ops = ops_after(grapnel, "--pipeline=cpu", body, noise(12, 5, 6, 4))
    assert ops["SpaceToBatchND"] == ops["BatchToSpaceND"] == (0 if cancels else 2)


def test_copies_that_change_their_input_stay(grapnel):
    def body(x):
        return [
            tf.space_to_batch(tf.batch_to_space(x, [2, 3], MARGINS), [2, 3], MARGINS),
            tf.batch_to_space(tf.space_to_batch(-x, [2, 3], MARGINS), [2, 3], [[0, 1], [2, 1]]),
            tf.space_to_batch(tf.batch_to_space(x * x, [2, 3], NO_MARGINS), [1, 6], NO_MARGINS),
        ]

    ops = ops_after(grapnel, "--pipeline=cpu", body, noise(6, 5, 6, 4))
    assert ops["SpaceToBatchND"] == ops["BatchToSpaceND"] == 3


def test_only_cpu_takes_the_pair_from_between_atrous_layers(grapnel):
    def body(x):
        for _ in range(2):
            x = tf.nn.depthwise_conv2d(x, noise(3, 3, 2, 1), [1] * 4, "VALID", dilations=[2, 2])
            x = tf.nn.relu(biased(x))
        return x

    for pipeline, pairs in (("default", 2), ("cpu", 1)):
        assert (
            ops_after(grapnel, f"--pipeline={pipeline}", body, noise(1, 12, 12, 2))["SpaceToBatchND"] == pairs
        )


@pytest.mark.parametrize(("length", "rate"), [(12, 2), (11, 2), (31, 4)])
def test_copies_around_a_depthwise_layer_become_narrow(grapnel, length, rate):
    def body(x):
        wide = tf.nn.relu6(biased(conv(x, 1, 12)))
        y = tf.nn.depthwise_conv2d(wide, noise(3, 5, 12, 1), [1] * 4, "SAME", dilations=[rate, rate])
        return biased(conv(tf.nn.relu6(biased(y)), 1, 2)) + x

    after = check(grapnel, "--pipeline=cpu", body, noise(2, length, 12, 2))
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(after)
    copies = [op for op in graph.get_operations() if op.type in ("SpaceToBatchND", "BatchToSpaceND")]
    assert [op.outputs[0].shape[3] <= 3 for op in copies] == [True, True]


DOUBLINGS = {
    "rows_first": doubled,
    "columns_first": lambda x: tf.repeat(tf.repeat(x, 2, 2), 2, 1),
    "one_tile": lambda x: tf.reshape(
        tf.tile(tf.reshape(x, [-1, 8, 1, 9, 1, 3]), [1, 1, 2, 1, 2, 1]), [-1, 16, 18, 3]
    ),
    "resize": lambda x: raw.ResizeNearestNeighbor(images=x, size=[16, 18]),
    "centred": lambda x: tf.image.resize(x, [16, 18], "nearest"),
}


@pytest.mark.parametrize("kind", DOUBLINGS)
def test_a_doubled_image_is_convolved_while_small(grapnel, kind):
    def body(x):
        large = DOUBLINGS[kind](x)
        joined = tf.concat([noise(2, 16, 18, 1), large, noise(2, 16, 18, 2)], 3)
        return [biased(conv(joined, 3, 4)), conv(large, 3, 2)]

    shape = (None, 8, 9, 3) if kind == "resize" else None
    assert ops_after(grapnel, "--pipeline=cpu", body, noise(2, 8, 9, 3), shape)["Conv2DBackpropInput"] == 2


@pytest.mark.parametrize("shape", [(1, None, None, 3), (2, 5, 5, 3)])
def test_a_pooled_image_becomes_a_bias(grapnel, shape):
    def body(x):
        pooled = tf.nn.relu(conv(tf.nn.avg_pool2d(x, 5, 1, "VALID"), 1, 4))
        joined = tf.concat([v1.image.resize_bilinear(pooled, [5, 5]), tf.nn.relu(conv(x, 3, 4))], 3)
        return tf.nn.relu(biased(conv(joined, 1, 6)))

    assert "ResizeBilinear" not in ops_after(grapnel, "--pipeline=cpu", body, noise(shape[0], 5, 5, 3), shape)


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
@pytest.mark.parametrize("is_crossed", [False, True])
def test_sparse_look_ups_keep_their_bits(grapnel, combiner, is_crossed):
    def body(x):
        ids = tf.sparse.from_dense(x)
        if is_crossed:
            ids = tf.sparse.cross_hashed([ids, ids], num_buckets=7)
        return tf.nn.safe_embedding_lookup_sparse(noise(7, 3), ids, combiner=combiner)

    x = np.int64([[0, 0, 0], [3, 0, 3], [-2, 0, 0], [6, 1, -1], [0, 0, 0]])
    ops = reference.count_ops(check(grapnel, "--pipeline=cpu", body, x, (None, 3), tolerance=0))
    assert not {"SparseReshape", "Unique", "SparseFillEmptyRows"} & set(ops)
