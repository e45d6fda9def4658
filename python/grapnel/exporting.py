"""Writes TensorFlow's live objects as the files that the program reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.util import nest

from grapnel.errors import Error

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


def _argument_names(concrete: Any, arguments: list[Any]) -> list[str]:
    """A tensor inside a dict or a list is named by its path, as `features_age`."""
    traced = [tensor.op.name for tensor in arguments]
    leaves = nest.flatten_with_tuple_paths(concrete.graph.structured_input_signature, expand_composites=True)
    specs = [(path, spec) for path, spec in leaves if isinstance(spec, tf.TensorSpec)]
    if len(specs) != len(traced):
        return traced
    # A path begins with two steps that lead to the argument.
    names = [(len(path) > 2 and spec.name) or name for (path, spec), name in zip(specs, traced, strict=True)]
    return names if len(set(names)) == len(names) else traced


def _captured_resources(concrete: Any) -> list[Any]:
    """The tables and the like that it reads. A handle knows its owner by a weak reference."""
    owners = [getattr(tensor, "_parent_trackable", lambda: None)() for tensor in concrete.captured_inputs]
    return [owner for owner in owners if isinstance(owner, tf.saved_model.experimental.TrackableResource)]


def _export_function(concrete: Any, place: Path) -> None:
    """A signature takes and gives tensors by name, so whatever is nested is flattened."""
    arguments = concrete.inputs[: len(concrete.inputs) - len(concrete.captured_inputs)]

    def serve(*tensors: tf.Tensor) -> Any:
        results = concrete._call_flat(list(tensors), concrete.captured_inputs)
        if isinstance(results, Mapping) and all(isinstance(item, tf.Tensor) for item in results.values()):
            return results
        return [item for item in tf.nest.flatten(results, expand_composites=True) if item is not None]

    names = _argument_names(concrete, arguments)
    specs = [
        tf.TensorSpec(tensor.shape, tensor.dtype, name) for tensor, name in zip(arguments, names, strict=True)
    ]
    root = tf.Module()
    root.captured = [*concrete.variables, *_captured_resources(concrete)]
    try:
        tf.saved_model.save(root, str(place), tf.function(serve, specs, autograph=False))
    except AssertionError as error:
        raise Error(
            "the function captures state that cannot be found from it; pass the tf.Module that holds both"
        ) from error
