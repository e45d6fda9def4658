"""Reads and runs the cases of the corpus, and what grapnel makes of them, in TensorFlow."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from models.cases import Case
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from . import configure, datasets, node_stats, traced_run, v1


def read(case: Case, path: Path) -> Any:
    """The file's top-level message."""
    if case.format == "saved_model":
        return parse_saved_model(str(path))
    if case.format == "graphdef_text":
        return text_format.Parse(path.read_text(), v1.GraphDef())
    return (v1.MetaGraphDef if case.format == "metagraph" else v1.GraphDef).FromString(path.read_bytes())


def read_graph(case: Case, path: Path) -> Any:
    message = read(case, path)
    if case.format == "saved_model":
        return message.meta_graphs[0].graph_def
    return message.graph_def if case.format == "metagraph" else message


def start(case: Case, path: Path, stock: bool = False, all_cores: bool = False) -> Any:
    """A runtime for the file, of one thread unless told: as TensorFlow ships it, or with its rewrites off."""
    config = configure(stock)
    if all_cores:
        config.intra_op_parallelism_threads = config.inter_op_parallelism_threads = 0
    with tf.Graph().as_default() as graph:
        runtime = v1.Session(graph=graph, config=config)
        if case.format == "saved_model":
            v1.saved_model.loader.load(runtime, case.spec["tags"], str(path))
        elif case.format == "metagraph":
            v1.train.import_meta_graph(read(case, path))
        else:
            tf.import_graph_def(read_graph(case, path), name="")
    return runtime


def results(case: Case, path: Path) -> list[np.ndarray]:
    if case.format == "dataset":
        return elements(case, path)
    with start(case, path) as runtime:
        return runtime.run(case.fetches, case.feeds()) if case.spec["runs"] else []


def signature_results(case: Case, path: Path) -> list[np.ndarray]:
    """A SavedModel's results through tf.saved_model.load, which also reads the object graph."""
    model = tf.saved_model.load(str(path), case.spec["tags"])
    if not case.spec["runs"]:
        return []
    name, feeds = case.spec["signature"], case.feeds()
    inputs = read(case, path).meta_graphs[0].signature_def[name].inputs
    outputs = model.signatures[name](
        **{key: tf.constant(feeds[tensor.name]) for key, tensor in inputs.items()}
    )
    return [outputs[key].numpy() for key in sorted(outputs)]


def elements(case: Case, path: Path) -> list[np.ndarray]:
    """Every component of every element, with tf.data's own rewrites off."""
    structure = tuple(tf.TensorSpec(None, dtype) for dtype in case.spec["dtypes"])
    with datasets.without_grappler():
        dataset = datasets.load(path.read_bytes(), structure, datasets.plain_options())
        return [part for element in dataset.as_numpy_iterator() for part in element]


def seconds(case: Case, runtimes: list[Any], rounds: int = 30) -> list[float]:
    """Each runtime's best processor time for one run, taken in turns so that noise hits all alike."""
    feeds, best = case.feeds(), [np.inf] * len(runtimes)
    for _ in range(rounds):
        for index, runtime in enumerate(runtimes):
            began = time.process_time()
            runtime.run(case.fetches, feeds)
            best[index] = min(best[index], time.process_time() - began)
    return best


def profile(case: Case, runtime: Any) -> Any:
    """The RunMetadata of one warm run."""
    feeds = case.feeds()
    for _ in range(3):
        runtime.run(case.fetches, feeds)
    return traced_run(runtime, case.fetches, feeds)[1]


def observed_shapes(case: Case) -> Iterator[tuple[str, int, list[int]]]:
    """Node, output and shape of each tensor of the main graph that a run made and read, handles aside."""
    nodes = read_graph(case, case.graph).node
    read_tensors = {name if ":" in name else name + ":0" for node in nodes for name in node.input} | {
        *case.fetches
    }
    handles = (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum)
    with start(case, case.graph) as runtime:
        stats = node_stats(profile(case, runtime))
    for node in stats:
        for output in node.output:
            tensor = output.tensor_description
            if f"{node.node_name}:{output.slot}" in read_tensors and tensor.dtype not in handles:
                yield node.node_name, output.slot, [dim.size for dim in tensor.shape.dim]
