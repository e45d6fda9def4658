"""Inferred shapes, symbols and values against those of a real run."""

import random
import re

import numpy as np
import pytest
import reference
import shape_cases
import tensorflow as tf

v1 = tf.compat.v1


class Inputs:
    """Makes a case's inputs, and hides from the graph some of what there is to know of them."""

    def __init__(self, hidden_share):
        self.hidden_share = hidden_share
        self.rng = random.Random(3)
        self.feeds = {}

    def hides(self):
        return self.rng.random() < self.hidden_share

    def __call__(self, item):
        value = item.value
        if isinstance(item, shape_cases.Operand) and not self.hides():
            return tf.constant(value)
        shape = None if self.hides() and self.hides() else [None if self.hides() else n for n in value.shape]
        tensor = v1.placeholder(tf.as_dtype(value.dtype), shape)
        self.feeds[tensor.name] = value
        return tensor


def is_observable(tensor):
    """Whether a run can fetch it: it is no handle or reference, and is not in a branch or a loop."""
    is_handle = tensor.dtype in (tf.resource, tf.variant) or tensor.dtype != tensor.dtype.base_dtype
    is_routing = tensor.op.type in ("Switch", "Merge", "Enter")
    return tensor.graph.is_fetchable(tensor.op) and not is_handle and not is_routing


def build_and_run(family, hidden_share):
    """The graph of all the family's cases, and the case and real value of each tensor."""
    new, case_of = Inputs(hidden_share), {}
    with tf.Graph().as_default() as graph:
        for index, case in enumerate(family()):
            with tf.name_scope(f"case{index}"):
                case(new)
            case_of[f"case{index}"] = case
    names = [tensor.name for op in graph.get_operations() for tensor in op.outputs if is_observable(tensor)]
    graph = graph.as_graph_def()
    values = reference.run(graph, names, new.feeds)
    return graph, {
        name: (case_of[name.split("/")[0]], np.asarray(value))
        for name, value in zip(names, values, strict=True)
    }


def inferred_facts(grapnel, graph):
    """The sizes and the values of each tensor of the main graph, as the listing spells them."""
    case = grapnel.save(f"# show: shapes\n{graph}".encode(), "case.pbtxt")
    grapnel.call("plugin", "test", "--update", case.parent)
    listing, facts = case.with_suffix(".expected").read_text(), {}
    for node, comment in re.findall(r"^(\S+) = .*  # (.*)$", listing, re.M):
        outputs = re.findall(r"(?<!x )<([^>]*)>(?:=\[([^\]]*)\])?", comment)
        facts |= {f"{node}:{port}": output for port, output in enumerate(outputs)}
    return facts


def check_claims(name, claims, truths, symbols):
    """A number must be the truth, and a symbol the same size wherever it stands."""
    claims = claims.split(",") if claims else []
    assert len(claims) == len(truths), f"{name}: inferred {claims}, but it is {truths}"
    for claim, truth in zip(claims, truths, strict=True):
        if claim != "?":
            expected = symbols.setdefault(claim, truth) if claim.startswith("?") else int(claim)
            assert truth == expected, f"{name}: inferred {claims}, but it is {truths}"
            assert truth >= 0 or not claim.startswith("?"), f"{name}: {claim} is negative"


@pytest.mark.parametrize("hidden_share", [0, 0.1, 0.25, 0.6])
@pytest.mark.parametrize("family", shape_cases.FAMILIES)
def test_facts_hold(grapnel, family, hidden_share):
    graph, observed = build_and_run(family, hidden_share)
    facts, symbols, left_open = inferred_facts(grapnel, graph), {}, []
    for name, (case, value) in observed.items():
        sizes, values = facts[name]
        if sizes != "*":
            check_claims(name, sizes, value.shape, symbols)
        if values:
            check_claims(name, values, value.ravel().tolist(), symbols)
        if re.search("[?*]", sizes) and not hasattr(case, "has_open_sizes"):
            left_open.append(name)
    if hidden_share == 0:
        assert not left_open


def test_batch_stays_one_symbol(grapnel):
    with tf.Graph().as_default() as graph:
        images = v1.placeholder(tf.float32, [None, 8, 8, 3], name="images")
        x = tf.nn.max_pool2d(tf.nn.conv2d(images, tf.ones([3, 3, 3, 4]), 1, "SAME"), 2, 2, "VALID")
        x = tf.tensordot(tf.reshape(x, [-1, 16, 4]), tf.ones([4, 6]), 1)
        x = tf.matmul(tf.nn.softmax(tf.einsum("bqd,bkd->bqk", x, x)), x)
        x = tf.scan(tf.add, tf.transpose(x, [1, 0, 2]), tf.zeros([tf.shape(x)[0], 6]))
        tf.reshape(tf.transpose(x, [1, 0, 2]), [tf.shape(images)[0], -1], name="out")
    facts = inferred_facts(grapnel, graph.as_graph_def())
    assert facts["out:0"][0] == facts["images:0"][0].replace("8,8,3", "96")
