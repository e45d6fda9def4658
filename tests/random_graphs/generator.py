"""Makes a case from a seed."""

from dataclasses import dataclass

import tensorflow as tf
from reference import control_flow

from . import datasets, elementwise, flow, layers, layout, saved
from .draft import Draft

v1 = tf.compat.v1
FAMILIES = (elementwise, layout, layers, flow, saved, datasets)


@dataclass(frozen=True)
class Case:
    graph: v1.GraphDef
    # The value of each placeholder, and of each tensor that is fed in mid-graph.
    feeds: dict
    # Whether each fetch must keep every bit.
    fetches: dict
    # For the choices that are left to the judge: the order of passes, and the memory limit.
    seed: int


def open_shapes(g, graph):
    for node in graph.node:
        if node.op == "Placeholder" and g.chance(0.5):
            shape = node.attr["shape"].shape
            for dim in shape.dim:
                dim.size = -1 if g.chance(0.4) else dim.size
            if g.chance(0.1):
                shape.CopyFrom(tf.TensorShape(None).as_proto())


def make_stateful(graph):
    """Spells branches and loops as older versions of TensorFlow do, whether or not they have effects."""
    for node in graph.node:
        if node.op in ("StatelessIf", "StatelessCase", "StatelessWhile"):
            node.op = node.op.removeprefix("Stateless")


def strip_defaults(graph):
    """Leaves out attributes that have their default values, as a SavedModel does."""
    definitions = tf.Graph().op_def_for_type
    for node in graph.node:
        for attr in definitions(node.op).attr:
            if attr.HasField("default_value") and node.attr.get(attr.name) == attr.default_value:
                del node.attr[attr.name]


def generate(seed):
    g = Draft(seed)
    g.motifs = [motif for family in FAMILIES for motif in family.MOTIFS]
    with tf.Graph().as_default() as built, control_flow(g.chance(0.5)):
        g.pick()
        g.grow(g.randint(6, 16))
    fetches = {x.name: True for x in g.pool if g.chance(0.15 if x.consumers() else 0.8)}
    fetches |= {g.pool[-1].name: True} | {x.name: False for x in g.rounded}
    inner = g.inner + [(x, True) for x in g.pool]
    fetches |= {x.name: exact for x, exact in inner if g.chance(0.03)}
    for x, exact in inner:
        if g.chance(0.02) and x.name not in fetches.keys() | g.ordering and built.is_feedable(x):
            g.feeds[x.name] = g.array(x.dtype, list(x.shape), tame=not exact)
    graph = built.as_graph_def()
    open_shapes(g, graph)
    if g.chance(0.2):
        make_stateful(graph)
    if g.chance(0.3):
        strip_defaults(graph)
    return Case(graph, g.feeds, fetches, seed)
