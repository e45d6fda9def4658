"""Tiny graphs on which a graph optimizer must not change the result.

case_<name>()    -> (GraphDef, feeds by tensor name, fetch tensor names)
dataset_<name>() -> tf.data.Dataset (finite, seeded)

The reference value is whatever the graph gives with all optimisation off.
Fetches are mostly Identity nodes "out0", "out1", ... because Grappler will not rewrite
a fetched node. Fusion cases are placed on the CPU because the remapper skips
unplaced nodes.
"""

import numpy as np
import tensorflow as tf
from reference import control_flow, v1

raw = tf.raw_ops
Case = tuple[v1.GraphDef, dict[str, np.ndarray], list[str]]
INF, NAN = np.inf, np.nan
CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


def f32(values):
    return np.asarray(values, np.float32)


def i32(values):
    return np.asarray(values, np.int32)


def wave(*shape, phase=0.0):
    """Deterministic, distinct float32 values in [-1, 1]."""
    return f32(np.sin(np.arange(np.prod(shape)) * 1.7 + 0.3 + phase).reshape(shape))


def build(body, *, shapes=None, device=None, **inputs) -> Case:
    """Calls body with one placeholder per input; shapes overrides static shapes."""
    shapes = shapes or {}
    inputs = {name: np.asarray(value) for name, value in inputs.items()}
    with tf.Graph().as_default() as graph, graph.device(device):
        outs = body(
            **{
                name: v1.placeholder(value.dtype, shapes.get(name, value.shape), name=name)
                for name, value in inputs.items()
            }
        )
        outs = outs if isinstance(outs, (list, tuple)) else [outs]
        fetches = [tf.identity(t, name=f"out{i}").name for i, t in enumerate(outs)]
    return graph.as_graph_def(), {f"{k}:0": v for k, v in inputs.items()}, fetches


def _batch_norm(y, channels, data_format="NHWC", training=False):
    return raw.FusedBatchNormV3(
        x=y,
        scale=wave(channels, phase=1) + 2,
        offset=wave(channels, phase=2),
        mean=wave(channels, phase=3),
        variance=wave(channels, phase=4) + 1.5,
        epsilon=0.01,
        data_format=data_format,
        is_training=training,
    )[0]


def _conv(x, cin=2, cout=3, **kwargs):
    return tf.nn.conv2d(x, wave(2, 2, cin, cout, phase=5), 1, "VALID", **kwargs)


# ---- Reductions moved across "monotonic" functions


def case_argmin_of_relu() -> Case:
    """Relu makes ties, so it cannot be dropped under ArgMin."""
    return build(lambda x: tf.argmin(tf.nn.relu(x)), x=f32([6, -0.5, 8, -9]))


def case_argmax_of_saturated() -> Case:
    """Tanh, Sigmoid and Exp tie once they saturate, so ArgMax must keep them."""
    return build(lambda x: [tf.argmax(f(x)) for f in (tf.tanh, tf.sigmoid, tf.exp)], x=f32([0.25, 95, 130]))


def case_max_of_tanh_after_conv() -> Case:
    """A fetched Max must keep its value, so it cannot trade places with the activation."""
    graph, feeds, _ = build(
        lambda x: tf.reduce_max(tf.tanh(_conv(x)), [1, 2], name="peak"), x=wave(1, 3, 3, 2)
    )
    return graph, feeds, ["peak:0"]


def case_max_of_sqrt_negative() -> Case:
    """Moving Max inside Sqrt must not hide the NaN from a negative element."""
    return build(lambda x: tf.reduce_max(tf.sqrt(x)), x=f32([-1, 4, 9]))


def case_max_of_empty_exp() -> Case:
    """Max of nothing is -inf, which must not be passed through Exp."""
    return build(lambda x: tf.reduce_max(tf.exp(x)), shapes={"x": [None]}, x=f32([]))


def case_maxpool_of_neg() -> Case:
    """MaxPool cannot move inside a decreasing function."""
    return build(lambda x: tf.nn.max_pool2d(-x, 2, 2, "VALID"), x=wave(1, 2, 2, 1))


def case_max_of_neg_int_min() -> Case:
    """Integer Neg wraps at INT_MIN, so Max(-x) is not -Min(x)."""
    return build(lambda x: tf.reduce_max(-x), x=i32([-(2**31), 3, 8]))


# ---- Identities that fail for NaN, inf or signed zero


def case_matmul_by_zeros() -> Case:
    """MatMul with a zero matrix must still propagate NaN."""
    return build(lambda x: tf.matmul(x, tf.zeros([2, 2])), x=f32([[NAN, 1], [2, 3]]))


def case_zero_divided_by_x() -> Case:
    """0/x is NaN at x=0, so it is not the constant 0."""
    return build(lambda x: 0.0 / x, x=f32([0, 3, NAN]))


def case_add_zero_signed() -> Case:
    """-0 + 0 is +0, so x+0 is not x when the sign is observed."""
    return build(lambda x: tf.math.reciprocal(x + 0.0), x=f32([-0.0, 2]))


def case_zero_minus_x_signed() -> Case:
    """0 - 0 is +0, so 0-x is not Neg(x)."""
    return build(lambda x: tf.math.reciprocal(0.0 - x), x=f32([0, 2]))


def case_cse_signed_zero_constants() -> Case:
    """Constants +0 and -0 compare equal but must not be merged."""
    return build(lambda x: [tf.atan2(f32([0.0, 0.0]), x), tf.atan2(f32([-0.0, -0.0]), x)], x=f32([-1, -2]))


def case_x_minus_x() -> Case:
    """Float x-x is NaN for inf, so it is not the constant 0."""
    return build(lambda x: x - x, x=f32([1, INF]))


def case_not_less_nan() -> Case:
    """not(a<b) is not a>=b when either side is NaN."""
    return build(lambda x, y: tf.logical_not(x < y), x=f32([NAN, 1]), y=f32([0, 2]))


def case_div_by_sqrt_no_nan() -> Case:
    """DivNoNan(x, Sqrt(0)) is 0, so it is not x*Rsqrt(y)."""
    return build(lambda x, y: tf.math.divide_no_nan(x, tf.sqrt(y)), x=f32([3, 6]), y=f32([0, 4]))


def case_div_no_nan_by_const_zero() -> Case:
    """DivNoNan by a constant zero is 0, so it is not a multiply by the reciprocal."""
    return build(lambda x: tf.math.divide_no_nan(x, f32([0, 4])), x=f32([3, 6]))


# ---- Reassociation, rounding and overflow


def case_epsilon_absorbed() -> Case:
    """A guard epsilon in (1-p)+eps must not be merged into the 1 and lost."""
    return build(lambda p: tf.math.log((1.0 - p) + 1e-10), p=f32([0.5, 1]))


def case_constant_product_overflow() -> Case:
    """(x*a)*b must not become x*(a*b) when a*b overflows."""
    return build(lambda x: (x * 1e25) * 1e25, x=f32([1e-30, 0]))


def case_add_chain_order() -> Case:
    """(a+b)+c must keep its grouping when a and b cancel."""
    return build(lambda a, b, c: (a + b) + c, a=f32([1e9, 1e9]), b=f32(-1e9), c=f32(1))


def case_hoist_common_factor() -> Case:
    """x*a + x*b must not become x*(a+b) when a+b overflows."""
    return build(lambda x, a, b: x * a + x * b, x=f32([0.25]), a=f32([3e38]), b=f32([3e38]))


# ---- Rules applied to the wrong op or type


def case_truncatediv_by_one() -> Case:
    """Float TruncateDiv(x, 1) truncates, so it is not x."""
    return build(lambda x: raw.TruncateDiv(x=x, y=1.0), x=f32([2.75, -1.25]))


def case_one_floordiv_x() -> Case:
    """Float FloorDiv(1, x) is not Reciprocal(x)."""
    return build(lambda x: 1.0 // x, x=f32([0.4, 4]))


def case_int_div_then_mul() -> Case:
    """Integer (x/a)*b cannot be reassociated."""
    return build(lambda x: raw.Div(x=x, y=4) * 8, x=i32([7, -7]))


def case_size_ratio_empty() -> Case:
    """A ratio of shape products must stay right with dynamic dimensions."""
    return build(
        lambda x: tf.size(x) // tf.reduce_prod(tf.shape(x)[1:]), shapes={"x": [None, None]}, x=wave(0, 3)
    )


def case_cast_then_pad() -> Case:
    """A widening Cast cannot move past a pad whose value the narrow type lacks."""
    return build(
        lambda x: tf.pad(tf.cast(x, tf.float32), [[1, 0]], constant_values=-0.5),
        x=np.array([200, 3], np.uint8),
    )


def case_conjugate_identity_transpose() -> Case:
    """ConjugateTranspose with the identity permutation still conjugates."""
    return build(
        lambda z: raw.ConjugateTranspose(x=z, perm=[0, 1]) * 2,
        z=np.array([[1 + 2j, 3 - 4j], [5j, 6]], np.complex64),
    )


def case_conjugate_transpose_unit_dim() -> Case:
    """ConjugateTranspose that moves only unit dimensions still conjugates."""
    return build(lambda z: raw.ConjugateTranspose(x=z, perm=[1, 0]), z=np.array([[1 + 2j]], np.complex64))


def case_complex_square_of_difference() -> Case:
    """Complex Square(a-b) is not SquaredDifference, which conjugates."""
    return build(
        lambda a, b: tf.square(a - b), a=np.array([1 + 2j], np.complex64), b=np.array([0.5], np.complex64)
    )


# ---- Shapes and broadcasting


def case_select_constant_condition() -> Case:
    """SelectV2 with an all-true condition still broadcasts its result."""
    return build(lambda x, y: tf.where(np.ones((2, 1), bool), x, y), x=f32([1, 2]), y=f32(0))


def case_reshape_unknown_rank_into_matmul() -> Case:
    """A Reshape is removable only when the input shape is proved equal."""
    return build(
        lambda x: tf.matmul(tf.reshape(x, [-1, 4]), wave(4, 2)), shapes={"x": None}, x=wave(2, 1, 1, 4)
    )


def case_dilated_conv_dynamic_shape() -> Case:
    """Two unknown dimensions must not be taken as equal around a dilated convolution."""

    def body(x):
        y = tf.nn.convolution(x, wave(3, 3, 1, 2), padding="SAME", dilations=2)
        return [tf.shape(y), tf.shape(tf.squeeze(y, 0))]

    return build(body, shapes={"x": [1, None, None, 1]}, x=wave(1, 7, 4, 1))


def case_flatten_dynamic_batch() -> Case:
    """Shape/StridedSlice/Pack may be folded only if the batch size stays dynamic."""
    return build(lambda x: tf.reshape(x, [tf.shape(x)[0], -1]), shapes={"x": [None, 2, 2]}, x=wave(3, 2, 2))


def case_concat_same_tensor() -> Case:
    """Rewriting a concat of repeated inputs must not create a cycle."""

    def body(x):
        y = tf.exp(x)
        return tf.concat([y, y, y], 0)

    return build(body, x=f32([0, 1]))


def case_split_unary_all_fetched() -> Case:
    """Unary ops may be hoisted over a Split only when every branch has them."""

    def body(x):
        a, b, c = tf.split(x, 3)
        return [tf.exp(a), tf.exp(b), c]

    return build(body, x=f32([1, 2, 3]))


# ---- Fusion and batch-norm folding


def case_matmul_add_row_bias() -> Case:
    """A [1,N] addend must not be handed to a fused kernel that needs a vector."""
    return build(
        lambda x, w, b: tf.matmul(x, w, transpose_a=True) + b,
        device=CPU,
        x=wave(3, 2),
        w=wave(3, 4, phase=1),
        b=wave(1, 4, phase=2),
    )


def case_matmul_add_rank3_bias() -> Case:
    """A [1,1,N] addend raises the rank of a MatMul result and fusion must keep that."""
    return build(
        lambda x, w, b: tf.matmul(x, w) + b,
        device=CPU,
        x=wave(2, 3),
        w=wave(3, 4, phase=1),
        b=wave(1, 1, 4, phase=2),
    )


def case_fused_leaky_relu_alpha() -> Case:
    """Fusing an activation must carry its attributes along."""
    return build(
        lambda x: tf.nn.leaky_relu(tf.nn.bias_add(_conv(x), wave(3) - 2), 0.7), device=CPU, x=wave(1, 2, 2, 2)
    )


def case_batch_norm_v3_after_conv() -> Case:
    """FusedBatchNormV3 after Conv2D should fold with the same result."""
    return build(lambda x: _batch_norm(_conv(x), 3), device=CPU, x=wave(1, 3, 3, 2))


def case_batch_norm_after_depthwise() -> Case:
    """Folding into a depthwise filter must scale by channel*multiplier + index."""
    return build(
        lambda x: _batch_norm(
            raw.DepthwiseConv2dNative(input=x, filter=wave(2, 2, 2, 3), strides=[1] * 4, padding="VALID"), 6
        ),
        device=CPU,
        x=wave(1, 3, 3, 2),
    )


def case_batch_norm_after_atrous() -> Case:
    """Batch norm after SpaceToBatch/Conv2D/BatchToSpace should fold with the same result."""
    return build(
        lambda x: _batch_norm(tf.nn.convolution(x, wave(2, 2, 2, 3), padding="VALID", dilations=2), 3),
        device=CPU,
        x=wave(1, 4, 4, 2),
    )


def case_batch_norm_after_concat() -> Case:
    """Batch norm after a channel concat must give each convolution its own slice."""
    return build(
        lambda x: _batch_norm(tf.concat([_conv(x, 2, 1), _conv(x, 2, 3)], 3), 4),
        device=CPU,
        x=wave(1, 3, 3, 2),
    )


def case_batch_norm_shared_conv() -> Case:
    """Folding must not rescale a convolution that has another consumer."""

    def body(x):
        y = _conv(x)
        return _batch_norm(y, 3) + y

    return build(body, device=CPU, x=wave(1, 3, 3, 2))


def case_batch_norm_shared_filter() -> Case:
    """Folding must not rescale a filter that another convolution reads."""

    def body(x, y):
        w = tf.constant(wave(2, 2, 2, 3))
        return [_batch_norm(tf.nn.conv2d(x, w, 1, "VALID"), 3), tf.nn.conv2d(y, w, 1, "VALID")]

    return build(body, device=CPU, x=wave(1, 2, 2, 2), y=wave(1, 2, 2, 2, phase=1))


def case_large_broadcast_not_materialised() -> Case:
    """Folding must not turn a tiny graph into one that stores a 16 MB constant."""
    return build(lambda i: tf.gather(tf.tile(tf.range(1024.0), [4096]), i), i=i32([5, 4000000]))


# ---- State, control flow and pruning


def case_random_ops_not_merged() -> Case:
    """Two identical unseeded random ops draw different numbers and must not be merged."""
    return build(lambda n: tf.reduce_all(tf.equal(tf.random.uniform(n), tf.random.uniform(n))), n=i32([16]))


def case_control_only_identity_n() -> Case:
    """A node turned into a NoOp must lose all its data inputs, repeated ones too."""

    def body(x):
        with tf.control_dependencies([tf.identity_n([x, x])[0].op]):
            return tf.square(x)

    return build(body, x=f32([3]))


def case_switch_on_own_predicate() -> Case:
    """Simplifying Switch(p, p) must terminate and keep the live branch."""

    def body(p):
        off, on = raw.Switch(data=p, pred=p)
        return raw.Merge(inputs=[tf.logical_not(off), tf.logical_not(on)])[0]

    return build(body, p=np.array(True))


def case_cond_returns_constants() -> Case:
    """The Identity after a Switch anchors branch constants and must not be removed."""
    with control_flow(functional=False):
        return build(
            lambda p: tf.cond(p, lambda: tf.constant(1.0), lambda: tf.constant(2.0)), p=np.array(True)
        )


def case_constant_predicate() -> Case:
    """A constant predicate should remove the dead branch and keep the live one."""
    with control_flow(functional=False):
        return build(lambda x: tf.cond(tf.constant(False), lambda: tf.exp(x), lambda: x * x), x=f32(3))


def case_tensor_list_in_loop() -> Case:
    """Folding must step over variant tensors and leave a functional loop working."""

    def body(x):
        rows = tf.while_loop(
            lambda i, a: i < 2,
            lambda i, a: (i + 1, a.write(i, x[i] * 2)),
            [0, tf.TensorArray(tf.float32, size=2)],
        )[1]
        return rows.stack()

    return build(body, x=f32([[1, 2], [3, 4]]))


def case_mixed_input_types() -> Case:
    """Each input must keep its own dtype when the graph is cut at its inputs."""
    return build(lambda x, i, p: tf.where(p, tf.gather(x, i), 0.0), x=f32([4, 5]), i=i32(1), p=np.array(True))


# ---- tf.data


def dataset_shuffle_repeat_reshuffled() -> tf.data.Dataset:
    """Fusing a seeded shuffle with repeat must keep the order of every epoch."""
    return tf.data.Dataset.range(5).shuffle(5, seed=11).repeat(3)


def dataset_shuffle_repeat_fixed_order() -> tf.data.Dataset:
    """With reshuffle_each_iteration=False every epoch must have the same order."""
    return tf.data.Dataset.range(5).shuffle(5, seed=11, reshuffle_each_iteration=False).repeat(3)


def dataset_shuffle_repeat_zero() -> tf.data.Dataset:
    """repeat(0) after a shuffle is empty."""
    return tf.data.Dataset.range(5).shuffle(5, seed=4).repeat(0)


def dataset_shuffle_repeat_negative() -> tf.data.Dataset:
    """Any negative repeat count that Repeat accepts must still work after fusion."""
    return tf.data.Dataset.range(3).shuffle(3, seed=4).repeat(-2).take(6)


def dataset_shuffle_repeat_twice() -> tf.data.Dataset:
    """A fused shuffle that is iterated again must go on reshuffling as the unfused one does."""
    return tf.data.Dataset.range(4).shuffle(4, seed=7).repeat(2).map(lambda x: x + 1).repeat(2)


def dataset_shuffle_repeat_empty_forever() -> tf.data.Dataset:
    """Repeating an empty shuffled dataset forever must end at once."""
    return tf.data.Dataset.range(0).shuffle(2, seed=4).repeat().take(3)


def dataset_shuffle_repeat_after_error() -> tf.data.Dataset:
    """An error while the shuffle buffer first fills must not end an endless repeat."""
    return (
        tf.data.Dataset.from_tensor_slices(f32([7, NAN, 8, 9]))
        .map(lambda x: tf.debugging.check_numerics(x, "bad"))
        .shuffle(4, seed=2)
        .repeat()
        .ignore_errors()
        .take(9)
    )


def dataset_shuffle_take_repeat() -> tf.data.Dataset:
    """Shuffle and repeat must not be fused across a take."""
    return tf.data.Dataset.range(6).shuffle(6, seed=9).take(2).repeat(3)


def dataset_map_then_batch() -> tf.data.Dataset:
    """Fusing map with batch must keep the order and the short last batch."""
    return tf.data.Dataset.range(5).map(lambda x: x * x).batch(2)


def dataset_map_batch_ignore_errors() -> tf.data.Dataset:
    """Fusing map with batch must not change which elements an error takes with it."""
    return (
        tf.data.Dataset.from_tensor_slices(f32([1, NAN, 3, 4, 5, 6, 7]))
        .map(lambda x: tf.debugging.check_numerics(x, "bad"))
        .batch(3)
        .ignore_errors()
    )


def dataset_map_map_captured() -> tf.data.Dataset:
    """Fusing two maps must keep their order and their captured tensors."""
    a, b = tf.constant(3, tf.int64), tf.constant(10, tf.int64)
    auto = tf.data.AUTOTUNE
    return tf.data.Dataset.range(4).map(lambda x: x + a, auto).map(lambda x: x * b, auto)


def dataset_map_swaps_components() -> tf.data.Dataset:
    """A map that only reorders its arguments is not a no-op."""
    return tf.data.Dataset.from_tensor_slices(([1, 2], [8, 9])).map(lambda a, b: (b, a))


def dataset_map_epsilon_absorbed() -> tf.data.Dataset:
    """A guard epsilon inside a map function must survive just as it must outside."""
    return tf.data.Dataset.from_tensor_slices(f32([0.5, 1])).map(lambda p: tf.math.log((1.0 - p) + 1e-10))


def _named(prefix):
    return {name.removeprefix(prefix): trap for name, trap in globals().items() if name.startswith(prefix)}


GRAPHS, DATASETS = _named("case_"), _named("dataset_")
