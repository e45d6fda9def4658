"""Writes host/ops/tensorflow_ops.txt from the op registry of the installed TensorFlow.

    ./dev python tools/generate_op_table.py

One op to a line, sorted, in the syntax of docs/ops.md. op_traits.py adds what the registry lacks.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from op_traits import MAX_RANKS, TRAITS
from tensorflow.core.framework import full_type_pb2, op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session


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
    allowed = f" in {literal(attr.allowed_values)}" if attr.HasField("allowed_values") else ""
    minimum = f" >= {attr.minimum}" if attr.has_minimum and (attr.minimum or attr.type == "int") else ""
    return f"{attr.name}: {attr.type}{allowed}{minimum}{default}"


def is_stage(op: Any) -> bool:
    """Whether it gives a dataset. The registry marks most of these by their full type."""
    if len(op.output_arg) != 1 or op.output_arg[0].type != types_pb2.DT_VARIANT:
        return False
    marked = op.output_arg[0].experimental_full_type.type_id == full_type_pb2.TFT_DATASET
    return bool(marked or re.search(r"Dataset(V\d|Reader)?$|^DatasetFromGraph$", op.name))


def traits(op: Any) -> list[str]:
    words = ["stateful"] * op.is_stateful + ["commutative"] * op.is_commutative
    words += [trait for trait, ops in TRAITS.items() if op.name in ops.split()]
    return words + ["dataset"] * is_stage(op)


def signature(op: Any) -> str:
    inputs, outputs = ([argument(arg) for arg in args] for args in (op.input_arg, op.output_arg))
    if op.name in MAX_RANKS:
        for slot in range(len(inputs) if "elementwise" in traits(op) else 1):
            inputs[slot] += f" rank <= {MAX_RANKS[op.name]}"
    head = f"{op.name}({', '.join(inputs)}) -> ({', '.join(outputs)})"
    attrs = [f"{{{', '.join(map(attribute, op.attr))}}}"] if op.attr else []
    return " ".join([head, *attrs, *traits(op)])


def main() -> None:
    registry = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    ops = sorted(op_def_pb2.OpList.FromString(registry).op, key=lambda op: str(op.name))
    misspelt = {*" ".join(TRAITS.values()).split(), *MAX_RANKS} - {op.name for op in ops}
    if misspelt:
        raise SystemExit(f"op_traits.py names ops that the registry lacks: {sorted(misspelt)}")
    table = Path(__file__).parents[1] / "host/ops/tensorflow_ops.txt"
    table.write_text("".join(signature(op) + "\n" for op in ops))


if __name__ == "__main__":
    main()
