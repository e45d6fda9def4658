"""Makes a failing case small: fewer fetches, and inputs in place of what comes before the fault."""

from dataclasses import replace

import tensorflow as tf

from . import judge

MAX_TRIALS = 60


def node_name(edge):
    return edge.lstrip("^").split(":")[0]


def trimmed(case):
    """`case` without the nodes and functions that its fetches do not need."""
    nodes = {node.name: node for node in case.graph.node}
    needed, todo = set(), [node_name(fetch) for fetch in case.fetches]
    while todo:
        if (name := todo.pop()) not in needed:
            needed.add(name)
            todo += map(node_name, nodes[name].input)
            if "_class" in nodes[name].attr:
                todo += [group.decode().removeprefix("loc:@") for group in nodes[name].attr["_class"].list.s]
    kept = [node for node in case.graph.node if node.name in needed]
    graph = tf.compat.v1.GraphDef(node=kept, versions=case.graph.versions)
    functions = {function.signature.name: function for function in case.graph.library.function}
    todo = list(kept)
    while todo:
        for attr in todo.pop().attr.values():
            for mention in (attr.func, *attr.list.func):
                if function := functions.pop(mention.name, None):
                    graph.library.function.append(function)
                    todo += function.node_def
    feeds = {name: value for name, value in case.feeds.items() if node_name(name) in needed}
    return replace(case, graph=graph, feeds=feeds)


def cut_at(case, name):
    """`case` with a placeholder for the node `name`, which is fed what the node computed."""
    [value] = judge.run(case.graph, case, [f"{name}:0"])
    graph = tf.compat.v1.GraphDef()
    graph.CopyFrom(case.graph)
    node = next(node for node in graph.node if node.name == name)
    node.CopyFrom(tf.compat.v1.NodeDef(name=name, op="Placeholder"))
    node.attr["dtype"].type = tf.as_dtype(value.dtype).as_datatype_enum
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(value.shape).as_proto())
    return replace(case, graph=graph, feeds=case.feeds | {f"{name}:0": value})


def after_control_edges(graph):
    """The nodes that may order effects. A placeholder for one would make a race."""
    found = set()
    for node in graph.node:
        if any(edge.startswith("^") or node_name(edge) in found for edge in node.input):
            found.add(node.name)
    return found


class Shrinker:
    def __init__(self, case, fault, find):
        """`find` gives the fault of a case, or None."""
        self.case, self.fault, self.find = case, fault, find
        self.trials = 0

    def attempt(self, edit, *arguments, **changes):
        """Keeps the edited case if it has the same kind of fault."""
        self.trials += 1
        if self.trials > MAX_TRIALS:
            return
        try:
            case = trimmed(edit(self.case, *arguments, **changes))
            fault = self.find(case)
        except (*judge.REFUSALS, TypeError, AttributeError):
            return
        if fault and fault.kind == self.fault.kind:
            self.case, self.fault = case, fault

    def shrink(self):
        if name := self.fault.fetch:
            self.attempt(replace, fetches={name: self.case.fetches[name]})
        for name in list(self.case.fetches):
            if others := {other: exact for other, exact in self.case.fetches.items() if other != name}:
                self.attempt(replace, fetches=others)
        # From the fetches backwards, so that an early success removes the most.
        ordering = after_control_edges(self.case.graph)
        for name in [node.name for node in reversed(self.case.graph.node) if node.name not in ordering]:
            is_inner = "/" not in name and f"{name}:0" not in self.case.fetches
            if is_inner and any(node.name == name and node.input for node in self.case.graph.node):
                self.attempt(cut_at, name)

    def report(self, where, grapnel, optimize):
        """The fault on a small case, with its listing and what `optimize` makes of it."""
        self.shrink()
        case, fault = self.case, self.fault
        lines = [
            f"{fault.kind} under {where}, seed {case.seed}: {fault.detail}",
            f"fetches {list(case.fetches)}, feeds {list(case.feeds)}",
            grapnel.call("inspect", grapnel.save(case.graph), "--listing"),
        ]
        if fault.kind != "grapnel fails":
            lines += ["becomes", grapnel.call("inspect", grapnel.save(optimize(case)), "--listing")]
        return "\n".join(lines)


def explain(court, case, pipeline, fault):
    """The report on a fault that a `judge.Judge` found."""
    shrinker = Shrinker(
        case, fault, lambda small: court.fault(small, pipeline, judge.run(small.graph, small))
    )
    return shrinker.report(
        pipeline, court.grapnel, lambda small: court.optimize(small.graph, small, pipeline)
    )
