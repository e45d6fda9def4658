"""Single ops on constants, for the tests of evaluators and kernels."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

BFLOAT16 = tf.bfloat16.as_numpy_dtype
FULL_FLOATS = [np.float32, np.float64]
FLOATS = [*FULL_FLOATS, np.float16, BFLOAT16]
INDICES = [np.int32, np.int64]
INTEGERS = [np.int8, np.int16, *INDICES, np.uint8, np.uint16, np.uint32, np.uint64]
NUMBERS = FLOATS + INTEGERS


@dataclass
class Case:
    """One op on constants. It must be evaluated if TensorFlow can run it, unless it `declines`."""

    op: str
    inputs: list
    attrs: dict = field(default_factory=dict)
    places: int = 0  # The error allowed, in units of the last place.
    declines: bool = False
    peer: Callable | None = None  # Gives the results where TensorFlow has no kernel for every CPU.

    def __str__(self):
        return f"{self.op}({self.inputs}, {self.attrs})"[:1500]


def case(op, *inputs, places=0, declines=False, peer=None, **attrs):
    """Python integers become int32. A tuple is a list argument."""

    def tensor(value):
        if isinstance(value, tuple):
            return tuple(map(tensor, value))
        return np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.int32)

    return Case(op, list(map(tensor, inputs)), attrs, places, declines, peer)


def sample(rng, dtype, *shape):
    if dtype is np.object_:
        return np.array([b"x" * n for n in rng.integers(0, 9, np.prod(shape, dtype=int))], object).reshape(
            shape
        )
    if dtype is np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in INTEGERS:
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    values = np.asarray(rng.normal(0, 2, shape))
    return np.asarray(values * (1 + 2j) if dtype is np.complex128 else values).astype(dtype)


def constant(graph, name, value):
    node = graph.node.add(name=name, op="Const")
    node.attr["dtype"].type = tf.as_dtype(value.dtype).as_datatype_enum
    tensor = node.attr["value"].tensor
    tensor.CopyFrom(tf.make_tensor_proto(value))
    flat = value.ravel()
    if value.dtype == np.float32 and value.size > 1 and flat[-1] == flat[-2] != 0:
        tensor.ClearField("tensor_content")
        tensor.float_val.extend(flat[: np.flatnonzero(flat != flat[-1]).max(initial=-1) + 2])
    return name


def add_case(graph, name, case):
    """Adds the op, and an Identity on each output. Returns the names of those."""
    signature = op_def_registry.get(case.op)
    attrs = {
        "squeeze_dims" if (case.op, key) == ("Squeeze", "axis") else key: v for key, v in case.attrs.items()
    }
    inputs = []
    for argument, value in zip(signature.input_arg, case.inputs, strict=True):
        values = value if isinstance(value, tuple) else [value]
        types = [each.dtype for each in values]
        attrs |= {argument.number_attr: len(types), argument.type_list_attr: types}
        attrs |= {argument.type_attr: types[0]} if types else {}
        inputs += [constant(graph, f"{name}/{len(inputs) + i}", each) for i, each in enumerate(values)]
    node = graph.node.add(name=name, op=case.op, input=inputs)
    for attr in signature.attr:
        given = attr.name in attrs
        node.attr[attr.name].CopyFrom(
            op_def_library.value_to_attr_value(attrs[attr.name], attr.type, attr.name)
            if given
            else attr.default_value
        )
    types = []
    for argument in signature.output_arg:
        if argument.type_list_attr:
            types += node.attr[argument.type_list_attr].list.type
        else:
            count = node.attr[argument.number_attr].i if argument.number_attr else 1
            types += [argument.type or node.attr[argument.type_attr].type] * count
    for port, code in enumerate(types):
        graph.node.add(name=f"{name}/out{port}", op="Identity", input=[f"{name}:{port}"]).attr[
            "T"
        ].type = code
    return [f"{name}/out{port}" for port in range(len(types))]
