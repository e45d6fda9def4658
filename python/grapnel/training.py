"""Puts a rewritten training step into a Keras model."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

from grapnel.errors import Error, warn_not_rewritten
from grapnel.functions import rewriting_function

_SUBJECT = "the training step"


def _obstacle(model: Any) -> str | None:
    if model.run_eagerly:
        return "it is no graph; compile the model with run_eagerly=False"
    if model.jit_compile:
        return "XLA compiles it; compile the model with jit_compile=False"
    if model._distribute_strategy is not None or tf.distribute.has_strategy():
        return "it runs under a distribution strategy"
    if type(model).make_train_function is not keras.Model.make_train_function:
        return "the model has a make_train_function of its own"
    return None


def _train_function(model: Any, flags: Mapping[str, Any]) -> Callable[[Iterator[Any]], Any]:
    """Keras draws a batch inside the graph, where its size may be open. A plan needs every size, so
    this draws it outside, and has a trace for each shape."""

    def train_step(data: Any) -> Any:
        return model.distribute_strategy.run(model.train_step, args=(data,))

    step = rewriting_function(tf.autograph.experimental.do_not_convert(train_step), flags, _SUBJECT)

    def unwrapped(part: Any) -> Any:
        # This is how Keras passes an optional input that was left out through tf.data.
        return None if isinstance(part, tf.experimental.Optional) else part

    def train_function(batches: Iterator[Any]) -> Any:
        logs = None
        for data in itertools.chain(
            [next(batches)], itertools.islice(batches, model.steps_per_execution - 1)
        ):
            logs = step(keras.tree.map_structure(unwrapped, data))
        return logs

    return train_function


def rewrite_train_step(model: Any, flags: Mapping[str, Any]) -> None:
    if not isinstance(model, keras.Model):
        raise TypeError(f"expected a Keras model, not {type(model).__name__}")
    if keras.backend.backend() != "tensorflow":
        raise Error(f"Keras's backend is {keras.backend.backend()}, and grapnel rewrites TensorFlow's graphs")

    # `compile` drops the train function and `fit` asks for a new one, so the limit outlives both.
    def make_train_function(force: bool = False) -> Any:
        if model.train_function is not None and not force:
            return model.train_function
        if obstacle := _obstacle(model):
            warn_not_rewritten(_SUBJECT, obstacle)
            return type(model).make_train_function(model, force)
        model.train_function = _train_function(model, flags)
        return model.train_function

    model.make_train_function = make_train_function
    model.train_function = None
