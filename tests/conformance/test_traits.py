"""The claims of tools/op_traits.py, and the wrong results that passes gave without them."""

import re

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from models.traps import build, f32, raw, wave
from reference import ROOT, assert_same, count_ops, run, start, v1

TABLE = {line.split("(")[0]: line for line in (ROOT / "host/ops/tensorflow_ops.txt").read_text().splitlines()}
ONE = f32([[[[1]]]])
WINDOW = {"strides": [1] * 4, "padding": "VALID"}

# Ops with nothing to compute on the tensor [[[[2]]]], which tempts a kernel to hand its input on.
IDLE = {
    "AddN": lambda x: raw.AddN(inputs=[x]),
    "AvgPool": lambda x: raw.AvgPool(value=x, ksize=[1] * 4, **WINDOW),
    "BatchMatMulV2": lambda x: raw.BatchMatMulV2(x=x, y=ONE),
    "BiasAdd": lambda x: raw.BiasAdd(value=x, bias=f32([0])),
    "BroadcastTo": lambda x: raw.BroadcastTo(input=x, shape=[1] * 4),
    "Cast": lambda x: raw.Cast(x=x, DstT=tf.float32),
    "ClipByValue": lambda x: raw.ClipByValue(t=x, clip_value_min=-9.0, clip_value_max=9.0),
    "ConcatV2": lambda x: raw.ConcatV2(values=[x, np.zeros([0, 1, 1, 1], np.float32)], axis=0),
    "Conv2D": lambda x: raw.Conv2D(input=x, filter=ONE, **WINDOW),
    "DeepCopy": lambda x: raw.DeepCopy(x=x),
    "DepthwiseConv2dNative": lambda x: raw.DepthwiseConv2dNative(input=x, filter=ONE, **WINDOW),
    "Fill": lambda x: raw.Fill(dims=np.zeros(0, np.int32), value=tf.reshape(x, [])),
    "GatherNd": lambda x: raw.GatherNd(params=x, indices=np.zeros(0, np.int32)),
    "GatherV2": lambda x: raw.GatherV2(params=x, indices=[0], axis=0),
    "MaxPool": lambda x: raw.MaxPool(input=x, ksize=[1] * 4, **WINDOW),
    "Mul": lambda x: raw.Mul(x=x, y=1.0),
    "Pack": lambda x: raw.Pack(values=[x]),
    "Pad": lambda x: raw.Pad(input=x, paddings=[[0, 0]] * 4),
    "Relu": lambda x: raw.Relu(features=x),
    "ResizeBilinear": lambda x: raw.ResizeBilinear(images=x, size=[1, 1]),
    "ResizeNearestNeighbor": lambda x: raw.ResizeNearestNeighbor(images=x, size=[1, 1]),
    "Reshape": lambda x: raw.Reshape(tensor=x, shape=[1]),
    "Select": lambda x: raw.Select(condition=True, x=x, y=ONE),
    "SelectV2": lambda x: raw.SelectV2(condition=True, t=x, e=ONE),
    "Snapshot": lambda x: raw.Snapshot(input=x),
    "Squeeze": lambda x: raw.Squeeze(input=x),
    "StopGradient": lambda x: raw.StopGradient(input=x),
    "Sum": lambda x: raw.Sum(input=x, axis=0),
    "Tile": lambda x: raw.Tile(input=x, multiples=[1] * 4),
    "Transpose": lambda x: raw.Transpose(x=x, perm=[1, 0, 2, 3]),
    "UnsortedSegmentSum": lambda x: raw.UnsortedSegmentSum(data=x, segment_ids=[0], num_segments=1),
}


def read_across_update(keep):
    """What `keep` makes of a variable that holds 2, read after the variable has become 3."""

    def body(x):
        ref = raw.Assign(ref=raw.VariableV2(shape=x.shape, dtype=x.dtype), value=x + x)
        kept = keep(tf.identity(ref))
        with tf.control_dependencies([kept]):
            update = raw.AssignAdd(ref=ref, value=x)
        with tf.control_dependencies([update]):
            return tf.negative(kept)

    return build(body, x=ONE)


@pytest.mark.parametrize("op", IDLE)
def test_fresh_ops_copy_and_views_share(grapnel, op):
    graph, feeds, fetches = read_across_update(IDLE[op])
    [value] = run(graph, fetches, feeds)
    if re.search(r" fresh\b", TABLE[op]):
        assert value == -2
    if " view(" in TABLE[op]:
        assert value == -3
    assert_same([value], run(grapnel.optimize(graph, fetches=fetches, feeds=feeds), fetches, feeds))

    graph, feeds, fetches = read_across_update(lambda x: IDLE[op](x) * 1.0)
    assert run(grapnel.optimize(graph, fetches=fetches, feeds=feeds), fetches, feeds) == [-2]


def test_a_copy_of_a_view_outlasts_an_in_place_op(grapnel):
    def body(x):
        y = x + x
        copy = tf.transpose(y) * 1.0
        with tf.control_dependencies([copy]):
            changed = raw.InplaceAdd(x=y, i=[0], v=f32([[10, 10]]))
        with tf.control_dependencies([changed]):
            return tf.negative(copy)

    graph, feeds, fetches = build(body, x=f32([[1, 2]]))
    assert_same(
        [f32([[-2], [-4]])], run(grapnel.optimize(graph, fetches=fetches, feeds=feeds), fetches, feeds)
    )


def test_two_reads_keep_the_update_between_them(grapnel):
    def body(x):
        ref = raw.Assign(ref=raw.VariableV2(shape=[], dtype=x.dtype), value=x + x)
        read = tf.identity(ref)
        before = -read
        with tf.control_dependencies([before]):
            update = raw.AssignAdd(ref=ref, value=x)
        with tf.control_dependencies([update]):
            return read + before

    graph, feeds, fetches = build(body, x=f32(1))
    assert run(grapnel.optimize(graph, fetches=fetches, feeds=feeds), fetches, feeds) == [3 - 2]


def test_a_buffer_is_followed_through_a_resource_variable(grapnel):
    def stored_and_copied(x):
        handle = raw.VarHandleOp(dtype=x.dtype, shape=x.shape, shared_name="kept")
        with tf.control_dependencies([raw.AssignVariableOp(resource=handle, value=x)]):
            return raw.ReadVariableOp(resource=handle, dtype=x.dtype) * 1.0

    graph, feeds, fetches = read_across_update(stored_and_copied)
    assert run(grapnel.optimize(graph, fetches=fetches, feeds=feeds), fetches, feeds) == [-2]


SITES = {
    "known branch": lambda f, a, b: tf.cond(tf.constant(True), lambda: f(a, b), lambda: (a, b)),
    "branch": lambda f, a, b: tf.cond(a > 0, lambda: f(a, b), lambda: (a, b)),
    "call": lambda f, a, b: tf.function(f, autograph=False)(a, b),
    "loop": lambda f, a, b: tf.while_loop(lambda x, _: x < 3, f, (a, b)),
    "skipped loop": lambda f, a, b: tf.while_loop(lambda *_: False, f, (a, b)),
}


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("effect", ["draw within", "write before"])
def test_one_result_runs_no_effect_of_another(grapnel, site, effect):
    def function(a, b):
        return a + 1, b + tf.random.uniform([], seed=3) if effect == "draw within" else b

    with tf.Graph().as_default() as built:
        x = y = v1.placeholder(tf.float32, [], "x")
        count = v1.Variable(f32(0), use_resource=True)
        if effect == "write before":
            with tf.control_dependencies([count.assign_add(1.0)]):
                y = tf.sin(x)
        first, second = SITES[site](function, x, y)
        fetches = [tf.identity(first).name, tf.identity(second if effect == "draw within" else count).name]

    def one_by_one(graph):
        with start(graph) as runtime:
            runtime.run(count.initializer.name)
            return [runtime.run(fetch, {"x:0": 1}) for fetch in fetches]

    graph = built.as_graph_def()
    assert one_by_one(grapnel.optimize(graph, fetches=[count.initializer.name, *fetches])) == one_by_one(
        graph
    )


@pytest.mark.usefixtures("switch_and_merge")
def test_a_loop_reads_a_variable_on_each_trip(grapnel):
    def body(x):
        ref = raw.Assign(ref=raw.VariableV2(shape=[], dtype=x.dtype), value=x + x)
        read = tf.identity(ref)

        def trip(i, total):
            with tf.control_dependencies([total]):
                square = tf.square(read)
            with tf.control_dependencies([square]):
                update = raw.AssignAdd(ref=ref, value=1.0)
            with tf.control_dependencies([update]):
                return i + 1, total + square

        return tf.while_loop(lambda i, _: i < 3, trip, [0, 0.0], parallel_iterations=1)[1]

    graph, feeds, fetches = build(body, x=f32(1))
    optimized = grapnel.optimize(graph, fetches=fetches, feeds=feeds)
    assert run(graph, fetches, feeds) == run(optimized, fetches, feeds) == [4 + 9 + 16]


RANKED = {
    "ArgMax": lambda x, n: raw.ArgMax(input=x, dimension=1),
    "ArgMin": lambda x, n: raw.ArgMin(input=x, dimension=1),
    "MirrorPad": lambda x, n: raw.MirrorPad(input=x, paddings=[[1, 0]] * n, mode="REFLECT"),
    "Pad": lambda x, n: raw.Pad(input=x, paddings=[[1, 0]] * n),
    "PadV2": lambda x, n: raw.PadV2(input=x, paddings=[[1, 0]] * n, constant_values=1.0),
    "ReverseSequence": lambda x, n: raw.ReverseSequence(input=x, seq_lengths=np.array([1, 1]), seq_dim=1),
    "ReverseV2": lambda x, n: raw.ReverseV2(tensor=x, axis=list(range(0, n, 2))),
    "Slice": lambda x, n: raw.Slice(input=x, begin=[1] * n, size=[1] * n),
    "StridedSlice": lambda x, n: raw.StridedSlice(input=x, begin=[0] * n, end=[2] * n, strides=[2] * n),
    "Where": lambda x, n: raw.Where(condition=x),
}


@pytest.mark.parametrize("op", RANKED)
def test_a_kernel_stops_at_its_stated_rank(op):
    most = int(re.search(r"rank <= (\d+)", TABLE[op])[1])
    RANKED[op](wave(*[2] * most), most)
    with pytest.raises(tf.errors.OpError):
        RANKED[op](wave(*[2] * (most + 1)), most + 1)


def counting_site(site, awaited_by, reader):
    """`y` runs a function that counts in a variable. `out` reads its first result, or waits for it."""
    floats = 'attr {key: "T" value {type: DT_FLOAT}}'
    dtype = 'attr {key: "dtype" value {type: DT_FLOAT}}'
    types = """attr {key: "Tin" value {list {type: [DT_FLOAT, DT_RESOURCE]}}}
               attr {key: "Tout" value {list {type: [DT_FLOAT, DT_FLOAT]}}} input: ["x", "v"]"""
    sites = {
        "call": f'op: "StatefulPartitionedCall" {types} attr {{key: "f" value {{func {{name: "f"}}}}}}',
        "branch": f"""op: "If" input: "yes" {types} attr {{key: "Tcond" value {{type: DT_BOOL}}}}
            attr {{key: "then_branch" value {{func {{name: "f"}}}}}}
            attr {{key: "else_branch" value {{func {{name: "f"}}}}}}
            attr {{key: "_lower_using_switch_merge" value {{b: true}}}}""",
    }

    def if_awaited(who, text):
        return text if who in awaited_by else ""

    text = f"""
        node {{name: "x" op: "Placeholder" {dtype}}}
        node {{name: "yes" op: "Const" attr {{key: "dtype" value {{type: DT_BOOL}}}}
               attr {{key: "value" value {{tensor {{dtype: DT_BOOL tensor_shape {{}} bool_val: true}}}}}}}}
        node {{name: "v" op: "VarHandleOp" {dtype} attr {{key: "shape" value {{shape {{}}}}}}
               attr {{key: "shared_name" value {{s: "v"}}}}}}
        node {{name: "init" op: "AssignVariableOp" input: ["v", "x"] {dtype}}}
        node {{name: "count" op: "ReadVariableOp" input: "v" {dtype}}}
        node {{name: "y" {sites[site]}}}
        node {{name: "out" op: "Neg" input: {'"y"' if reader == "data" else '["x", "^y"]'} {floats}}}
        library {{function {{
          signature {{name: "f" is_stateful: true {if_awaited("control", 'control_output: "add"')}
            input_arg {{name: "a" type: DT_FLOAT}} input_arg {{name: "v" type: DT_RESOURCE}}
            output_arg {{name: "first" type: DT_FLOAT}} output_arg {{name: "second" type: DT_FLOAT}}}}
          node_def {{name: "add" op: "AssignAddVariableOp" input: ["v", "a"] {dtype}}}
          node_def {{name: "sin" op: "Sin" input: "a" {if_awaited("first", 'input: "^add"')} {floats}}}
          node_def {{name: "cos" op: "Cos" input: "a" {if_awaited("second", 'input: "^add"')} {floats}}}
          ret {{key: "first" value: "sin:y:0"}} ret {{key: "second" value: "cos:y:0"}}
          {if_awaited("control", 'control_ret {key: "add" value: "add"}')}}}}}
        versions {{producer: 1800}}"""
    return text_format.Parse(text, v1.GraphDef())


@pytest.mark.parametrize("site", ["call", "branch"])
@pytest.mark.parametrize("awaited_by", ["", "control", "second", "first second", "control first second"])
@pytest.mark.parametrize("reader", ["data", "control"])
def test_an_effect_runs_when_tensorflow_would_run_it(grapnel, site, awaited_by, reader):
    def count(graph):
        with start(graph) as runtime:
            runtime.run("init", {"x:0": 0})
            runtime.run("out:0", {"x:0": 1})
            return runtime.run("count:0")

    graph = counting_site(site, awaited_by, reader)
    optimized = grapnel.optimize(graph, fetches=["init", "out", "count"])
    assert count(optimized) == count(graph)
    if awaited_by == "control first second":
        assert not optimized.library.function


def test_the_initializer_draws_no_masks_of_the_step(grapnel):
    with tf.Graph().as_default() as step:
        y = v1.placeholder(tf.float32, [256, 32], "x")
        for layer in range(10):
            weights = v1.Variable(wave(32, 32, phase=layer) / 6)
            y = tf.nn.dropout(y + tf.tanh(y @ weights), 0.25, seed=layer + 1)
        loss = tf.reduce_mean(y * y)
        with tf.control_dependencies([v1.train.AdamOptimizer(0.01).minimize(loss, gate_gradients=2)]):
            tf.identity(loss, "loss")
        tf.group(v1.global_variables_initializer(), name="init")

    def first_loss(graph):
        with start(graph) as runtime:
            runtime.run("init")
            return runtime.run(["loss:0"], {"x:0": wave(256, 32)})

    graph = step.as_graph_def()
    fitted = grapnel.optimize(graph, "--pipeline=memory", "--memory-limit=450KiB", fetches=["init", "loss"])
    assert count_ops(fitted).total() > count_ops(grapnel.optimize(graph, fetches=["init", "loss"])).total()
    assert_same(first_loss(graph), first_loss(fitted), tolerance=1e-6)
