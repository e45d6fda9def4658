"""Datasets to a graph and back."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf


def serialize(dataset: tf.data.Dataset) -> bytes:
    return tf.raw_ops.DatasetToGraphV2(
        input_dataset=tf.data.experimental.to_variant(dataset),
        external_state_policy=tf.data.experimental.ExternalStatePolicy.IGNORE.value,
    ).numpy()


def plain_options() -> tf.data.Options:
    """They switch tf.data's own rewrites off."""
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    return options


def load(graph: bytes, structure: Any, options: tf.data.Options) -> tf.data.Dataset:
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    return tf.data.experimental.from_variant(variant, structure).with_options(options)


@contextlib.contextmanager
def without_grappler() -> Iterator[None]:
    """Keeps Grappler from the functions that a dataset calls, which no option of tf.data does."""
    before = tf.config.optimizer.get_experimental_options()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False, **before})
