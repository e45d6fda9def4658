"""Runs a case in TensorFlow.

It goes through the C API, since `tf.import_graph_def` takes several times as long as a small graph
takes to run. The import is the same one, with its checks of shapes and types.
"""

import functools
import itertools

import reference
import tensorflow as tf
from reference.datasets import plain_options
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.framework import c_api_util

from . import saved

COPY_OPS = ("_CopyFromGpuToHost", "_CopyFromHostToGpu")
restorer = functools.cache(saved.restorer)


def add_plain_options(graph, reader):
    """Adds a stage that switches tf.data's own rewrites off for the dataset that `reader` reads."""
    stage = graph.node.add(name=f"{reader.name}/plain", op="OptionsDataset", input=reader.input[:1])
    stage.attr["serialized_options"].s = plain_options()._to_proto().SerializeToString()
    stage.attr["output_types"].list.type.append(tf.int64.as_datatype_enum)
    stage.attr["output_shapes"].list.shape.add(unknown_rank=True)
    return stage.name


def prepared(graph, config):
    """A copy of `graph` that can be restored, and that runs without a GPU and wholly under `config`."""
    result = tf.compat.v1.GraphDef()
    result.CopyFrom(graph)
    for node in itertools.chain(result.node, *(function.node_def for function in result.library.function)):
        if node.op in COPY_OPS:
            node.op, node.device = "Identity", ""
        if node.op.endswith("PartitionedCall"):
            # A call has a config of its own, by which Grappler would rewrite its body.
            node.attr["config_proto"].s = config.SerializeToString()
    for reader in [node for node in result.node if node.op == "ReduceDataset"]:
        reader.input[0] = add_plain_options(result, reader)
    if any(node.name in saved.VALUES for node in graph.node):
        result.node.extend(restorer())
    return result


def call(session, **names):
    return session._make_callable_from_options(config_pb2.CallableOptions(**names))


def run(graph, case, fetches=None, with_grappler=False, config=None):
    if config is None:
        config = reference.configure(stock=False)
        config.graph_options.rewrite_options.disable_meta_optimizer = not with_grappler
    graph, imported = prepared(graph, config), tf.Graph()
    options = c_api_util.ScopedTFImportGraphDefOptions()
    with imported._c_graph.get() as handle, c_api_util.tf_buffer(graph.SerializeToString()) as buffer:
        results = c_api.TF_GraphImportGraphDefWithResults(handle, buffer, options.options)
        c_api.TF_DeleteImportGraphDefResults(results)
    present = {node.name for node in graph.node}
    feeds = {name: value for name, value in case.feeds.items() if name.split(":")[0] in present}
    with tf.compat.v1.Session(graph=imported, config=config) as session:
        if "restore" in present:
            call(session, target=["restore"])()
        wanted = list(fetches or case.fetches)
        computed = [name for name in wanted if name not in feeds]
        results = call(session, feed=feeds, fetch=computed)(*feeds.values()) if computed else []
    values = feeds | dict(zip(computed, results, strict=True))
    return [values[name] for name in wanted]
