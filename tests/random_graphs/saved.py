"""Variables that are only read. Their values are in one checkpoint, which serves every case."""

import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as ops

from .flow import predicate, with_shapes

VALUES = {
    "saved_scalar": np.float32(-0.0),
    "saved_vector": np.array([np.nan, np.inf, 2.5], np.float64),
    "saved_table": np.arange(-3, 3, dtype=np.int32).reshape(3, 2),
    "saved_weights": np.linspace(-2, 2, 12, dtype=np.float32).reshape(2, 2, 3),
}
# These are reference variables, and the others are resources.
REFERENCES = ("saved_vector",)


def declare(key, name):
    op = ops.VariableV2 if key in REFERENCES else ops.VarHandleOp
    return op(dtype=VALUES[key].dtype, shape=VALUES[key].shape, shared_name=key, name=name)


def has_saved_variable(graph):
    names = (node.attr["shared_name"].s.decode() for node in graph.node if "shared_name" in node.attr)
    return any(name in VALUES for name in names)


def write_checkpoint(prefix):
    ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(VALUES),
        shape_and_slices=[""] * len(VALUES),
        tensors=[*VALUES.values()],
    )


def restorer():
    """Nodes to add to a graph. The one named "restore" gives the saved variables their values."""
    with tf.Graph().as_default() as graph:
        assignments = []
        for key, value in VALUES.items():
            with tf.name_scope("restoring"):
                variable = declare(key, None)
                if key in REFERENCES:
                    assignments.append(ops.Assign(ref=variable, value=value))
                else:
                    assignments.append(ops.AssignVariableOp(resource=variable, value=value))
        tf.group(assignments, name="restore")
    return graph.as_graph_def().node


def read(g):
    key = g.choice(list(VALUES))
    if g.depth or key in g.saved:
        return None
    g.saved.add(key)
    # Without a saver, the key of a variable is the name of its node.
    variable, model = declare(key, key), tf.TensorSpec(VALUES[key].shape, VALUES[key].dtype)
    if key in REFERENCES:
        return g.choice((tf.identity, tf.negative))(variable)

    def value():
        return with_shapes(ops.ReadVariableOp(resource=variable, dtype=model.dtype), [model])[0]

    def rows():
        return ops.ResourceGather(resource=variable, indices=g.indices([1, 0, 1]), dtype=model.dtype)

    forms = (
        value,
        rows if model.shape.rank else value,
        lambda: tf.function(value, autograph=False).get_concrete_function()(),
        lambda: tf.cond(predicate(g), value, lambda: -value()),
        lambda: tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, x + value()), (0, value()))[1],
    )
    return [form() for form in g.sample(forms, 2)]


MOTIFS = (read,)
