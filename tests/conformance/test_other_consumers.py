"""The TFLite converter and OpenCV's dnn still take `default`'s output for a model that they took."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf
from reference import assert_same, count_ops, run, v1

# OpenCV is the system's, and so needs the system's Python.
OPENCV = """
import sys, cv2, numpy
net = cv2.dnn.readNetFromTensorflow(sys.argv[1])
net.setInput(numpy.load(sys.argv[2]).transpose(0, 3, 1, 2))
numpy.save(sys.argv[3], net.forward())
"""
RANDOM = np.random.default_rng(1)
IMAGE = RANDOM.uniform(-1, 1, (1, 16, 16, 3)).astype(np.float32)


def weight(*shape, low=-0.5):
    return tf.identity(RANDOM.uniform(low, 0.5, shape).astype(np.float32))


def normalized(y):
    channels = y.shape[-1]
    statistics = (weight(channels), weight(channels), weight(channels), weight(channels, low=0.1))
    return v1.nn.fused_batch_norm(y, *statistics, is_training=False)[0]


def convolved(x, size, channels, stride=1, padding="SAME"):
    return normalized(tf.nn.conv2d(x, weight(size, size, x.shape[-1], channels), stride, padding))


def residual(x):
    h = tf.nn.relu(convolved(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 8, 2, "VALID"))
    return tf.nn.relu(h + convolved(tf.nn.relu(convolved(h, 3, 8)), 1, 8))


def separable(x):
    h = tf.nn.relu6(convolved(x, 1, 8))
    return convolved(
        tf.nn.relu6(normalized(tf.nn.depthwise_conv2d(h, weight(3, 3, 8, 1), [1] * 4, "SAME"))), 1, 4
    )


def branched(x):
    h = tf.nn.max_pool2d(tf.nn.relu(convolved(x, 3, 32)), 2, 2, "VALID")
    first, second, third = (tf.nn.relu(convolved(h, 1, channels)) for channels in (8, 16, 8))
    return tf.concat([first, tf.nn.relu(convolved(second, 3, 8)), tf.nn.relu(convolved(third, 3, 4))], 3)


def classifier(body):
    with tf.Graph().as_default() as graph:
        pooled = tf.reduce_mean(body(v1.placeholder(tf.float32, IMAGE.shape, name="x")), [1, 2])
        tf.nn.softmax(tf.nn.bias_add(pooled @ weight(pooled.shape[-1], 5), weight(5)), name="y")
    return graph.as_graph_def()


def with_tflite(path):
    converter = v1.lite.TFLiteConverter.from_frozen_graph(str(path), ["x"], ["y"])
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], IMAGE)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def with_opencv(path):
    image, result = path.with_name("image.npy"), path.with_name("result.npy")
    np.save(image, IMAGE)
    subprocess.run(["/usr/bin/python3", "-I", "-c", OPENCV, path, image, result], check=True, timeout=300)
    return np.load(result)


@pytest.mark.parametrize("consumer", [with_tflite, with_opencv])
@pytest.mark.parametrize("body", [residual, separable, branched])
def test_a_consumer_takes_the_output(grapnel, body, consumer):
    graph = classifier(body)
    expected = run(graph, ["y:0"], {"x:0": IMAGE})
    assert_same(expected, [consumer(grapnel.save(graph))], tolerance=1e-3)
    optimized = grapnel.optimize(graph, fetches=["y"], feeds=["x"])
    assert "FusedBatchNormV3" not in count_ops(optimized)
    assert_same(expected, [consumer(grapnel.save(optimized, "optimized.pb"))], tolerance=1e-3)
