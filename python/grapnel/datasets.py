"""A dataset, out to the program and back."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from grapnel.commands import optimize
from grapnel.errors import warn_not_rewritten
from grapnel.exporting import serialize_dataset
from grapnel.graphs import python_obstacle


def _graph_or_obstacle(dataset: Any) -> Any:
    """The dataset's GraphDef, or why that could not take its place."""
    if isinstance(dataset, tf.distribute.DistributedDataset):
        return "it belongs to a distribution strategy; rewrite it before it is distributed"
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(f"expected a tf.data.Dataset, not {type(dataset).__name__}")
    if not tf.executing_eagerly():
        return "it is being built inside a graph"
    try:
        graph_def = tf.compat.v1.GraphDef.FromString(serialize_dataset(dataset))
    except tf.errors.OpError as error:
        return f"TensorFlow cannot serialize it: {error.message}"
    # Serializing copies a resource, so the result would neither see its updates nor make any.
    for function in graph_def.library.function:
        if any(argument.type == tf.resource for argument in function.signature.input_arg):
            return "one of its functions captures a variable or a table"
    return python_obstacle(graph_def) or graph_def


def rewrite_dataset(dataset: Any, flags: Mapping[str, Any]) -> Any:
    found = _graph_or_obstacle(dataset)
    if isinstance(found, str):
        warn_not_rewritten("the dataset", found)
        return dataset
    graph_def = optimize(found, **flags).graph_def
    with tf.device("CPU"):
        variant = tf.raw_ops.DatasetFromGraph(graph_def=graph_def.SerializeToString())
    # The copy finds the seed generators of its shuffles by name, and they go with the original. Whatever
    # is made of the result holds this tensor.
    variant.grapnel_original = dataset
    return tf.data.experimental.from_variant(variant, dataset.element_spec)
