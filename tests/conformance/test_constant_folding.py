"""Folded graphs give TensorFlow's results, for every size that their inputs may have."""

import numpy as np
import pytest
import reference
import tensorflow as tf
from reference import assert_same, count_ops, v1


def weight(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def fold(grapnel, body, shape, sizes=(0, 1, 3), tolerance=0.0):
    """Folds `body(x)`, compares results with each open size set to each of `sizes`, and counts ops."""
    with tf.Graph().as_default() as graph:
        results = tf.nest.flatten(body(v1.placeholder(tf.float32, shape, name="x")))
        fetches = [tf.identity(result, name=f"out{i}").name for i, result in enumerate(results)]
    before = graph.as_graph_def()
    after = grapnel.optimize(before, "--passes=constant_folding", fetches=fetches, feeds=["x"])
    assert grapnel.optimize(after, "--passes=constant_folding", fetches=fetches, feeds=["x"]) == after
    assert after.ByteSize() < before.ByteSize() + 20_000
    with reference.start(before) as original, reference.start(after) as folded:
        for size in sizes:
            feeds = {"x:0": weight(*(size if dim is None else dim for dim in shape))}
            assert_same(original.run(fetches, feeds), folded.run(fetches, feeds), tolerance)
    return count_ops(after)


@pytest.mark.parametrize("rest", [[-1], [12], [2, -1], [-1, 2, 1]])
def test_reshape_around_an_open_batch(grapnel, rest):
    ops = fold(grapnel, lambda x: tf.reshape(x, [tf.shape(x)[0], *rest]), [None, 3, 4])
    assert ops["Shape"] == ops["Pack"] == 0


def test_reshape_that_infers_another_size_when_the_batch_is_empty(grapnel):
    ops = fold(grapnel, lambda x: tf.reshape(tf.reshape(x, [-1, 4]), [tf.shape(x)[0], -1]), [None, 3, 4])
    assert ops["Pack"] == 1


def test_reshape_that_checks_a_size_stays(grapnel):
    ops = fold(grapnel, lambda x: tf.reshape(x, [tf.shape(x)[0], 3]), [None, None], sizes=[3])
    assert ops["Pack"] == 1


def test_dense_layers_on_sequences(grapnel):
    ops = fold(
        grapnel, lambda x: tf.tensordot(tf.tensordot(x, weight(4, 5), 1), weight(5, 2), 1), [None, 3, 4]
    )
    assert not {"Shape", "Prod", "GatherV2", "ConcatV2", "Pack"} & set(ops)


def test_a_shape_taken_apart_and_rebuilt(grapnel):
    ops = fold(grapnel, lambda x: tf.fill(tf.stack(tf.unstack(tf.shape(x))), 2.0), [None, None, 3])
    assert (ops["Shape"], ops["Unpack"], ops["Pack"]) == (1, 0, 0)


@pytest.mark.parametrize("other", [(), (4,), (3, 1)])
def test_gradients_of_broadcasts(grapnel, other):
    def body(x):
        w = tf.constant(weight(*other))
        return tf.gradients(tf.tanh(x * w), [x, w])

    assert fold(grapnel, body, [None, 3, 4])["BroadcastGradientArgs"] == 0


def test_gradient_axes_that_are_read_as_values_stay(grapnel):
    ops = fold(grapnel, lambda x: tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(x), s1=[4]), [None, 4])
    assert ops["BroadcastGradientArgs"] == 1


def test_weight_normalization(grapnel):
    def body(x):
        return x @ (tf.nn.l2_normalize(tf.constant(weight(600, 300)), 0) * weight(300))

    assert set(fold(grapnel, body, [None, 600], tolerance=1e-5)) == {
        "Placeholder",
        "Const",
        "MatMul",
        "Identity",
    }


def test_slices_of_one_weight(grapnel):
    def body(x):
        w = tf.constant(weight(100, 400))
        return [x @ w[:, at : at + 100] for at in range(0, 400, 100)]

    assert fold(grapnel, body, [None, 100])["StridedSlice"] == 0


def test_a_tied_weight_is_not_copied(grapnel):
    def body(x):
        w = tf.constant(weight(100, 400))
        return x @ w @ tf.transpose(w)

    assert fold(grapnel, body, [None, 100])["Transpose"] == 1


def test_a_narrow_weight_stays_narrow(grapnel):
    ops = fold(
        grapnel, lambda x: x @ (tf.cast(tf.constant(weight(100, 400), tf.half), tf.float32) * 2), [None, 100]
    )
    assert ops["Cast"] == 1


def test_a_buffer_that_is_updated_in_place_is_fresh_in_each_run(grapnel):
    def body(x):
        return tf.raw_ops.InplaceAdd(x=tf.identity(tf.fill([2, 3], 1.0)), i=[0], v=x)

    assert fold(grapnel, body, [1, 3])["Fill"] == 1


@pytest.mark.usefixtures("switch_and_merge")
def test_constants_stay_in_their_branch(grapnel):
    def body(x):
        return tf.cond(tf.size(x) > 4, lambda: tf.shape(x + 1)[1] * 2, lambda: tf.square(tf.constant(7)))

    ops = fold(grapnel, body, [None, 4])
    assert ops["Mul"] == ops["Square"] == 0


@pytest.mark.usefixtures("switch_and_merge")
def test_constants_stay_in_their_loop(grapnel):
    def step(i, h):
        flat = tf.reshape(h, [tf.shape(h)[0], 2, 2])
        return i + tf.size(h[:, 0:1]) * 0 + tf.abs(-1), tf.reshape(flat, [-1, 4]) * tf.sqrt(4.0)

    ops = fold(grapnel, lambda x: tf.while_loop(lambda i, _: i < 3, step, [0, x]), [None, 4])
    assert ops["Abs"] == ops["Sqrt"] == 0
