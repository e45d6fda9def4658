"""Forward and backward passes whose peak memory is activations."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from reference import v1

# Adds a layer or a few to a tensor. It calls its second argument with a shape for each new weight.
Block = Callable[[tf.Tensor, Callable[..., tf.Tensor]], tf.Tensor]


def normal(*shape: int, seed: int = 0) -> np.ndarray:
    scale = np.prod(shape[:-1]) ** -0.5
    return np.random.default_rng(seed).normal(0, scale, shape).astype("float32")


def step(
    shape: list[int], block: Block, depth: int, device: str | None = None, scope: str = "gradients"
) -> tuple[v1.GraphDef, list[str]]:
    """A stack of blocks on the input `x`. Its fetches are the loss and its gradients, made in `scope`."""
    weights: list[tf.Tensor] = []

    def weight(*sizes: int) -> tf.Tensor:
        weights.append(tf.constant(normal(*sizes, seed=len(weights))))
        return weights[-1]

    with tf.Graph().as_default() as graph, tf.device(device):
        h = v1.placeholder(tf.float32, shape, name="x")
        for _ in range(depth):
            h = block(h, weight)
        loss = tf.reduce_mean(tf.square(h), name="loss")
        fetches = [tensor.name for tensor in (loss, *tf.gradients(loss, weights, name=scope))]
    return graph.as_graph_def(), fetches


def dense_block(h: tf.Tensor, weight: Callable[..., tf.Tensor]) -> tf.Tensor:
    return tf.tanh(h @ weight(h.shape[-1], h.shape[-1]))


def residual_block(h: tf.Tensor, weight: Callable[..., tf.Tensor]) -> tf.Tensor:
    first, second = (weight(3, 3, h.shape[-1], h.shape[-1]) for _ in range(2))
    inner = tf.nn.relu(tf.nn.conv2d(h, first, 1, "SAME"))
    return tf.nn.relu(h + 0.2 * tf.nn.conv2d(inner, second, 1, "SAME"))


def attention_block(h: tf.Tensor, weight: Callable[..., tf.Tensor]) -> tf.Tensor:
    width = h.shape[-1]
    query, key, value = (weight(width, width) for _ in range(3))
    widen, narrow = weight(width, 4 * width), weight(4 * width, width)
    scores = tf.nn.softmax(tf.matmul(h @ query, h @ key, transpose_b=True) * width**-0.5)
    h = h + 0.2 * (scores @ (h @ value))
    return h + 0.2 * (tf.nn.relu(h @ widen) @ narrow)
