"""Inputs for `verify` in TensorFlow, and what a graph tells of the values that are worth trying."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from grapnel.graphs import TABLE_FILLS

OPEN_SIZE = 2
_ROUND_BOUNDS = (100, 1000)
_MOST_BOUNDS = 10
# A longer string is a serialized message, as the one that a saver's call is given.
_LONGEST_KEY = 128
_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})


def seeded(dtype: Any, sizes: list[int], random: Any, *, is_signed: bool) -> Any:
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(random.uniform(-1 if is_signed else 0, 1, sizes)).astype(dtype.as_numpy_dtype)
    # Small enough to be an index into nearly anything.
    values = np.asarray(random.integers(0, 2, sizes))
    return values.astype("S" if dtype == tf.string else dtype.as_numpy_dtype)


def _constants(graph_def: Any) -> Iterator[tuple[Any, set[str]]]:
    """The TensorProto of each, and the ops that read it."""
    for body in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        readers: dict[str, set[str]] = {}
        for node in body:
            for name in node.input:
                readers.setdefault(name.partition(":")[0], set()).add(node.op)
        for node in body:
            if node.op == "Const":
                yield node.attr["value"].tensor, readers.get(node.name, set())


class Hints:
    """What a graph looks up or compares with, and how many rows its weights have."""

    def __init__(self, graph_def: Any) -> None:
        self._keys: dict[Any, list[Any]] = {}
        variables = (node for node in graph_def.node if "shared_name" in node.attr and "shape" in node.attr)
        shapes = [node.attr["shape"].shape for node in variables]
        for tensor, readers in _constants(graph_def):
            shapes.append(tensor.tensor_shape)
            self._add_keys(tensor, readers)
        rows = {*_ROUND_BOUNDS, *(shape.dim[0].size for shape in shapes if shape.dim)}
        self._bounds = sorted((size for size in rows if size > 2), reverse=True)[:_MOST_BOUNDS]

    def _add_keys(self, tensor: Any, readers: set[str]) -> None:
        dtype = tf.as_dtype(tensor.dtype)
        if dtype == tf.string and readers & (TABLE_FILLS | _CALLS | {"Equal", "NotEqual"}):
            keys = [key for key in tensor.string_val if len(key) <= _LONGEST_KEY]
        elif dtype.is_integer and len(tensor.tensor_shape.dim) == 1 and readers & (TABLE_FILLS | _CALLS):
            keys = list(tf.make_ndarray(tensor))
        else:
            return
        self._keys.setdefault("S" if dtype == tf.string else np.dtype(dtype.as_numpy_dtype), []).extend(keys)

    def keys(self, like: Any, random: Any) -> Iterator[Any]:
        """An array of keys with that type and shape, if there are any."""
        kind = "S" if like.dtype.kind == "S" else like.dtype
        if keys := self._keys.get(kind):
            yield np.asarray(np.array(keys, kind)[random.integers(0, len(keys), like.shape)])

    def indices(self, like: Any, random: Any) -> Iterator[Any]:
        """Arrays of integers from ever smaller ranges."""
        for bound in self._bounds if like.dtype.kind in "iu" else ():
            yield np.asarray(random.integers(0, bound, like.shape)).astype(like.dtype)
