"""Runs a case in TensorFlow's other ways, before and after grapnel.

A way counts only where the original works that way: it runs, and always gives what plain TensorFlow
gives. A strict court asks that of the output alone, and so finds the forms that no fence hides yet.
"""

import gc
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import reference
import tensorflow as tf
from reference import v1

from . import runtime, shrinker, table
from .generator import Case, generate
from .judge import Fault
from .worker import Failure, Worker

Values = list[Any]
CHEAP_WAYS = ("plain", "stock", "onednn")
COSTLY_WAYS = ("xla", "gradients", "tflite")
TOLERANCE = 1e-4
REPEATS = 20


def plain(graph: v1.GraphDef, case: Case) -> Values:
    return runtime.run(graph, case)


def stock(graph: v1.GraphDef, case: Case) -> Values:
    return runtime.run(graph, case, config=reference.configure(stock=True))


def xla(graph: v1.GraphDef, case: Case) -> Values:
    config = reference.configure(stock=False)
    config.graph_options.optimizer_options.global_jit_level = v1.OptimizerOptions.ON_1
    config.graph_options.optimizer_options.cpu_global_jit = True
    return runtime.run(graph, case, config=config)


def imported(graph: v1.GraphDef, case: Case) -> tuple[tf.Graph, dict[tf.Tensor, Any], list[tf.Tensor]]:
    with tf.Graph().as_default() as built:
        tf.import_graph_def(graph, name="")
    present = {node.name for node in graph.node}
    feeds = {name: value for name, value in case.feeds.items() if name.split(":")[0] in present}
    tensor = built.get_tensor_by_name
    return built, {tensor(name): value for name, value in feeds.items()}, [*map(tensor, case.fetches)]


def gradients(graph: v1.GraphDef, case: Case) -> Values:
    """Of a weighted sum of the fetches, for each input of floats."""
    # The functions that an earlier gradient made hold their names for the whole process.
    gc.collect()
    built, feeds, fetches = imported(graph, case)
    with built.as_default():
        flat = [tf.reshape(tf.cast(y, tf.float32), [-1]) for y in fetches]
        loss = tf.add_n([tf.reduce_sum(y * tf.cos(tf.cumsum(tf.ones_like(y)))) for y in flat])
        inputs = [x for x in feeds if x.dtype.is_floating]
        slopes = zip(inputs, tf.gradients(loss, inputs, stop_gradients=inputs), strict=True)
        dense = {x.name: tf.convert_to_tensor(slope) for x, slope in slopes if slope is not None}
    found = (
        reference.run(
            built.as_graph_def(), [y.name for y in dense.values()], {x.name: v for x, v in feeds.items()}
        )
        if dense
        else []
    )
    by_name = dict(zip(dense, found, strict=True))
    floats = {name: x for name, x in case.feeds.items() if tf.as_dtype(x.dtype).is_floating}
    return [by_name.get(name, np.zeros_like(x)) for name, x in floats.items()]


def tflite(graph: v1.GraphDef, case: Case) -> Values:
    _, feeds, fetches = imported(graph, case)
    for tensor, value in feeds.items():
        tensor.set_shape(value.shape)
    model = v1.lite.TFLiteConverter(graph, list(feeds), fetches).convert()
    without_delegates = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=without_delegates)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), feeds.values(), strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


RUNNERS = {
    "plain": plain,
    "stock": stock,
    "onednn": stock,
    "xla": xla,
    "gradients": gradients,
    "tflite": tflite,
}


def differs(want: Any, got: Any, slack: float) -> bool:
    """With any slack, only what is finite counts: TensorFlow's own rewrites do not keep the rest."""
    want, got = np.asarray(want), np.asarray(got)
    if slack == math.inf:
        return False
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return True
    if want.dtype.kind in "OS" or want.dtype.names or (want.dtype.kind in "biu" and not slack):
        return not np.array_equal(want, got)
    want, got = want.astype(np.complex128), got.astype(np.complex128)
    if not slack:
        return not np.array_equal(want, got, equal_nan=True)
    finite = np.isfinite(want)
    return not np.all(np.abs(want[finite] - got[finite]) <= slack)


def share_of(value: Any, share: float) -> float:
    if not tf.as_dtype(value.dtype).is_floating:
        return 0
    sizes = np.abs(np.asarray(value, np.float64))
    return (0.05 if value.dtype.itemsize == 2 else share) * sizes[np.isfinite(sizes)].max(initial=1)


def slack_of(case: Case, name: str, value: Any, way: str) -> float:
    if way == "plain" and case.fetches[name]:
        return 0
    return case.slack[name] if isinstance(case, table.TableCase) else share_of(value, TOLERANCE)


def overwrites_buffer(case: Case, fetch: str) -> bool:
    """A gradient would race with the update, as it reads the buffer once more."""
    nodes = shrinker.trimmed(replace(case, fetches={fetch: True})).graph.node
    return any(node.op in ("AssignAdd", "InplaceAdd") for node in nodes)


def narrowed(case: Case, way: str, values: dict[str, Any]) -> Case:
    """With the last fetch of floats alone where one op that the way lacks would spoil all."""
    if way not in ("gradients", "tflite"):
        return case
    fitting = [
        name
        for name, value in values.items()
        if value.dtype.kind == "f" and value.size and np.isfinite(value).all()
        if name not in case.feeds and slack_of(case, name, value, way) <= share_of(value, 1e-2)
        if way != "gradients" or not overwrites_buffer(case, name)
    ]
    return replace(case, fetches={name: case.fetches[name] for name in fitting[-1:]})


def cases(seeds: range) -> Iterator[Case]:
    """Every fifth is made of motifs, and the others are drawn from the op table."""
    for case in table.draw(seeds):
        yield generate(case.seed) if case.seed % 5 == 4 else case


class Ways:
    def __init__(self, grapnel: reference.Grapnel, is_strict: bool = False) -> None:
        self.grapnel, self.is_strict = grapnel, is_strict
        flags = "--tf_xla_min_cluster_size=1 --tf_xla_enable_lazy_compilation=false"
        self.workers = [Worker(TF_ENABLE_ONEDNN_OPTS=on, TF_XLA_FLAGS=flags) for on in "01"]
        # By way: the cases that it was tried on, and those that counted.
        self.tried: Counter[str] = Counter()
        self.counted: Counter[str] = Counter()

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def run(self, way: str, graph: v1.GraphDef, case: Case) -> Values:
        return self.workers[way == "onednn"].call(RUNNERS[way], graph, case)

    def optimize(self, case: Case, way: str) -> v1.GraphDef:
        pipeline = "default" if way == "tflite" or case.seed % 2 else "cpu"
        inputs = {f"{node.name}:0" for node in case.graph.node if node.op == "Placeholder"}
        feeds = [name for name in case.feeds if name not in inputs]
        flags = ["--pipeline", pipeline, *["--trainable"] * (way == "gradients")]
        return self.grapnel.optimize(case.graph, *flags, fetches=case.fetches, feeds=feeds)

    def fault(self, case: Case, way: str, values: dict[str, Any]) -> Fault | None:
        case = narrowed(case, way, values)
        if not case.fetches:
            return None
        is_trusted = way == "plain" or (self.is_strict and way != "gradients")
        try:
            before = [*map(values.get, case.fetches)] if is_trusted else self.run(way, case.graph, case)
        except Failure:
            return None
        if way == "gradients":
            names = [f"gradient {index}" for index in range(len(before))]
            slacks = [share_of(value, 1e-3) for value in before]
        else:
            names = list(case.fetches)
            slacks = [slack_of(case, name, values[name], way) for name in names]
            if len(before) != len(names) or any(map(differs, map(values.get, names), before, slacks)):
                return None
        fault = self.difference(case, way, values, names, before, slacks)
        if fault and not self.is_repeatable(case, "plain" if is_trusted else way, before, slacks):
            return None
        self.counted[way] += 1
        return fault

    def is_repeatable(self, case: Case, way: str, before: Values, slacks: list[float]) -> bool:
        """TensorFlow's rewrites may lose an order between effects, and the original is then right by luck."""
        try:
            runs = (self.run(way, case.graph, case) for _ in range(REPEATS))
            return not any(any(map(differs, before, again, slacks)) for again in runs)
        except Failure:
            return False

    def difference(
        self,
        case: Case,
        way: str,
        values: dict[str, Any],
        names: list[str],
        before: Values,
        slacks: list[float],
    ) -> Fault | None:
        try:
            after = self.run(way, self.optimize(case, way), case)
        except (AssertionError, Failure) as error:
            return Fault("does not run" if isinstance(error, Failure) else "grapnel fails", str(error))
        for name, want, got, slack in zip(names, before, after, slacks, strict=True):
            # Right is what this way gave before, and also what plain TensorFlow gave.
            if differs(want, got, slack) and differs(values.get(name, want), got, slack):
                detail = f"{name}: {want!r:.300} became {got!r:.300}"
                return Fault("wrong result", detail, name if name in case.fetches else "")
        return None

    def faults(self, case: Case, ways: Sequence[str] = ()) -> dict[str, Fault]:
        """By way. Unless told which, it tries the cheap ways, and one of the others in turn."""
        ways = ways or (*CHEAP_WAYS, COSTLY_WAYS[case.seed % len(COSTLY_WAYS)])
        self.tried.update(ways)
        try:
            values = dict(
                zip(case.fetches, map(np.asarray, self.run("plain", case.graph, case)), strict=True)
            )
        except Failure:
            return {}
        return {way: fault for way in ways if (fault := self.fault(case, way, values))}

    def explain(self, case: Case, way: str, fault: Fault) -> str:
        """The fault on a small case. What is tried on the way to it does not count."""
        counts = self.tried.copy(), self.counted.copy()
        small = shrinker.Shrinker(case, fault, lambda smaller: self.faults(smaller, [way]).get(way))
        report = small.report(way, self.grapnel, lambda smaller: self.optimize(smaller, way))
        self.tried, self.counted = counts
        return report
