"""Decides whether grapnel, or Grappler, has kept the results of a case."""

import copy
import difflib
import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import reference
import tensorflow as tf

TOLERANCE = 1e-4
PIPELINES = ("default", "cpu", "shuffled")
REFUSALS = (tf.errors.OpError, ValueError, KeyError)


@dataclass(frozen=True)
class Fault:
    kind: str
    detail: str
    fetch: str = ""


def run(graph, case, fetches=None, stock=False):
    present = {node.name for node in graph.node}
    feeds = {name: value for name, value in case.feeds.items() if name.split(":")[0] in present}
    # An import fills in the defaults of the message that it is given.
    with reference.start(copy.deepcopy(graph), stock) as runtime:
        return runtime.run(list(fetches or case.fetches), feeds)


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
        actual = run(case.graph, case, stock=True)
    except REFUSALS as error:
        return Fault("does not run", str(error))
    fault = compare(case, expected, actual)
    if fault and all(map(is_close_where_finite, expected, actual)):
        return Fault("rounding, zero sign, NaN or infinity", fault.detail)
    return fault


class Judge:
    def __init__(self, grapnel):
        self.grapnel = grapnel
        # How often each rewrite has fired, by pass and counter.
        self.counters = Counter()

    def optimize(self, graph, case, pipeline):
        if pipeline == "shuffled":
            pipeline = self.grapnel.scratch / "shuffled.json"
            steps = [{"repeat": case.order, "max_rounds": 64}]
            pipeline.write_text(json.dumps({"version": 1, "passes": steps}))
        inputs = {f"{node.name}:0" for node in case.graph.node if node.op == "Placeholder"}
        feeds = [name for name in case.feeds if name not in inputs]
        result = self.grapnel.optimize(graph, "--pipeline", pipeline, fetches=case.fetches, feeds=feeds)
        for step in self.grapnel.report["steps"]:
            assert "error" not in step, step
            self.counters.update({(step["pass"], name): count for name, count in step["counters"].items()})
        return result

    def fault(self, case, pipeline, expected, proven=None):
        """The fault of one pipeline, or None. Graphs in the list `proven` need not be run again."""
        try:
            once = self.optimize(case.graph, case, pipeline)
            twice = self.optimize(once, case, pipeline)
        except AssertionError as error:
            return Fault("grapnel fails", str(error))
        proven = [] if proven is None else proven
        if canonical(once) not in proven:
            try:
                if fault := compare(case, expected, run(once, case)):
                    return fault
            except REFUSALS as error:
                return Fault("does not run", str(error)[:600])
            proven.append(canonical(once))
        if canonical(twice) != canonical(once):
            changes = [(s["pass"], s["counters"]) for s in self.grapnel.report["steps"] if s["changed"]]
            lines = difflib.unified_diff(str(once).splitlines(), str(twice).splitlines(), lineterm="")
            return Fault("no fixed point", str(changes or "\n".join(list(lines)[:40])))
        return None

    def first_fault(self, case, expected):
        """A pipeline that goes wrong on `case` and its fault, or None."""
        proven = []
        for pipeline in PIPELINES:
            if fault := self.fault(case, pipeline, expected, proven):
                return pipeline, fault
        return None
