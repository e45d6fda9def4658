"""Element-wise ops whose results are exact, alone and in the groups that rewrites look for."""

import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as ops

from .draft import FLOATS, INTEGERS, NUMBERS, TYPES

COMPARISONS = (ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual, ops.Greater, ops.GreaterEqual)
ARITHMETIC = (ops.Add, ops.AddV2, ops.Sub, ops.Mul, ops.SquaredDifference)


def apply_unary(g, x):
    if x.dtype == tf.bool:
        return ops.LogicalNot(x=x)
    own = (ops.Floor, ops.Ceil, ops.Round) if x.dtype.is_floating else (ops.Invert,)
    return g.choice((ops.Neg, ops.Neg, ops.Abs, ops.Square, ops.Sign, ops.ZerosLike, ops.OnesLike, *own))(x=x)


def apply_binary(g, x, y):
    if x.dtype == tf.bool:
        return g.choice((ops.LogicalAnd, ops.LogicalOr))(x=x, y=y)
    own = (
        (ops.RealDiv,) if x.dtype.is_floating else (ops.Maximum, ops.Minimum, ops.BitwiseAnd, ops.BitwiseXor)
    )
    x, y = g.sample([x, y], 2)
    return g.choice(ARITHMETIC + own)(x=x, y=y)


def unary(g):
    return apply_unary(g, g.mark(apply_unary(g, g.pick())))


def binary(g):
    x = g.pick()
    return apply_binary(g, x, g.partner(x))


def twins(g):
    x = g.pick(NUMBERS)
    y, op = g.partner(x), g.choice(ARITHMETIC + COMPARISONS)
    return tf.stack([g.mark(op(x=x, y=y)), op(x=y, y=x), op(x=x, y=y)])


def neutral(g):
    x = g.pick(NUMBERS)
    own = (ops.RealDiv,) if x.dtype.is_floating else (ops.BitwiseOr,)
    value = np.full(g.partner_shape(x), g.choice((0.0, -0.0, 1, 1, -1)), x.dtype.as_numpy_dtype)
    y = g.choice((ops.ZerosLike, ops.OnesLike))(x=x) if g.chance(0.2) else tf.constant(value)
    x, y = g.sample([x, g.mark(y)], 2)
    return g.choice((ops.Add, ops.AddV2, ops.Sub, ops.Mul, *own))(x=x, y=y)


def division(g):
    x = g.pick(INTEGERS)
    op = g.choice((ops.FloorDiv, ops.FloorMod, ops.TruncateDiv, ops.TruncateMod))
    return op(x=x, y=tf.constant(g.choice((1, 1, 2, -3)), x.dtype))


def signs(g):
    x = g.pick(NUMBERS)
    negated, y = g.mark(-x), g.like(x)
    forms = (
        lambda: apply_binary(g, negated, y),
        lambda: apply_binary(g, negated, -y),
        lambda: apply_binary(g, negated, g.constant(x.dtype, [])),
        lambda: apply_binary(g, g.like(x), g.mark(negated * y)),
        lambda: negated * -y,
        lambda: apply_unary(g, negated),
    )
    return g.choice(forms)()


def rectifiers(g):
    # What Relu and Minimum make of NaN and -0.0 depends on where an element lies in a vector.
    x = tf.cast(g.pick(INTEGERS, 1), g.choice((tf.float32, tf.float64)))
    y = g.mark(g.choice((tf.nn.relu, tf.nn.relu, tf.nn.relu6))(x))
    forms = (
        lambda: tf.minimum(y, g.choice((6, 6, 5))),
        lambda: tf.nn.relu(tf.concat([y, g.choice((x, tf.nn.relu(x + 1)))], 0)),
        lambda: tf.nn.relu6(y),
        lambda: tf.maximum(y, y),
    )
    return g.choice(forms)()


def casts(g):
    x = g.pick()
    floats = (tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.bool)
    integers = (tf.uint8, tf.int8, tf.int16, tf.uint16, tf.uint32, tf.int32, tf.int64)
    for last in [False] * g.randint(0, 2) + [True]:
        # A float beyond the range of an integer has no defined cast.
        allowed = floats if x.dtype.is_floating else floats + integers
        x = g.mark(ops.Cast(x=x, DstT=g.choice([t for t in allowed if not last or t in TYPES])))
    return x


def selection(g):
    x = g.pick(NUMBERS)
    y = g.like(x)
    condition = g.mark(g.choice(COMPARISONS)(x=x, y=y))
    if g.chance(0.3):
        condition = tf.fill(x.shape, g.chance(0.5))
    if g.chance(0.6):
        condition = ops.LogicalNot(x=condition)
    if g.chance(0.3):
        return condition
    if g.chance(0.5):
        return ops.Select(condition=condition, x=x, y=y)
    return ops.SelectV2(condition=condition, t=g.partner(x), e=y)


def broadcast(g):
    x = g.pick(NUMBERS)
    narrow = g.fresh(x.dtype, [g.choice((1, size)) for size in x.shape])
    wide = tf.broadcast_to(narrow, tf.raw_ops.Shape(input=x) if g.chance(0.5) else list(x.shape))
    wide.set_shape(x.shape)
    return apply_binary(g, g.mark(wide), g.choice((x, x, narrow)))


def identities(g):
    x = g.pick(NUMBERS)
    forms = (tf.identity, tf.stop_gradient, lambda x: ops.Snapshot(input=x), lambda x: ops.AddN(inputs=[x]))
    with g.waiting():
        barrier = tf.no_op()
    with tf.control_dependencies([barrier] if g.chance(0.5) else []):
        y = g.choice(forms)(x)
    return tf.identity_n([g.mark(y), g.pick()]) if g.chance(0.3) else y


def checks(g):
    x = g.pick()
    if g.chance(0.5):
        return tf.debugging.check_numerics(tf.cast(x if x.dtype == tf.bool else x > 0, tf.float32), "")
    printed = ops.PrintV2(input=tf.strings.format("{}", x), output_stream="file:///dev/null")
    with tf.control_dependencies([printed, ops.Assert(condition=tf.size(x) >= 0, data=[x])]):
        return tf.identity(x)


def large_constant(g):
    """Too large to fold step by step, but a few steps end in something small."""
    x = tf.tile(g.constant(g.choice(INTEGERS), [2, 3]), [g.choice((40, 400)), 20])
    return tf.reduce_sum(g.mark(apply_unary(g, x)), g.choice(([0], [0, 1])))


def functions_of_floats(g):
    if g.depth:
        return
    x = g.constant(g.choice(FLOATS[:4]), g.shape())
    y = g.choice((tf.exp, tf.tanh, tf.sigmoid, tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.erf, tf.sin))(x)
    g.rounded.append(y)


MOTIFS = (
    *(unary, binary, binary, twins, neutral, neutral, division, signs, signs, rectifiers, casts, selection),
    *(broadcast, identities, checks, large_constant, functions_of_floats),
)
