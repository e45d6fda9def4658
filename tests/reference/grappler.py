"""Grappler, as the peer."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Any

from tensorflow.core.protobuf import device_properties_pb2, rewriter_config_pb2
from tensorflow.python.grappler import _pywrap_tf_optimizer, cluster, item

from . import v1

Rewriter = rewriter_config_pb2.RewriterConfig


def device(name: str, **properties: Any) -> Any:
    return device_properties_pb2.NamedDevice(name=name, properties=properties)


@contextlib.contextmanager
def machine(simulated: Any = None, **options: Any) -> Iterator[Any]:
    """This machine, or one with just the device `simulated`. A process may have one at a time."""
    made = cluster.Cluster(devices=None if simulated is None else [simulated], **options)
    try:
        yield made
    finally:
        made.Shutdown()


def meta_graph(graph: Any, kept: Iterable[str]) -> Any:
    meta = v1.MetaGraphDef(graph_def=graph)
    meta.collection_def["train_op"].node_list.value.extend(kept)
    for node in meta.graph_def.node:
        if node.op == "Placeholder" and "shape" not in node.attr:  # Grappler refuses these.
            node.attr["shape"].shape.unknown_rank = True
    return meta


def optimize(graph: Any, kept: Iterable[str], simulated: Any = None, **options: Any) -> tuple[Any, float]:
    """Grappler's graph, and the wall time of its C++ call alone: no start-up, no file."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.MergeFrom(Rewriter(min_graph_nodes=-1, **options))
    messages = (config.SerializeToString(), meta_graph(graph, kept).SerializeToString())
    with machine(simulated) as made:
        began = time.perf_counter()
        result = _pywrap_tf_optimizer.TF_OptimizeGraphSerialized(
            made.tf_cluster, *messages, False, "graph", False
        )
        elapsed = time.perf_counter() - began
    return v1.GraphDef.FromString(bytes(result)), elapsed


def costs(graph: Any, kept: Iterable[str], simulated: Any) -> tuple[list[Any], float]:
    """What its cost model predicts for each node, and the seconds of the whole run."""
    with machine(simulated, disable_detailed_stats=False) as made:
        return made.MeasureCosts(item.Item(meta_graph(graph, kept)))[:2]


def one_core() -> Any:
    """One core of this machine, with memory for any graph."""
    with machine() as made:
        core = made.ListDevices()[0]
    core.properties.num_cores = 1
    core.properties.memory_size = 1 << 40
    return core
