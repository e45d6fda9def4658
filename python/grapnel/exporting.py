"""Writes TensorFlow's live objects as the files that the program reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

# Stateful ops in a stage's function are written like any other.
_IGNORE_EXTERNAL_STATE = 1


def export(model: Any, place: Path) -> None:
    if isinstance(model, tf.keras.Model):
        model.export(str(place), verbose=False)
    elif isinstance(model, tf.types.experimental.ConcreteFunction):
        _export_function(model, place)
    elif isinstance(model, tf.types.experimental.PolymorphicFunction):
        if model.input_signature is None:
            raise TypeError("a tf.function needs an input_signature; or pass get_concrete_function(...)")
        _export_function(model.get_concrete_function(), place)
    elif isinstance(model, tf.data.Dataset):
        place.write_bytes(serialize_dataset(model))
    elif isinstance(model, tf.Graph):
        place.write_bytes(model.as_graph_def().SerializeToString())
    elif isinstance(model, tf.__internal__.tracking.Trackable):
        tf.saved_model.save(model, str(place))
    else:
        raise TypeError(
            "expected a path, a GraphDef, a concrete function, a tf.Module or a Keras model,"
            f" not {type(model).__name__}"
        )


def serialize_dataset(dataset: tf.data.Dataset) -> bytes:
    variant = tf.data.experimental.to_variant(dataset)
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=_IGNORE_EXTERNAL_STATE)
    return bytes(graph.numpy())


def _export_function(concrete: Any, place: Path) -> None:
    """A signature takes and gives tensors by name, so whatever is nested is flattened."""
    arguments = concrete.inputs[: len(concrete.inputs) - len(concrete.captured_inputs)]

    def serve(*tensors: tf.Tensor) -> Any:
        results = concrete._call_flat(list(tensors), concrete.captured_inputs)
        if isinstance(results, Mapping) and all(isinstance(item, tf.Tensor) for item in results.values()):
            return results
        return [item for item in tf.nest.flatten(results, expand_composites=True) if item is not None]

    specs = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.op.name) for tensor in arguments]
    root = tf.Module()
    root.captured = list(concrete.variables)
    tf.saved_model.save(root, str(place), tf.function(serve, specs, autograph=False))
