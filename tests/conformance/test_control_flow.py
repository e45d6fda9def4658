"""Inlining and control-flow simplification against TensorFlow: values, effects and gradients."""

import contextlib
import json
import random

import numpy as np
import pytest
import tensorflow as tf
from reference import assert_same, control_flow, count_ops, run, start, v1
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

PASSES = [
    "inline_functions",
    "constant_folding",
    "control_flow_simplification",
    "common_subgraph_elimination",
    "dependency_simplification",
    "prune",
]
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase", "Switch", "Merge")
LOOPS = ("While", "StatelessWhile", "LoopCond")
X = np.float32([[0.5, -1], [2, 0.25]])
both_forms = pytest.mark.parametrize("functional", [False, True], ids=["switch_merge", "functional"])


@pytest.fixture
def pipeline(tmp_path):
    path = tmp_path / "pipeline.json"
    path.write_text(json.dumps({"passes": [{"repeat": PASSES, "max_rounds": 12}]}))
    return f"--pipeline={path}"


@contextlib.contextmanager
def building(functional=True):
    with control_flow(functional), tf.Graph().as_default() as graph:
        yield graph, v1.placeholder(tf.float32, [2, 2], name="x")


def check(grapnel, pipeline, graph, *feeds):
    """Optimizes for `out`, which must be as before for each of `feeds`. Returns the ops left."""
    interface = {"fetches": ["out"], "feeds": list(feeds[0])}
    optimized = grapnel.optimize(graph, pipeline, **interface)
    for feed in feeds:
        assert_same(run(graph, ["out:0"], feed), run(optimized, ["out:0"], feed))
    assert grapnel.optimize(optimized, pipeline, **interface) == optimized
    return count_ops(optimized)


def total(ops, names):
    return sum(ops[name] for name in names)


def test_effects_of_calls_keep_their_order(grapnel, pipeline):
    with building() as (graph, x):
        state = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 2], shared_name="state")

        @tf.function
        def step(handle, digit):
            old = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
            tf.raw_ops.AssignVariableOp(resource=handle, value=old * 10 + digit)
            return digit + 1

        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=state, value=x)]):
            first = step(state, tf.constant(1.0))
        with tf.control_dependencies([step(state, step(state, first))]):
            tf.raw_ops.ReadVariableOp(resource=state, dtype=tf.float32, name="out")
    optimized = grapnel.optimize(graph.as_graph_def(), pipeline, fetches=["out"], feeds=["x"])
    assert total(count_ops(optimized), CALLS) == 0
    assert_same([X * 1000 + 123], run(optimized, ["out:0"], {"x:0": X}))


def test_calls_stay_in_their_branch_and_loop(grapnel, pipeline):
    seven = tf.function(lambda unused: tf.fill([2, 2], 7.0))
    with building(functional=False) as (graph, x):
        n = v1.placeholder(tf.int32, [], name="n")
        start_value = tf.cond(n > 1, lambda: seven(x), lambda: x)
        loop = tf.while_loop(lambda i, h: i < n, lambda i, h: (i + 1, h + seven(h)), [0, start_value])
        tf.identity(loop[1], name="out")
    feeds = [{"x:0": X, "n:0": n} for n in (0, 1, 3)]
    assert total(check(grapnel, pipeline, graph.as_graph_def(), *feeds), CALLS) == 0


@both_forms
@pytest.mark.parametrize("flag", [False, True])
def test_constant_flag_selects_nested_branches(grapnel, pipeline, functional, flag):
    with building(functional) as (graph, x):
        training = v1.placeholder(tf.bool, [], name="training")

        def noisy():
            grown = tf.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, h * x), [0, x])[1]
            return tf.cond(training, lambda: tf.exp(grown), lambda: tf.sin(grown))

        tf.identity(tf.cond(training, noisy, lambda: tf.ones([2, 2])), name="out")
    graph = graph.as_graph_def()
    fixed = f"--constant=training={str(flag).lower()}"
    optimized = grapnel.optimize(graph, pipeline, fixed, fetches=["out"], feeds=["x"])
    expected = run(graph, ["out:0"], {"x:0": X, "training:0": flag})
    assert_same(expected, run(optimized, ["out:0"], {"x:0": X}))
    ops = count_ops(optimized)
    assert (ops["Sin"], ops["Exp"], total(ops, LOOPS)) == (0, flag, flag)


@pytest.mark.parametrize("index", [-1, 0, 1, 7])
def test_constant_branch_index(grapnel, pipeline, index):
    with building() as (graph, x):
        branches = [lambda: -x, lambda: tf.exp(x), lambda: x * x]
        tf.identity(tf.switch_case(tf.constant(index), branches), name="out")
    assert total(check(grapnel, pipeline, graph.as_graph_def(), {"x:0": X}), BRANCHES) == 0


def test_fetched_dead_tensor_stays_an_error(grapnel, pipeline):
    with building(functional=False) as (graph, x):
        tf.exp(tf.raw_ops.Switch(data=x, pred=False)[1], name="out")
    optimized = grapnel.optimize(graph.as_graph_def(), pipeline, fetches=["out"], feeds=["x"])
    with start(optimized) as runtime, pytest.raises(tf.errors.InvalidArgumentError):
        runtime.run("out:0", {"x:0": X})


@both_forms
def test_loop_that_never_runs(grapnel, pipeline, functional):
    with building(functional) as (graph, x):
        loop = tf.while_loop(lambda i, h: i < 0, lambda i, h: (i + 1, h @ h), [0, x])
        tf.identity(loop[1], name="out")
    assert total(check(grapnel, pipeline, graph.as_graph_def(), {"x:0": X}), LOOPS) == 0


@both_forms
@pytest.mark.parametrize("trips", [1, 2])
def test_only_a_loop_of_one_trip_becomes_its_body(grapnel, pipeline, functional, trips):
    with building(functional) as (graph, x):

        def body(i, a, b, grown):
            return i + 2, b, tf.tanh(a @ x) + tf.cast(i, tf.float32), tf.concat([grown, b], 0)

        shapes = [tf.TensorShape(each) for each in ([], [2, 2], [2, 2], [None, 2])]
        i, *rest = tf.while_loop(lambda i, *_: i < 2 + 2 * trips, body, [3, x, -x, x], shapes)
        again = tf.while_loop(lambda go, _: go, lambda _, h: (False, h * x), [True, rest[0]])[1]
        tf.multiply(tf.concat([*rest, again], 0), tf.cast(i, tf.float32), name="out")
    ops = check(grapnel, pipeline, graph.as_graph_def(add_shapes=True), {"x:0": X})
    assert total(ops, LOOPS) == trips - 1


def once(step, x):
    return tf.while_loop(lambda i, _: i < 1, lambda i, h: (i + 1, step(h)), [0, x])[1]


LOOPS_OF_ONE_TRIP_THAT_STAY = {
    "gradient": lambda x, flag: tf.gradients(once(lambda h: tf.sin(h) * h, x), x)[0],
    "nested": lambda x, flag: once(lambda h: once(tf.sin, h), x),
    "around_a_branch": lambda x, flag: once(lambda h: tf.cond(flag, lambda: -h, lambda: h * h), x),
    "in_a_branch": lambda x, flag: tf.cond(flag, lambda: once(lambda h: tf.ones([2, 2]), x), lambda: x),
    "tensor_array": lambda x, flag: tf.map_fn(tf.sin, x[:1]),
}


@pytest.mark.parametrize("kind", LOOPS_OF_ONE_TRIP_THAT_STAY)
def test_frame_of_one_trip_stays(grapnel, pipeline, kind):
    with building(functional=False) as (graph, x):
        tf.identity(LOOPS_OF_ONE_TRIP_THAT_STAY[kind](x, v1.placeholder(tf.bool, [], "flag")), name="out")
    graph = graph.as_graph_def()
    ops = check(grapnel, pipeline, graph, *({"x:0": X, "flag:0": flag} for flag in (False, True)))
    assert ops["LoopCond"] == count_ops(graph)["LoopCond"]


@both_forms
def test_unread_variables_go_and_invariants_leave(grapnel, pipeline, functional):
    with building(functional) as (graph, x):

        def body(i, j, unread, h):
            return i + 1, j + 1, tf.sin(unread), h * tf.tanh(x @ x) + tf.cast(j, tf.float32)

        tf.identity(tf.while_loop(lambda i, *_: i < 3, body, [0, 0, x, x])[3], name="out")
    ops = check(grapnel, pipeline, graph.as_graph_def(), {"x:0": X})
    assert (ops["Sin"], ops["AddV2"]) == (0, 2)
    optimized = grapnel.optimize(graph.as_graph_def(), pipeline, fetches=["out"], feeds=["x"])
    assert [list(n.input) for n in optimized.node if n.op == "MatMul"] == [["x", "x"]]


@both_forms
def test_loop_of_no_trips_gains_no_error(grapnel, pipeline, functional):
    with building(functional) as (graph, x):
        n, row = (v1.placeholder(tf.int32, [], name=name) for name in ("n", "row"))
        loop = tf.while_loop(lambda i, h: i < n, lambda i, h: (i + 1, h + tf.gather(x, row)), [0, x])
        tf.identity(loop[1], name="out")
    feeds = [{"x:0": X, "n:0": n, "row:0": row} for n, row in ((0, 9), (2, 1))]
    check(grapnel, pipeline, graph.as_graph_def(), *feeds)


@both_forms
def test_effects_in_a_loop_run_on_each_trip(grapnel, pipeline, functional):
    with building(functional) as (graph, x):
        state = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 2], shared_name="state")

        def body(i, h):
            with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=state, value=h)]):
                return i + 1, h * 2

        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=state, value=x)]):
            loop = tf.while_loop(lambda i, h: i < 3, body, [0, x])
        with tf.control_dependencies([loop[0]]):
            tf.raw_ops.ReadVariableOp(resource=state, dtype=tf.float32, name="out")
    check(grapnel, pipeline, graph.as_graph_def(), {"x:0": X})


class Recurrent(tf.Module):
    def __init__(self):
        self.weight = tf.Variable(X.T / 2)

    @tf.function(input_signature=[tf.TensorSpec([2, 2])])
    def __call__(self, x):
        @tf.custom_gradient
        def halved_slope(h):
            return tf.identity(h), lambda slope: slope / 2

        cell = tf.function(lambda h: tf.tanh(halved_slope(h) @ self.weight))

        def body(i, unread, h):
            h = tf.cond(i > 0, lambda: cell(h), lambda: (h * x) @ self.weight)
            return i + 1, unread.write(i, h), h

        return tf.while_loop(lambda i, *_: i < 3, body, [0, tf.TensorArray(tf.float32, 3), x])[2]


@both_forms
def test_frozen_recurrent_model(grapnel, pipeline, functional):
    model = Recurrent()
    traced = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec([2, 2], name="x"))
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=not functional)
    with frozen.graph.as_default():
        tf.identity(frozen.outputs[0], name="out")
    ops = check(grapnel, pipeline, frozen.graph.as_graph_def(), {"x:0": X})
    assert total(ops, CALLS) == 0
    if functional:
        assert ops["TensorListSetItem"] == 0


def test_saved_model_keeps_its_gradients(grapnel, pipeline, tmp_path):
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=True)
    tf.saved_model.save(Recurrent(), str(tmp_path / "in"), options=options)
    report = tmp_path / "report.json"
    grapnel.call("optimize", tmp_path / "in", "-o", tmp_path / "out", pipeline, "--report", report)
    assert "calls inlined" in report.read_text()
    assert "unused loop variables removed" in report.read_text()

    def slopes(folder):
        model, x = tf.saved_model.load(str(folder)), tf.constant(X)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = model(x)
        return [y, *tape.gradient(y, [x, model.weight])]

    assert_same(slopes(tmp_path / "in"), slopes(tmp_path / "out"), tolerance=1e-6)


def random_code(rng, values, flags, state, depth):
    """A tensor computed from `values` by nested calls, branches and loops that hold effects."""

    def pick():
        return rng.choice(values)

    def nested(more=()):
        return random_code(rng, [*values, *more], flags, state, depth - 1)

    kind = rng.choice(["leaf", "call", "cond", "loop", "loop", "effect"]) if depth else "leaf"
    if kind == "call":
        return tf.function(lambda a, b: a - tf.sin(b) if depth % 2 else tf.ones([2, 2]))(nested(), pick())
    if kind == "cond":
        return tf.cond(rng.choice([*flags, tf.constant(True), tf.constant(False)]), nested, nested) + pick()
    if kind == "effect":
        with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=state, value=tf.ones([]))]):
            return tf.identity(nested())
    if kind == "loop":
        limit = rng.choice([0, 2, 3, tf.cast(flags[0], tf.int32)])

        def body(i, j, a, b):
            last = rng.choice([lambda: b, lambda: a, lambda: nested([a, b])])()
            return i + 1, j + rng.choice([1, 2]), nested([a, b]) + tf.cast(j, tf.float32), last

        return rng.choice(tf.while_loop(lambda i, *_: i < limit, body, [0, 0, pick(), pick()])[2:])
    return rng.choice([tf.add, tf.subtract])(pick(), rng.choice([pick(), tf.abs(pick()), 0.5]))


@both_forms
@pytest.mark.parametrize("seed", range(8))
def test_random_control_flow(grapnel, pipeline, functional, seed):
    rng = random.Random(seed)
    with building(functional) as (graph, x):
        flag = v1.placeholder(tf.bool, [], name="flag")
        state = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="state")
        tf.raw_ops.AssignVariableOp(resource=state, value=0.0, name="reset")
        values = [x, tf.constant(X)]
        for _ in range(2):
            values.append(random_code(rng, values, [flag], state, depth=3))
        tf.add(values[-1], values[-2], name="out")

    def observe(graph):
        with start(graph) as runtime:
            runtime.run("reset")
            return [runtime.run("out:0", {"x:0": X, "flag:0": value}) for value in (False, True)]

    graph = graph.as_graph_def()
    interface = {"fetches": ["out", "reset"], "feeds": ["x", "flag"]}
    optimized = grapnel.optimize(graph, pipeline, **interface)
    assert_same(observe(graph), observe(optimized), tolerance=1e-5)
    assert grapnel.optimize(optimized, pipeline, **interface) == optimized


@pytest.mark.parametrize("skipped", ["branch", "loop", "second_trip"])
def test_effect_runs_though_only_skipped_code_reads_it(grapnel, pipeline, skipped):
    with building(functional=False) as (graph, x):
        state = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 2], shared_name="state")
        tf.raw_ops.AssignVariableOp(resource=state, value=X, name="reset")
        tf.raw_ops.ReadVariableOp(resource=state, dtype=tf.float32, name="read")
        with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=state, value=x)]):
            updated = tf.identity(x)
        if skipped == "branch":
            result = tf.cond(tf.constant(False), lambda: -updated, lambda: x)
        elif skipped == "second_trip":
            result = tf.while_loop(lambda i, *_: i < 1, lambda i, a, b: (i + 1, b, b * updated), [0, x, x])[1]
        else:
            result = tf.while_loop(lambda i, h: i < 0, lambda i, h: (i + 1, h * updated), [0, x])[1]
        tf.identity(result, name="out")
    graph = graph.as_graph_def()
    optimized = grapnel.optimize(graph, pipeline, fetches=["reset", "out", "read"], feeds=["x"])
    for version in (graph, optimized):
        with start(version) as runtime:
            runtime.run("reset")
            runtime.run("out:0", {"x:0": X})
            assert_same([X + X], [runtime.run("read:0")])


@pytest.mark.parametrize("leaf", ["r = _Retval(x) {index: 0}", "y = Neg(x) r = _Retval(y) {index: 0}"])
def test_calls_that_double_at_each_depth_end_soon(grapnel, tmp_path, leaf):
    lines = ["x = Placeholder() {dtype: float}", "out = PartitionedCall(x) {f: @f60, Tout: [float]}"]
    lines.append(f"function f0 {{ x = _Arg() {{T: float, index: 0}} {leaf} }}")
    for depth in range(60):
        call = f"{{f: @f{depth}, Tout: [float]}}"
        lines.append(f"function f{depth + 1} {{ x = _Arg() {{T: float, index: 0}}")
        lines.append(
            f"a = PartitionedCall(x) {call} b = PartitionedCall(a) {call} r = _Retval(b) {{index: 0}} }}"
        )
    source, out = grapnel.save("\n".join(lines).encode(), "in.graph"), tmp_path / "out.pb"
    grapnel.call("optimize", source, "-o", out, "--passes=inline_functions", "--fetch=out")
    assert out.stat().st_size < 1 << 23
