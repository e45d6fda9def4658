"""The ops on which a machine is measured: each family of the cost handlers, at the sizes of real layers."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

Shape = tuple[int, ...]
# The shape of an input, and what builds the ops to time on it.
Trial = tuple[Shape, Callable[[Any], Any]]


def _weights(*shape: int) -> Any:
    return tf.constant(np.random.default_rng(0).uniform(-0.1, 0.1, shape).astype("float32"))


def _layer(x: Any, filter_shape: Shape, strides: list[int], padding: str) -> Any:
    """A convolution with its bias and activation, in the one node that TensorFlow makes of them."""
    Value = tf.compat.v1.AttrValue
    attributes = {
        "T": Value(type=x.dtype.as_datatype_enum),
        "TArgs": Value(list={"type": [x.dtype.as_datatype_enum]}),
        "num_args": Value(i=1),
        "num_host_args": Value(i=0),
        "fused_ops": Value(list={"s": [b"BiasAdd", b"Relu"]}),
        "strides": Value(list={"i": [1, *strides, 1]}),
        "padding": Value(s=padding.encode()),
    }
    operands = [x, _weights(*filter_shape), _weights(filter_shape[-1])]
    return x.graph.create_op("_FusedConv2D", operands, name="layer", attrs=attributes).outputs[0]


def _convolution(side: int, inputs: int, size: int, outputs: int, stride: int = 1) -> Trial:
    return (1, side, side, inputs), lambda x: _layer(x, (size, size, inputs, outputs), [stride] * 2, "SAME")


def _over_waveform(taps: int, outputs: int) -> Trial:
    return (4, 1, 1024 + taps, 1), lambda x: _layer(x, (1, taps, 1, outputs), [1, 4], "VALID")


def _convolutions() -> Iterator[Trial]:
    for side, inputs in ((96, 16), (48, 64), (28, 128), (14, 256), (7, 512)):
        for outputs in (8, 16, 24, 32, 64, 128, 256):
            if side * outputs <= 6144:
                yield _convolution(side, inputs, 3, outputs)
    for side, inputs in ((112, 16), (56, 64), (56, 144), (28, 192), (14, 576), (7, 1024)):
        for outputs in (16, 32, 96, 256, 1024):
            if side * outputs <= 14336:
                yield _convolution(side, inputs, 1, outputs)
    for outputs, (side, inputs, size, stride) in itertools.product(
        (16, 32, 64),
        ((224, 3, 3, 2), (224, 3, 7, 2), (96, 3, 3, 1), (80, 1, 3, 1), (48, 1, 5, 1), (80, 1, 7, 1)),
    ):
        yield _convolution(side, inputs, size, outputs, stride)
    yield from itertools.starmap(_over_waveform, ((64, 32), (256, 64), (512, 128)))


def _products() -> Iterator[Trial]:
    def product(rows: int, depth: int, width: int) -> Trial:
        return (rows, depth), lambda x: x @ _weights(depth, width)

    for rows, (depth, width) in itertools.product(
        (1, 2, 4, 8, 32, 128), ((64, 64), (128, 384), (768, 256), (1024, 1000))
    ):
        yield product(rows, depth, width)
    for shape in ((8, 64, 32), (12, 128, 64)):
        yield shape, lambda x: tf.matmul(x, x, adjoint_b=True)


def _on_images(x: Any) -> list[Any]:
    side, channels = x.shape[1], x.shape[-1]
    vector = _weights(channels)

    def depthwise(size: int, stride: int) -> Callable[[Any], Any]:
        return lambda y: tf.nn.depthwise_conv2d(
            y, _weights(size, size, channels, 1), [1, stride, stride, 1], "SAME"
        )

    def pool(op: Any, size: int, stride: int) -> Callable[[Any], Any]:
        return lambda y: op(y, size, stride, "SAME")

    ops: list[Callable[[Any], Any]] = [
        *itertools.starmap(depthwise, ((3, 1), (3, 2), (5, 1))),
        *(
            pool(op, *window)
            for op in (tf.nn.max_pool2d, tf.nn.avg_pool2d)
            for window in ((2, 2), (3, 1), (3, 2))
        ),
        *(tf.nn.relu, tf.nn.relu6, tf.sigmoid, tf.tanh, tf.exp, tf.nn.softmax),
        lambda y: y + x,
        lambda y: y * 2,
        lambda y: y * vector,
        lambda y: y + vector,
        lambda y: tf.nn.bias_add(y, vector),
        lambda y: tf.compat.v1.nn.fused_batch_norm(y, *[vector] * 4, epsilon=1, is_training=False)[0],
        lambda y: tf.reduce_mean(y, [1, 2]),
        lambda y: tf.reduce_sum(y, -1),
        lambda y: tf.concat([y, x], -1),
        lambda y: tf.split(y, 2, -1)[0],
        lambda y: tf.pad(y, [[0, 0], [1, 1], [1, 1], [0, 0]]),
        lambda y: tf.transpose(tf.transpose(y, [0, 3, 1, 2]), [0, 2, 3, 1]),
        lambda y: tf.transpose(y, [0, 2, 1, 3]),
        lambda y: tf.batch_to_space(tf.space_to_batch(y, [2, 2], [[0, side % 2]] * 2), [2, 2], [[0, 0]] * 2),
        lambda y: tf.gather(y, np.arange(side)[::-1], axis=1),
        lambda y: tf.raw_ops.ResizeBilinear(images=y, size=[side + 1, side + 1]),
    ]
    # One after the other, each on a fresh tensor whose buffer it can take.
    results = [x]
    for op in ops:
        with tf.control_dependencies(results[-1:]):
            fresh = -x
        results.append(op(fresh))
    return results


def _on_steps(x: Any) -> Any:
    """An LSTM's, whose small ops recur while their code and weights are in the cache."""
    weights, state = _weights(x.shape[1], 4 * x.shape[1]), x
    for _ in range(16):
        keep, forget, new, show = tf.split(x @ weights, 4, 1)
        state = tf.sigmoid(forget) * state + tf.sigmoid(keep) * tf.tanh(new)
        x = tf.sigmoid(show) * tf.tanh(state)
    return x


def _on_short_rows(x: Any) -> list[Any]:
    return [tf.nn.softmax(x), x - _weights(x.shape[-1])]


def _on_features(x: Any) -> list[Any]:
    words = tf.strings.as_string(x)
    return [tf.strings.to_hash_bucket_fast(words, 97), tf.strings.to_number(words), tf.math.top_k(x, 5)[0]]


def _on_sequences(x: Any) -> list[Any]:
    return [tf.nn.ctc_beam_search_decoder(x, [x.shape[0]], beam_width=width)[1] for width in (10, 100)]


def trials() -> list[Trial]:
    """With the families mixed, so that a run which is cut short has seen each."""
    families: list[list[Trial]] = [
        [
            ((1, side, side, channels), _on_images)
            for side, channels in ((56, 64), (4, 32), (14, 256), (112, 32), (28, 96), (7, 640))
        ],
        [(shape, _on_steps) for shape in ((1, 64), (4, 128), (2, 32))],
        list(_convolutions()),
        list(_products()),
        [((rows, classes), _on_short_rows) for rows, classes in ((40000, 2), (4000, 3), (9000, 4))],
        [((count,), _on_features) for count in (32, 2000)],
        [((20, 1, classes), _on_sequences) for classes in (12, 64)],
    ]
    placed = [(index / len(family), trial) for family in families for index, trial in enumerate(family)]
    return [trial for _, trial in sorted(placed, key=lambda pair: pair[0])]
