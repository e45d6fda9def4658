"""Builds the generated cases with real TensorFlow: python -m models.corpus OUT [GROUP...]."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from reference import v1
from reference.datasets import serialize
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from . import training, traps
from .cases import write_case


def feed(shape: list[int], dtype: str = "float32", low: float = -1, high: float = 1) -> dict[str, Any]:
    return {"shape": shape, "dtype": dtype, "low": low, "high": high}


def sample(spec: dict[str, Any], batch: int) -> np.ndarray:
    shape = [batch, *spec["shape"][1:]]
    return np.random.uniform(spec["low"], spec["high"], shape).astype(spec["dtype"])


def as_if_trained(model: keras.Model, spec: dict[str, Any]) -> keras.Model:
    """Gives biases, scales and batch statistics real values, so that a wrong fold shows."""
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign(weight + np.random.normal(0, 0.1, weight.shape).astype("float32"))
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(sample(spec, 4), training=True)
    return model


def freeze(folder: Path, model: keras.Model, spec: dict[str, Any], lower: bool = True) -> None:
    signature = tf.TensorSpec(spec["shape"], spec["dtype"], name="x")
    traced = tf.function(lambda x: model(x, training=False)).get_concrete_function(signature)
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=lower)
    graph = frozen.graph.as_graph_def().SerializeToString()
    write_case(folder, graph, fetches=[t.name for t in frozen.outputs], feeds={"x:0": spec})


def application(name: str, side: int = 224, high: float = 1) -> tuple[keras.Model, dict[str, Any]]:
    spec = feed([1, side, side, 3], low=0, high=high)
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(side, side, 3), classifier_activation=None
    )
    return as_if_trained(model, spec), spec


def encoder(
    layers: int, width: int, length: int, vocabulary: int = 8000
) -> tuple[keras.Model, dict[str, Any]]:
    tokens = keras.Input((length,), dtype="int32")
    h = keras.layers.Embedding(vocabulary, width)(tokens)
    for _ in range(layers):
        attended = keras.layers.MultiHeadAttention(width // 64, 64)(h, h)
        h = keras.layers.LayerNormalization()(h + attended)
        widened = keras.layers.Dense(4 * width, activation="gelu")(h)
        h = keras.layers.LayerNormalization()(h + keras.layers.Dense(width)(widened))
    spec = feed([1, length], "int32", 0, vocabulary)
    return as_if_trained(keras.Model(tokens, h), spec), spec


def recurrent(cell: Callable[..., keras.Layer]) -> tuple[keras.Model, dict[str, Any]]:
    x = keras.Input((32, 64))
    h = keras.layers.Bidirectional(cell(96, return_sequences=True))(x)
    spec = feed([2, 32, 64])
    return as_if_trained(keras.Model(x, keras.layers.Dense(10)(cell(96)(h))), spec), spec


def recommender(fields: int) -> tuple[keras.Model, dict[str, Any]]:
    ids = keras.Input((fields,), dtype="int32")
    h = keras.layers.Concatenate()([keras.layers.Embedding(5000, 16)(ids[:, i]) for i in range(fields)])
    for width in (512, 256, 64):
        h = keras.layers.ReLU()(keras.layers.BatchNormalization()(keras.layers.Dense(width)(h)))
    spec = feed([64, fields], "int32", 0, 5000)
    return as_if_trained(keras.Model(ids, keras.layers.Dense(1)(h)), spec), spec


def models(out: Path) -> None:
    """Frozen inference graphs."""
    for name in ("MobileNetV2", "ResNet50", "InceptionV3", "DenseNet121", "NASNetMobile"):
        freeze(out / name.lower(), *application(name))
    freeze(out / "efficientnetb0", *application("EfficientNetB0", high=255))
    freeze(out / "encoder", *encoder(6, 256, 128))
    freeze(out / "recommender", *recommender(60))
    freeze(out / "lstm_switch_merge", *recurrent(keras.layers.LSTM))
    freeze(out / "lstm_functional", *recurrent(keras.layers.LSTM), lower=False)


def audio(filters: list[tuple[int, int]], length: int = 1024) -> tuple[keras.Model, dict[str, Any]]:
    """Long thin filters over a waveform, each with its batch norm after the activation."""
    x = keras.Input((length,))
    h = keras.layers.Reshape((length, 1, 1))(x)
    for index, (channels, width) in enumerate(filters):
        h = keras.layers.Conv2D(channels, (width, 1), (1 if index else 4, 1), "same", activation="relu")(h)
        h = keras.layers.MaxPool2D((2, 1))(keras.layers.BatchNormalization()(h))
    spec = feed([4, length])
    return as_if_trained(keras.Model(x, keras.layers.Dense(100)(keras.layers.Flatten()(h))), spec), spec


def unet(widths: list[int], side: int) -> tuple[keras.Model, dict[str, Any]]:
    def block(h: Any, width: int) -> Any:
        for _ in range(2):
            h = keras.layers.BatchNormalization()(
                keras.layers.Conv2D(width, 3, padding="same", activation="relu")(h)
            )
        return h

    x = h = keras.Input((side, side, 3))
    skips = []
    for width in widths[:-1]:
        skips.append(block(h, width))
        h = keras.layers.MaxPool2D()(skips[-1])
    h = block(h, widths[-1])
    for skip in reversed(skips):
        h = block(keras.layers.Concatenate()([keras.layers.UpSampling2D()(h), skip]), skip.shape[-1])
    spec = feed([1, side, side, 3])
    return as_if_trained(keras.Model(x, keras.layers.Conv2D(2, 1)(h)), spec), spec


def plain_network(widths: list[int], side: int) -> tuple[keras.Model, dict[str, Any]]:
    """3x3 convolutions and pools, as in VGG."""
    x = h = keras.Input((side, side, 3))
    for width in widths:
        for _ in range(2):
            h = keras.layers.Conv2D(width, 3, padding="same", activation="relu")(h)
        h = keras.layers.MaxPool2D()(h)
    spec = feed([1, side, side, 3])
    return as_if_trained(
        keras.Model(x, keras.layers.Dense(10)(keras.layers.GlobalAveragePooling2D()(h))), spec
    ), spec


def weight(*shape: int) -> tf.Tensor:
    return tf.constant(np.random.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype("float32"))


def channels_first(folder: Path) -> None:
    """As a converter from ONNX writes it: channels first, and a Transpose on both sides of a window op."""

    def windowed(op: Callable[[tf.Tensor], tf.Tensor], h: tf.Tensor) -> tf.Tensor:
        return tf.transpose(op(tf.transpose(h, [0, 2, 3, 1])), [0, 3, 1, 2])

    shape = [1, 3, 96, 96]
    with tf.Graph().as_default() as graph:
        h = v1.placeholder(tf.float32, shape, name="x")
        for width in (16, 16, 32, 32, 48, 48):
            kernel = weight(3, 3, h.shape[1], width)
            h = tf.pad(h, [[0, 0], [0, 0], [1, 1], [1, 1]])
            h = windowed(lambda t, kernel=kernel: tf.nn.conv2d(tf.split(t, 1, 3)[0], kernel, 1, "VALID"), h)
            h = tf.nn.relu(h * (1 + 0.1 * weight(1, width, 1, 1)) + weight(1, width, 1, 1))
            if width == 32:
                h = windowed(lambda t: tf.nn.max_pool2d(t, 2, 2, "VALID"), h)
        out = tf.reduce_mean(h, [2, 3], name="out")
    write_case(
        folder, graph.as_graph_def().SerializeToString(), fetches=[out.name], feeds={"x:0": feed(shape)}
    )


def varied(out: Path) -> None:
    """Kinds of network that people deploy and the well-known classifiers do not show."""
    freeze(out / "audio", *audio([(96, 384), (24, 48), (24, 48), (48, 48)]))
    freeze(out / "unet", *unet([32, 64, 128], 96))
    freeze(out / "vgg", *plain_network([64, 128, 256], 112))
    freeze(
        out / "lstm_unrolled",
        *recurrent(lambda *units, **more: keras.layers.LSTM(*units, unroll=True, **more)),
    )
    channels_first(out / "channels_first")


def export(folder: Path, model: keras.Model, spec: dict[str, Any]) -> None:
    signature = tf.TensorSpec([None, *spec["shape"][1:]], spec["dtype"], name="x")
    model.export(str(folder / "model"), input_signature=[signature], verbose=False)
    served = parse_saved_model(str(folder / "model")).meta_graphs[0].signature_def["serving_default"]
    write_case(
        folder,
        None,
        format="saved_model",
        path="model",
        tags=["serve"],
        signature="serving_default",
        feeds={tensor.name: spec for tensor in served.inputs.values()},
        fetches=[tensor.name for tensor in served.outputs.values()],
    )


def saved_models(out: Path) -> None:
    """TensorFlow 2 SavedModels with variables and an open batch size."""
    export(out / "saved_mobilenetv2", *application("MobileNetV2"))
    export(out / "saved_encoder", *encoder(2, 128, 64))
    export(out / "saved_lstm", *recurrent(keras.layers.LSTM))


def training_steps(out: Path) -> None:
    for name, shape, block, depth in (
        ("train_dense", [8192, 128], training.dense_block, 64),
        ("train_residual", [8, 64, 64, 16], training.residual_block, 24),
        ("train_attention", [4, 512, 64], training.attention_block, 16),
    ):
        graph, fetches = training.step(shape, block, depth)
        write_case(out / name, graph.SerializeToString(), fetches=fetches, feeds={"x:0": feed(shape)})


def synthetic_graph(nodes: int) -> tuple[bytes, str]:
    """A chain of ten-node blocks, each with a duplicate, a constant, a no-op and a dead node."""
    graph = v1.GraphDef()
    graph.versions.producer = tf.version.GRAPH_DEF_VERSION
    float32 = tf.float32.as_datatype_enum

    def add(name: str, op: str, *inputs: str, type_attr: str = "T") -> Any:
        node = graph.node.add(name=name, op=op, input=inputs)
        node.attr[type_attr].type = float32
        return node

    add("x", "Placeholder", type_attr="dtype").attr["shape"].shape.dim.add(size=8)
    last = "x"
    for block in range(nodes // 10):
        at = f"model/block_{block}/"
        value = tf.make_tensor_proto(np.random.uniform(0.1, 0.3, 8).astype("float32"))
        add(at + "c", "Const", type_attr="dtype").attr["value"].tensor.CopyFrom(value)
        add(at + "scale", "Sqrt", at + "c")
        add(at + "left", "Mul", last, at + "scale")
        add(at + "right", "Mul", at + "scale", last)
        add(at + "a", "Tanh", at + "left")
        add(at + "b", "Tanh", at + "right")
        add(at + "read", "Identity", at + "a")
        add(at + "unused", "Exp", at + "b")
        add(at + "product", "Mul", at + "read", at + "b")
        last = add(at + "out", "Sub", "x", at + "product").name
    return graph.SerializeToString(), last + ":0"


def scale(out: Path) -> None:
    """The same structure at three sizes, to see how time and memory grow."""
    for nodes in (10_000, 100_000, 1_000_000):
        graph, fetch = synthetic_graph(nodes)
        write_case(
            out / f"chain_{nodes}",
            graph,
            fetches=[fetch],
            feeds={"x:0": feed([8])},
            runs=nodes <= 10_000,
            at_most={"Tanh": nodes // 10, "Identity": 0, "Exp": 0},
        )


def write_dataset(folder: Path, dataset: tf.data.Dataset, **spec: Any) -> None:
    dtypes = [part.dtype.name for part in tf.nest.flatten(dataset.element_spec)]
    write_case(folder, serialize(dataset), format="dataset", dtypes=dtypes, **spec)


def datasets(out: Path) -> None:
    """Serialized tf.data pipelines. Each comes with the most of some ops that `data` may leave."""
    numbers = tf.data.Dataset.range(50)
    shuffled = numbers.shuffle(16, seed=7)
    pipelines = {
        "shuffle_repeat": (shuffled.repeat(3).batch(4), {"RepeatDataset": 0}),
        "shuffle_repeat_forever": (shuffled.repeat().take(170), {"RepeatDataset": 0}),
        "shuffle_once_repeat": (numbers.shuffle(16, seed=7, reshuffle_each_iteration=False).repeat(3), {}),
        "shuffle_with_two_readers": (tf.data.Dataset.zip(shuffled.repeat(2), shuffled), {}),
        "repeat_shuffle": (numbers.repeat(3).shuffle(16, seed=7), {}),
        "map_map_batch": (numbers.map(lambda x: x * 3).map(lambda x: x + 1).batch(8), {"MapDataset": 1}),
        "noops": (
            numbers.skip(0).take(-1).repeat(1).map(lambda x: x).batch(5),
            {"SkipDataset": 0, "TakeDataset": 0, "RepeatDataset": 0},
        ),
        "filters": (numbers.filter(lambda x: x > 0).filter(lambda x: 100 // x > 3), {"FilterDataset": 1}),
    }
    for name, (dataset, at_most) in pipelines.items():
        write_dataset(out / name, dataset, at_most=at_most)


NO_BATCH_NORM = {"FusedBatchNormV3": 0, "Mul": 0}
MUST_FOLD = {
    "batch_norm_v3_after_conv": NO_BATCH_NORM,
    "batch_norm_after_depthwise": NO_BATCH_NORM,
    "batch_norm_after_atrous": NO_BATCH_NORM,
    "batch_norm_after_concat": NO_BATCH_NORM,
    "weight_norm_folds": {"Sum": 0, "Mul": 0},
    "constant_predicate": {"Switch": 0, "Merge": 0, "StatelessIf": 0, "If": 0},
    "flatten_dynamic_batch": {"Pack": 0},
}


def trap_cases(out: Path) -> None:
    for name, build in traps.DATASETS.items():
        write_dataset(out / name, build(), rule=build.__doc__)
    for name, build in traps.GRAPHS.items():
        graph, feeds, fetches = build()
        spec = {"rule": build.__doc__, "fetches": fetches, "feeds": dict.fromkeys(feeds), "elementwise": True}
        write_case(out / name, graph.SerializeToString(), at_most=MUST_FOLD.get(name), **spec)
        np.savez(out / name / "feeds.npz", **feeds)


GROUPS = {
    "models": models,
    "varied": varied,
    "saved_models": saved_models,
    "training": training_steps,
    "scale": scale,
    "datasets": datasets,
    "traps": trap_cases,
}

if __name__ == "__main__":
    for name in sys.argv[2:] or GROUPS:
        keras.utils.set_random_seed(1)
        GROUPS[name](Path(sys.argv[1]) / name)
