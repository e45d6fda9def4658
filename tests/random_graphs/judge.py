"""Decides whether grapnel, or Grappler, has kept the results of a case."""

import difflib
import json
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np
import reference
import tensorflow as tf

from . import saved
from .runtime import run

TOLERANCE = 1e-4
# Each is run on the case itself. The other bundled pipelines, of a pass or two each, run in one chain.
PIPELINES = ("default", "cpu", "serving", "freeze", "data", "memory")
# These do nothing without a checkpoint or a limit, or are there to change values or the interface.
UNCHAINED = (
    "small",
    "compress_weights",
    "rename",
    "set_batch_size",
    "clear_devices",
    "default_attributes",
    "freeze_variables",
    "memory_scheduling",
    "memory_swapping",
    "recomputation",
)
SMALL_GPU = ("--device=gpu", "--set=memory_swapping.small_bytes=0", "--set=memory_swapping.short_seconds=0")
REFUSALS = (tf.errors.OpError, ValueError, KeyError)


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str
    fetch: str = ""


def canonical(graph):
    """Bytes to compare, since a message that holds a NaN is not equal to itself."""
    return graph.SerializeToString(deterministic=True)


def compare(case, expected, actual):
    for (name, exact), want, got in zip(case.fetches.items(), expected, actual, strict=True):
        try:
            if exact:
                reference.assert_same([want], [got])
            else:
                # A sum that cancels keeps the rounding of its terms, which are near 1.
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                np.testing.assert_allclose(got, want, rtol=TOLERANCE, atol=TOLERANCE)
        except AssertionError as error:
            return Fault("wrong result", f"{name}: {want!r} became {got!r}{error}", name)
    return None


def is_close_where_finite(want, got):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    want, got = np.asarray(want, np.float64), np.asarray(got, np.float64)
    finite = np.isfinite(want)
    return np.allclose(got[finite], want[finite], rtol=1e-2, atol=1e-2)


def grappler_fault(case, expected):
    try:
        actual = run(case.graph, case, with_grappler=True)
    except REFUSALS as error:
        return Fault("does not run", str(error))
    fault = compare(case, expected, actual)
    if fault and all(map(is_close_where_finite, expected, actual)):
        return Fault("rounding, zero sign, NaN or infinity", fault.detail)
    return fault


def needs_variable(case):
    """Whether `freeze` is right to refuse: a variable is written, or a read is fed and runs all the same."""
    nodes = case.graph.node
    awaited = {edge[1:] for node in nodes for edge in node.input if edge.startswith("^")}
    reads = {node.name for node in nodes if node.op in ("ReadVariableOp", "ResourceGather")}
    is_fed = any(f"{name}:0" in case.feeds for name in reads & awaited)
    return is_fed or any(node.op.startswith("Assign") for node in nodes)


def chain(steps, seed):
    """A config that runs `steps` in the order that `seed` gives, until they all have nothing to do."""
    return {"passes": [{"repeat": random.Random(seed).sample(steps, len(steps)), "max_rounds": 64}]}


class Judge:
    def __init__(self, grapnel):
        self.grapnel = grapnel
        # How often each rewrite has fired, by pass and counter.
        self.counters = Counter()
        self.checkpoint = grapnel.scratch / "checkpoint"
        saved.write_checkpoint(self.checkpoint)
        named = sorted(path.stem for path in (reference.ROOT / "configs/pipelines").glob("*.json"))
        passes = [entry["name"] for entry in json.loads(grapnel.call("plugins", "--json"))["passes"]]
        self.chains = {
            "the other pipelines": [
                {"pipeline": name} for name in named if name not in PIPELINES + UNCHAINED
            ],
            "shuffled passes": [name for name in passes if name not in UNCHAINED],
        }

    def flags(self, graph, case, pipeline):
        if pipeline in self.chains:
            config = self.grapnel.scratch / "chain.json"
            config.write_text(json.dumps(chain(self.chains[pipeline], case.seed)))
            return ["--pipeline", config]
        flags = ["--pipeline", pipeline]
        # A checkpoint that holds none of a graph's variables is refused as that of another model.
        if pipeline in ("serving", "freeze") and saved.has_saved_variable(graph):
            flags += ["--checkpoint", self.checkpoint]
        if pipeline == "memory":
            flags += ["--memory-limit", 2 ** (6 + case.seed % 7), *(SMALL_GPU if case.seed % 2 else ())]
        return flags

    def optimize(self, graph, case, pipeline):
        inputs = {f"{node.name}:0" for node in case.graph.node if node.op == "Placeholder"}
        feeds = [name for name in case.feeds if name not in inputs]
        flags = ("--check", "all", *self.flags(graph, case, pipeline))
        result = self.grapnel.optimize(graph, *flags, fetches=case.fetches, feeds=feeds)
        for step in self.grapnel.report["steps"]:
            assert "error" not in step, step
            self.counters.update({(step["pass"], name): count for name, count in step["counters"].items()})
        return result

    def fault(self, case, pipeline, expected, proven=None):
        """The fault of one pipeline, or None. Graphs in the set `proven` need not be tried again."""
        proven = set() if proven is None else proven
        try:
            once = self.optimize(case.graph, case, pipeline)
            if canonical(once) in proven:
                return None
            twice = self.optimize(once, case, pipeline)
        except AssertionError as error:
            return Fault("grapnel fails", str(error))
        try:
            if fault := compare(case, expected, run(once, case)):
                return fault
        except REFUSALS as error:
            return Fault("does not run", str(error)[:600])
        proven.add(canonical(once))
        if canonical(twice) != canonical(once):
            changes = [(s["pass"], s["counters"]) for s in self.grapnel.report["steps"] if s["changed"]]
            lines = difflib.unified_diff(str(once).splitlines(), str(twice).splitlines(), lineterm="")
            return Fault("no fixed point", str(changes or "\n".join(list(lines)[:40])))
        return None

    def first_fault(self, case, expected):
        """A pipeline that goes wrong on `case` and its fault, or None."""
        proven = set()
        for pipeline in (*PIPELINES, *self.chains):
            if pipeline == "freeze" and needs_variable(case):
                continue
            if fault := self.fault(case, pipeline, expected, proven):
                return pipeline, fault
        return None
