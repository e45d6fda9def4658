"""Writes host/ops/tensorflow_ops.txt from the op registry of the installed TensorFlow.

    ./dev python tools/generate_op_table.py

One op to a line, sorted, in the syntax of host/ops/op_signature.h.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session

# These draw random numbers, though the registry does not call them stateful.
RANDOM = ("FractionalAvgPool", "FractionalMaxPool")


def type_name(number: int) -> str:
    return str(types_pb2.DataType.Name(number)).removeprefix("DT_").lower()


def shape(proto: Any) -> str:
    if proto.unknown_rank:
        return "<*>"
    return "<" + ",".join("?" if dim.size < 0 else str(dim.size) for dim in proto.dim) + ">"


def item(field: str, value: Any) -> str:
    match field:
        case "s":
            return json.dumps(value.decode())
        case "b":
            return str(value).lower()
        case "f":
            return str(np.float32(value))
        case "type":
            return type_name(value)
        case "shape":
            return shape(value)
        case "tensor":
            elements = tf.make_ndarray(value).ravel().tolist()
            return f"{type_name(value.dtype)}{shape(value.tensor_shape)}{elements}"
    return str(int(value))


def literal(attr: Any) -> str:
    field = attr.WhichOneof("value")
    if field != "list":
        return item(field, getattr(attr, field))
    items = [item(kind.name, value) for kind, values in attr.list.ListFields() for value in values]
    return f"[{', '.join(items)}]"


def argument(arg: Any) -> str:
    count = f"{arg.number_attr}*" if arg.number_attr else ""
    element = arg.type_attr or arg.type_list_attr or type_name(arg.type)
    return f"{arg.name}: {'&' * arg.is_ref}{count}{element}"


def attribute(attr: Any) -> str:
    default = f" = {literal(attr.default_value)}" if attr.HasField("default_value") else ""
    return f"{attr.name}: {attr.type}{default}"


def signature(op: Any) -> str:
    inputs, outputs = (", ".join(map(argument, args)) for args in (op.input_arg, op.output_arg))
    attrs = f" {{{', '.join(map(attribute, op.attr))}}}" if op.attr else ""
    traits = " stateful" * (op.is_stateful or op.name in RANDOM) + " commutative" * op.is_commutative
    return f"{op.name}({inputs}) -> ({outputs}){attrs}{traits}"


def main() -> None:
    registry = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    ops = sorted(op_def_pb2.OpList.FromString(registry).op, key=lambda op: str(op.name))
    table = Path(__file__).parents[1] / "host/ops/tensorflow_ops.txt"
    table.write_text("".join(signature(op) + "\n" for op in ops))


if __name__ == "__main__":
    main()
