"""Small networks on tame numbers. Their sums may be reordered, so they are compared with a tolerance."""

import contextlib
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


def some_axes(g, x):
    return [g.choice((1, size)) for size in x.shape[g.choice((0, 0, 1, -1)) :]]


def affine(g, x):
    channels = x.shape[-1]
    shape = g.choice(([], [channels], [channels], [1, channels], list(x.shape[-2:]), some_axes(g, x)))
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


def rectified_layer(g, x, width):
    y = g.mark(tf.nn.conv2d(x, weights(g, 1, 1, x.shape[-1], width) / 2, 1, "SAME"), False)
    y = g.mark(tf.nn.bias_add(y, weights(g, width)), False) if g.chance(0.8) else y
    return g.mark(g.choice((tf.nn.relu, tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.tanh))(y), False)


def on_the_way(g, x):
    """What may lie between a batch norm and the next layer, whether or not a fold may cross it."""
    padding, axis = g.choice(("SAME", "VALID")), g.choice((-1, 3, 1))
    size, sizes = min(2, *x.shape[1:3]), list(x.shape)
    forms = [
        lambda: tf.nn.max_pool2d(x, size, g.randint(1, 2), padding),
        lambda: tf.nn.avg_pool2d(x, size, g.randint(1, 2), padding),
        lambda: tf.pad(x, [[0, 0], [1, 0], [0, 1], [0, int(g.chance(0.2))]]),
        lambda: tf.tile(x, g.sample([1, 1, 1, 2], 4)),
        lambda: tf.reduce_mean(x, g.axis(4), keepdims=True),
        lambda: tf.reshape(x, g.sample(sizes, 4)),
        lambda: tf.concat(g.sample([x, g.choice((source(g, *sizes), tf.sin(x)))], 2), axis),
        lambda: tf.concat([convolve(g, x, None, 1, "SAME"), x], 3),
        lambda: ops.ResizeBilinear(images=x, size=[3, 4], align_corners=g.chance(0.5)),
    ]
    return g.mark(g.choice(forms)(), False)


@network
def norm_after_activation(g):
    x = rectified_layer(g, image(g), g.randint(1, 3))
    if g.chance(0.7):
        x = g.mark(x * (weights(g, x.shape[-1]) + g.choice((0, 1, 1))), False)
    x = tf.nn.bias_add(x, weights(g, x.shape[-1])) if g.chance(0.5) else x
    while x.shape.rank == 4 and g.chance(0.6):
        x = g.choice((affine, on_the_way, on_the_way))(g, x)

    def read(x):
        if x.shape.rank == 4 and g.chance(0.7):
            return convolve(g, x)
        rows, is_turned = tf.reshape(x, [x.shape[0], -1]), g.chance(0.5)
        shape = [rows.shape[1], g.randint(1, 3)]
        return tf.matmul(rows, weights(g, *(shape[::-1] if is_turned else shape)) / 4, transpose_b=is_turned)

    return [finish(g, read(x)) if g.chance(0.8) else tf.sin(x) for _ in range(g.randint(1, 2))]


@network
def pooled_rectifier(g):
    x = image(g)
    x, slope = g.mark(tf.nn.bias_add(x, weights(g, x.shape[-1])), False), g.choice((0.1, 2.0, 0.0, -0.5))
    forms = [
        lambda: tf.nn.leaky_relu(x, slope),
        lambda: tf.maximum(x, g.mark(slope * x, False)),
        lambda: tf.where(x < 0, slope * x, x),
        lambda: tf.compat.v1.where(x >= 0, x, x * slope),
    ]
    return tf.nn.max_pool2d(g.mark(g.choice(forms)(), False), g.randint(1, 3), 2, g.choice(("SAME", "VALID")))


@network
def quantized_weights(g):
    def decoded(*shape):
        dtype = g.choice((tf.quint8, tf.qint8))
        codes = g.numpy.integers(0, 256, shape, np.uint8).view(dtype.as_numpy_dtype[0])
        mode = g.choice(("MIN_COMBINED", "MIN_FIRST", "SCALED"))
        return ops.Dequantize(input=tf.constant(codes, dtype), min_range=-0.03, max_range=0.04, mode=mode)

    x, padding = image(g, 32), g.choice(("SAME", "VALID"))
    forms = [
        lambda: tf.nn.conv2d(x, decoded(3, 3, 32, 32), 1, padding),
        lambda: tf.nn.depthwise_conv2d(x, decoded(4, 4, 32, 16), [1] * 4, padding),
        lambda: tf.reshape(x, [-1, 32]) @ decoded(32, 256),
    ]
    y = g.mark(g.choice(forms)(), False)
    return finish(g, y * decoded(y.shape[-1]))


@network
def unrolled_steps(g):
    axis, units, sizes = g.randrange(3), g.randint(1, 2), [g.randint(1, 2), 3]
    sizes.insert(axis, g.randint(4, 5))
    w, u, b = weights(g, 3, 4 * units), weights(g, units, 4 * units), weights(g, 4 * units)
    functions = g.choices((tf.sigmoid, tf.sigmoid, tf.sigmoid, tf.tanh, tf.identity), k=4)
    has_bias, is_recurrent, states = g.chance(0.8), g.chance(0.7), []
    for step in tf.unstack(source(g, *sizes), axis=g.choice((axis, axis - 3))):
        z = step @ w + states[-1] @ u if states and is_recurrent else step @ w
        with g.waiting() if g.chance(0.1) else contextlib.nullcontext():
            z = tf.nn.bias_add(z, b) if has_bias else z
        gates = tf.split(g.mark(z, False), 4, g.choice((1, -1)))
        i, f, c, o = (function(gate) for function, gate in zip(functions, gates, strict=True))
        states.append(g.mark(tf.tanh(i * c + f * o), False))
    return states


@network
def upsampling(g):
    batch, is_doubled = g.randint(1, 2), g.chance(0.6)
    x = g.mark(source(g, batch, *((8, 9) if is_doubled else (1, 1)), g.randint(1, 3)), False)
    size = [16, 18] if is_doubled else [3, 4]
    times = [size[0] // x.shape[1], size[1] // x.shape[2]]
    forms = [
        lambda: ops.ResizeNearestNeighbor(images=x, size=size, align_corners=g.chance(0.3)),
        lambda: tf.image.resize(x, size, g.choice(("nearest", "bilinear"))),
        lambda: tf.repeat(g.mark(tf.repeat(x, times[0], 1), False), times[1], 2),
        lambda: tf.repeat(tf.repeat(x, times[1], 2), times[0], 1),
        lambda: tf.tile(x, [1, *times, 1]),
    ]
    parts = [g.mark(g.choice(forms)(), False), *(source(g, batch, *size, 2) for _ in range(g.randint(0, 2)))]
    joined = g.mark(tf.concat(g.sample(parts, len(parts)), g.choice((3, -1))), False)
    return finish(g, convolve(g, joined, 3 if is_doubled else 1, 1, g.choice(("SAME", "SAME", "VALID"))))


@network
def atrous(g):
    rate, padding = g.randint(2, 3), g.choice(("SAME", "SAME", "VALID"))
    height, width = g.choice((2, 3, 3)), g.choice((1, 3, 3))
    if g.chance(0.2):
        x = source(g, 2, g.randint(7, 9), 2)
        return finish(g, tf.nn.convolution(x, weights(g, height, 2, 3), padding=padding, dilations=[rate]))
    x = source(g, g.randint(1, 2), g.randint(10, 12), g.choice((11, 12)), 2)
    if g.chance(0.3):
        return finish(g, tf.nn.atrous_conv2d(x, weights(g, height, width, 2, 3), rate, padding))
    x, kernel = rectified_layer(g, x, 6), weights(g, height, width, 6, 1)
    x = g.mark(tf.nn.depthwise_conv2d(x, kernel, [1] * 4, padding, dilations=[rate, rate]), False)
    x = tf.nn.relu6(g.mark(tf.nn.bias_add(x, weights(g, 6)), False))
    return finish(g, tf.nn.conv2d(x, weights(g, 1, 1, 6, 2), 1, padding))


@network
def pair_of_copies(g):
    block = g.choice(([2, 2], [2, 2], [1, 2], [2], [2, 1, 2]))
    margins = [g.choice(([0, 0], [0, 0], [0, 0], [1, 1], [0, 2])) for _ in block]
    first, second = g.sample([tf.space_to_batch, tf.batch_to_space], 2)
    x = g.mark(first(source(g, 4, 4, 4, 4), block, margins), False)
    for _ in range(g.randint(0, 2)):
        shape = g.choice(([], x.shape[-1:], some_axes(g, x)))
        forms = [
            lambda x, shape: activate(g, x),
            lambda x, shape: x * tf.sigmoid(x),
            lambda x, shape: x + g.choice((weights, source))(g, *shape),
            lambda x, shape: tf.nn.bias_add(x, weights(g, x.shape[3])),
            lambda x, shape: tf.nn.bias_add(x, weights(g, x.shape[1]), "NCHW"),
        ]
        x = g.mark(g.choice(forms)(x, shape), False)
    return second(x, block, margins if g.chance(0.8) else [each[::-1] for each in margins])


@network
def waveform(g):
    x, taps = source(g, g.randint(1, 2), g.randint(18, 23), 1, 2), g.randint(16, 18)
    strides, padding = [g.randint(1, 3), g.randint(1, 2)], g.choice(("SAME", "VALID"))
    return finish(g, tf.nn.conv2d(x, g.choice((weights, source))(g, taps, 1, 2, 3), strides, padding))


@network
def pixel_classes(g):
    return tf.nn.softmax(g.mark(source(g, *g.choice(([2048], [1, 32, 64])), g.randint(2, 3)), False))


@network
def feature_column(g):
    ids = tf.sparse.from_dense(g.placeholder(g.numpy.integers(-1, 3, (g.randint(1, 4), g.randint(1, 3)))))
    ids = tf.sparse.cross_hashed([ids, ids], num_buckets=3) if g.chance(0.4) else ids
    combiner, default = g.choice(("sum", "mean", "sqrtn")), g.choice((None, None, 1))
    return tf.nn.safe_embedding_lookup_sparse(weights(g, 3, g.randint(1, 2)), ids, None, combiner, default)


@network
def channels_first(g):
    """As a converter writes it: each convolution lies between two transposes."""

    def layer(x):
        y = convolve(g, g.mark(tf.transpose(x, [0, 2, 3, 1]), False), None, 1, "SAME")
        return tf.transpose(y, [0, 3, 1, 2])

    forms = [
        layer,
        lambda x: x * weights(g, x.shape[1], 1, 1) + weights(g, x.shape[1], 1, 1),
        lambda x: g.choice((tf.add, tf.multiply))(x, g.choice((weights, source))(g, *some_axes(g, x))),
        lambda x: tf.nn.bias_add(x, weights(g, x.shape[1]), "NCHW"),
        lambda x: tf.pad(x, [[0, 0], [0, g.randint(0, 1)], [1, 1], [1, 1]]),
        lambda x: x * tf.sigmoid(tf.reduce_mean(x, g.sample(range(-4, 0), 2), keepdims=True)),
        lambda x: tf.concat([activate(g, x), layer(x)], 1),
    ]
    x = layer(source(g, 2, 3, 4, 5))
    for form in g.choices(forms, k=g.randint(1, 4)):
        x = g.mark(form(x), False)
    return layer(x) if g.chance(0.7) else tf.reduce_mean(x, g.sample(range(4), g.randint(1, 3)))


MOTIFS = (
    *(convolutions, convolutions, downsampling, products, siblings, lookups, dense_activation, recurrence),
    *(training, wide_sum, norm_after_activation, pooled_rectifier, quantized_weights, unrolled_steps),
    *(upsampling, atrous, pair_of_copies, waveform, pixel_classes, feature_column, channels_first),
)
