"""Small networks on tame numbers. Their sums may be reordered, so they are compared with a tolerance."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as ops


def network(build):
    """Makes a motif of `build`, for the main graph only."""

    @functools.wraps(build)
    def motif(g):
        if not g.depth:
            g.rounded += tf.nest.flatten(build(g))

    return motif


def source(g, *shape):
    return g.placeholder(g.array(tf.float32, shape, tame=True))


def weights(g, *shape):
    return g.constant(tf.float32, shape, tame=True)


def activate(g, x):
    return g.choice((tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.identity))(x)


def affine(g, x):
    channels = x.shape[-1]
    shape = g.choice(([], [channels], [channels], [1, channels], list(x.shape[-2:])))
    forms = [
        lambda: tf.nn.bias_add(x, weights(g, channels)),
        lambda: x * weights(g, *shape),
        lambda: x + weights(g, *shape),
        lambda: x - weights(g, *shape),
        lambda: weights(g, *shape) - x,
        lambda: x / (weights(g, *shape) + 2),
        lambda: x + 0.0,
        lambda: tf.reshape(x, [-1, channels]),
    ]
    if x.shape.rank == 4:
        scale, offset, mean = (weights(g, channels) for _ in range(3))
        variance = weights(g, channels) + 2
        norm = functools.partial(tf.compat.v1.nn.fused_batch_norm, x, scale, offset, mean, variance)
        forms += [lambda: norm(is_training=False)[0]] * 2
    return g.mark(g.choice(forms)(), exact=False)


def finish(g, x):
    x = g.mark(x, exact=False)
    for _ in range(g.randint(0, 3)):
        x = affine(g, x)
    return activate(g, x)


def convolve(g, x, size=None, stride=None, padding=None):
    size = size or g.randint(1, min(3, *x.shape[1:3]))
    stride = stride or g.choice((1, 1, 2))
    op = tf.nn.depthwise_conv2d if g.chance(0.2) and x.shape[-1] < 8 else tf.nn.conv2d
    kernel = weights(g, size, size, x.shape[-1], g.randint(1, 3))
    return op(x, kernel, [1, stride, stride, 1], padding or g.choice(("SAME", "VALID")))


def image(g, channels=None):
    return source(g, g.randint(1, 2), g.randint(4, 7), g.randint(4, 7), channels or g.randint(1, 4))


@network
def convolutions(g):
    x = image(g)
    if g.chance(0.3):
        x = tf.pad(x, [[0, 0], *[g.choice(([1, 1], [1, 1], [0, 1]))] * 2, [0, 0]])
        return finish(g, convolve(g, x, 3, padding="VALID"))
    if g.chance(0.3):
        return finish(g, tf.concat([convolve(g, x, None, 1, "SAME") for _ in range(2)], g.choice((3, -1))))
    return finish(g, convolve(g, x))


@network
def downsampling(g):
    x = image(g, 16)
    if g.chance(0.4):
        y = tf.nn.bias_add(tf.nn.conv2d(x, weights(g, 1, 1, 16, 16), 1, "SAME"), weights(g, 16))
        return tf.nn.avg_pool2d(g.mark(y, False), g.randint(2, 3), 2, g.choice(("SAME", "VALID")))
    size = g.randint(1, 3)
    y = g.mark(tf.nn.conv2d(x, weights(g, size, size, 16, 16), 1, g.choice(("SAME", "VALID"))), False)
    y = activate(g, y + g.choice((weights(g, 16), weights(g, *y.shape[2:]), x if x.shape == y.shape else y)))
    if g.chance(0.3):
        return convolve(g, tf.nn.avg_pool2d(y, 1, 2, "VALID"), 1, g.randint(1, 2))
    return [convolve(g, y, 1, g.choice((2, 2, 2, 3))) for _ in range(g.randint(1, 2))]


@network
def products(g):
    rows, depth, columns = (g.randint(1, 4) for _ in range(3))
    batch = g.choice(([], [], [2]))

    def operand(make, height, width, flagged):
        shape = [width, height] if flagged else [height, width]
        if g.chance(0.6):
            return make(g, *batch, *shape)
        return g.mark(tf.linalg.matrix_transpose(make(g, *batch, *shape[::-1])), False)

    left, right = g.chance(0.3), g.chance(0.3)
    shared = operand(g.choice((weights, weights, source)), depth, columns, right)
    inputs = [operand(source, rows, depth, left) for _ in range(g.randint(1, 2))]
    return [finish(g, tf.matmul(x, shared, left, right)) for x in inputs]


@network
def siblings(g):
    is_image, has_bias, activation = g.chance(0.5), g.chance(0.6), g.choice((tf.nn.relu, tf.identity))
    x = image(g, 6) if is_image else source(g, *g.choice(([3], [2, 3])), 6)
    results = []
    for width in g.choices((1, 2, 3), k=g.randint(2, 3)):
        y = tf.nn.conv2d(x, weights(g, 1, 1, 6, width), 1, "SAME") if is_image else x @ weights(g, 6, width)
        y = tf.nn.bias_add(g.mark(y, False), weights(g, width)) if has_bias else y
        results.append(tf.square(g.mark(activation(y), False)))
    return results


@network
def lookups(g):
    count, rows = g.randint(2, 14), g.randint(2, 5)
    ids = g.placeholder(g.numpy.integers(0, rows, (3, count), np.int32))
    found = [tf.gather(weights(g, rows + g.randint(0, 2), 2), ids[:, i]) for i in range(count)]
    found = g.sample(found, count) if g.chance(0.3) else found
    return g.choice((tf.concat, tf.stack))(found, g.choice((1, 1, -1, 0)))


@network
def dense_activation(g):
    depth, width = (256, 512) if g.chance(0.1) else (3, 4)
    kernel = tf.constant(g.array(tf.float32, [depth, width], tame=True) / depth**0.5)
    y = g.mark(tf.nn.bias_add(source(g, 6, depth) @ kernel, weights(g, width)), False)
    y = tf.reshape(y, [2, 3, width]) if g.chance(0.7) else y
    return 0.5 * y * ops.Erfc(x=-y * 0.5**0.5) if g.chance(0.5) else activate(g, y)


@network
def recurrence(g):
    steps = g.randint(1, 4)
    xs, w, u = source(g, steps, 2, 3), weights(g, 3, 4), weights(g, 4, 4)
    items = ops.TensorListFromTensor(tensor=xs, element_shape=[2, 3])

    def step(i, state):
        x = ops.TensorListGetItem(input_handle=items, index=i, element_shape=[2, 3], element_dtype=tf.float32)
        return i + 1, tf.tanh(x @ w + state @ u)

    limit = g.randint(0, steps)
    return tf.while_loop(lambda i, _: i < limit, step, [0, source(g, 2, 4)])[1]


@network
def training(g):
    """Forward and backward, so that there are tensors worth freeing. One weight serves every layer."""
    x, w = source(g, 32, 4), weights(g, 4, 4)
    for _ in range(g.randint(2, 6)):
        x = g.mark(g.choice((tf.tanh, tf.sigmoid, tf.square))(x @ w / 4), False)
    return tf.gradients(tf.reduce_mean(x), w)


@network
def wide_sum(g):
    x = source(g, 16, 1)
    return tf.reduce_mean(tf.add_n([x * weights(g, 8) for _ in range(g.randint(2, 8))]), 1)


MOTIFS = (
    *(convolutions, convolutions, downsampling, products, siblings, lookups, dense_activation, recurrence),
    *(training, wide_sum),
)
