"""SavedModels and checkpoints: what `default` keeps, what `serving` freezes, and frozen GraphDefs."""

import shutil

import numpy as np
import pytest
import reference
import tensorflow as tf
from reference import assert_same, count_ops, v1
from reference.saved_models import (
    VARIABLE_OPS,
    X_SPEC,
    X,
    counters,
    export,
    meta_graph,
    optimize,
    read_graph,
    refusal,
    remarks,
    saved_keys,
    through_both_loaders,
    wave,
)
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

FREEZING = [["--passes", "freeze_variables,prune"], ["--pipeline", "serving"]]


@tf.custom_gradient
def steep(x):
    return tf.identity(x), lambda upstream: 3 * upstream


class Network(tf.Module):
    """Reads its variables in each of the ways that a handle can travel."""

    def __init__(self, width=3):
        self.weight = tf.Variable(wave(3, width), name="weight")
        self.bias = tf.Variable(wave(3), name="bias")
        self.rows = tf.Variable(wave(5, 3), name="rows")

    @tf.function(experimental_attributes={"_noinline": True})
    def layer(self, x):
        return tf.tanh(x @ self.weight[:, :3] + self.bias)

    @tf.function(input_signature=[X_SPEC])
    def forward(self, x):
        return steep(self.layer(x)) + tf.stop_gradient(self.bias * 2) + tf.gather(self.rows, [4, 1])

    @tf.function(input_signature=[X_SPEC])
    def serve(self, x):
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, self.layer(y)), [0, self.forward(x)])[1]
        y = tf.cond(tf.reduce_sum(x) < 1, lambda: y + self.rows[:2], lambda: y * self.bias)
        y = tf.switch_case(tf.cast(x[1, 2], tf.int32), [lambda: y, lambda: y - self.bias])
        return {"y": y + self.rows.gather_nd([[2], [0]])}


class Counter(tf.Module):
    def __init__(self):
        self.count = tf.Variable(5.0, name="count")
        self.step = tf.Variable(2.0, name="step")

    @tf.function(input_signature=[X_SPEC])
    def advance(self, x):
        return {"y": self.count.assign_add(self.step) + x}

    @tf.function(input_signature=[X_SPEC])
    def peek(self, x):
        return {"y": self.count + x}


class Lookup(tf.Module):
    def __init__(self, vocabulary):
        lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        self.table = tf.lookup.StaticHashTable(lines, 0)
        self.rows = tf.Variable(wave(3, 3))

    @tf.function(input_signature=[X_SPEC])
    def serve(self, x):
        return {"y": x + tf.gather(self.rows, self.table.lookup(tf.constant(["c", "b"])))}


class Memory(tf.Module):
    """Its table is filled by the saver, not by an initializer."""

    def __init__(self):
        self.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        self.table.insert("a", 7.0)
        self.scale = tf.Variable(2.0)

    @tf.function(input_signature=[X_SPEC])
    def serve(self, x):
        return {"y": x * self.scale + self.table.lookup(tf.constant("a"))}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return export(Network(), tmp_path_factory.mktemp("network"))


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    module = Counter()
    signatures = {"serving_default": module.advance, "peek": module.peek}
    return export(module, tmp_path_factory.mktemp("counter"), signatures)


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    vocabulary = tmp_path_factory.mktemp("words") / "words.txt"
    vocabulary.write_text("a\nb\nc\n")
    return export(Lookup(vocabulary), tmp_path_factory.mktemp("lookup"))


def test_default_trains_as_the_original_does(grapnel, network):
    def train(folder):
        model = tf.saved_model.load(str(folder))
        variables = [model.weight, model.bias, model.rows]
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.serve(X)["y"] ** 2)
        gradients = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, variables)]
        for variable, gradient in zip(variables, gradients, strict=True):
            variable.assign_sub(0.1 * gradient)
        return [*gradients, model.forward(X)]

    out = optimize(grapnel, network)
    assert grapnel.report["nodes_after"] < grapnel.report["nodes_before"]
    assert_same(train(network), train(out), 1e-5)


def test_default_keeps_the_saver_and_reads_no_variable(grapnel, counter):
    model = shutil.copytree(counter, grapnel.scratch / "model")
    out = optimize(grapnel, model)
    assert_same(through_both_loaders(model, calls=2), through_both_loaders(out, calls=2))
    next((model / "variables").glob("*.data-*")).write_bytes(b"")
    optimize(grapnel, model)


@pytest.mark.parametrize("flags", FREEZING)
def test_variables_freeze_through_calls_loops_branches_and_gathers(grapnel, network, flags):
    out = optimize(grapnel, network, *flags)
    assert not VARIABLE_OPS & set(count_ops(meta_graph(out).graph_def))
    assert not meta_graph(out).HasField("saver_def")
    assert not (out / "variables").exists()
    assert_same(through_both_loaders(network), through_both_loaders(out), 1e-5)


@pytest.mark.parametrize("flags", FREEZING)
def test_a_counter_still_counts(grapnel, counter, flags):
    out = optimize(grapnel, counter, *flags)
    assert (counters(grapnel)["variables frozen"], counters(grapnel)["variables left"]) == (1, 1)
    assert 'variable "count" stays' in remarks(grapnel)
    assert saved_keys(out) == {"count/.ATTRIBUTES/VARIABLE_VALUE"}
    assert_same([X + 7, X + 9] * 2, through_both_loaders(out, calls=2))
    assert_same([X + 5] * 2, through_both_loaders(out, "peek"))


def test_a_variable_freezes_once_its_writer_is_not_served(grapnel, counter):
    out = optimize(grapnel, counter, "--pipeline", "serving", "--signature", "peek")
    assert not VARIABLE_OPS & set(count_ops(meta_graph(out).graph_def))
    assert_same([X + 5] * 2, through_both_loaders(out, "peek"))


@pytest.mark.parametrize("pipeline", ["default", "serving"])
def test_tables_and_assets_keep_working(grapnel, lookup, pipeline):
    out = optimize(grapnel, lookup, "--pipeline", pipeline)
    assert_same([X + wave(3, 3)[[2, 1]]] * 2, through_both_loaders(out))


def test_the_saver_stays_for_a_table_that_it_fills(grapnel):
    out = optimize(grapnel, export(Memory(), grapnel.scratch / "model"), "--pipeline", "serving")
    assert counters(grapnel)["variables frozen"] == 1
    assert_same([X * 2 + 7] * 2, through_both_loaders(out))


def test_the_largest_variables_stay_past_the_size_limit(grapnel):
    model = export(Network(width=100_000), grapnel.scratch / "model")
    limit = ["--set", "freeze_variables.max_bytes=1000000"]
    out = optimize(grapnel, model, "--pipeline", "serving", *limit)
    assert counters(grapnel)["variables frozen"] == 2
    assert (out / "saved_model.pb").stat().st_size < 1_000_000
    assert_same(through_both_loaders(model), through_both_loaders(out), 1e-5)
    assert '"weight" cannot be frozen: with its 1200000 bytes' in refusal(
        grapnel, model, *limit, out="frozen.pb"
    )


def test_a_frozen_graph_gives_the_values_of_tensorflows_own(grapnel, network):
    printed = grapnel.call("optimize", network, "-o", grapnel.scratch / "frozen.pb")
    served = meta_graph(network).signature_def["serving_default"]
    feed, fetch = served.inputs["x"].name, served.outputs["y"].name
    assert feed in printed
    assert fetch in printed
    loaded = tf.saved_model.load(str(network))
    theirs = convert_variables_to_constants_v2(loaded.signatures["serving_default"], lower_control_flow=False)
    ours = reference.run(read_graph(grapnel.scratch / "frozen.pb"), [fetch], {feed: X})
    assert_same(tf.nest.flatten(theirs(tf.constant(X))), ours, 1e-5)


@pytest.fixture(params=[False, True], ids=["references", "resources"])
def session_model(request, tmp_path):
    """A model that trains in a Session, with Switch/Merge control flow, in both its file forms."""
    with reference.control_flow(functional=False), tf.Graph().as_default(), tf.device("/cpu:0"):
        x = v1.placeholder(tf.float32, [2, 3], "x")
        weight = v1.get_variable("weight", initializer=wave(3, 3), use_resource=request.param)
        bias = v1.get_variable("bias", initializer=wave(3), use_resource=request.param)
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ weight)), [0, x])[1]
        y = tf.cond(v1.is_variable_initialized(bias), lambda: y + bias, lambda: y)
        y = tf.add(y, tf.gather(weight, [2, 0]), name="y")
        train = v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
        # Each variable goes to a shard of its own device.
        with tf.device("/cpu:1"):
            v1.get_variable("unused", initializer=wave(2), use_resource=request.param)
        config = v1.ConfigProto(device_count={"CPU": 2})
        with v1.Session(config=config) as runtime:
            runtime.run(v1.global_variables_initializer())
            runtime.run(train, {x: X})
            saver = v1.train.Saver(sharded=True)
            saver.save(runtime, str(tmp_path / "model"), write_meta_graph=False)
            saver.export_meta_graph(str(tmp_path / "model.meta"), clear_devices=True)
            builder = v1.saved_model.Builder(str(tmp_path / "saved"))
            signature = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            builder.add_meta_graph_and_variables(runtime, ["serve"], signature, clear_devices=True)
            builder.save()
            expected = runtime.run(y, {x: X})
    return expected


def test_session_models_freeze(grapnel, session_model):
    folder = grapnel.scratch
    assert len(list(folder.glob("model.data-*"))) == 2
    flags = ["--checkpoint", folder / "model", "--fetch", "y"]
    frozen = read_graph(optimize(grapnel, folder / "model.meta", *flags, out="frozen.pb"))
    assert not VARIABLE_OPS & set(count_ops(frozen))
    assert_same([session_model], reference.run(frozen, ["y:0"], {"x:0": X}), 1e-5)

    out = optimize(grapnel, folder / "saved", "--pipeline", "serving")
    assert not VARIABLE_OPS & set(count_ops(meta_graph(out).graph_def))
    assert_same([session_model] * 2, through_both_loaders(out), 1e-5)


def checkpointed(grapnel, build):
    """The GraphDef that `build` makes without a saver, and the prefix of its checkpoint."""
    with tf.Graph().as_default() as graph, v1.Session() as runtime:
        build()
        bare = graph.as_graph_def()
        runtime.run(v1.global_variables_initializer())
        return bare, v1.train.Saver().save(runtime, str(grapnel.scratch / "model"))


def test_without_a_saver_a_variable_is_found_by_its_name(grapnel):
    def build():
        tf.square(v1.get_variable("weight", initializer=wave(3)), name="y")

    bare, prefix = checkpointed(grapnel, build)
    frozen = grapnel.optimize(bare, "--checkpoint", prefix, "--pipeline=freeze", fetches=["y"])
    assert_same([wave(3) ** 2], reference.run(frozen, ["y:0"]))


def test_variables_freeze_beside_the_results_of_an_unknown_op(grapnel):
    def build():
        rows = v1.get_variable("rows", initializer=wave(5, 3))
        ids = tf.identity([4, 1], name="ids")
        handle, _ = tf.identity_n([rows.handle, ids])
        parts = [
            tf.raw_ops.ResourceGather(resource=handle, indices=ids, dtype=tf.float32),
            tf.raw_ops.ResourceGatherNd(resource=rows.handle, indices=ids, dtype=tf.float32),
            tf.function(rows.sparse_read)(ids),
        ]
        tf.identity(parts[0] + parts[1] + parts[2], name="y")

    def with_op_of_ids(graph, op):
        next(node for node in graph.node if node.name == "ids").op = op
        return graph

    bare, prefix = checkpointed(grapnel, build)
    flags = ["--checkpoint", prefix, "--pipeline=freeze"]
    frozen = grapnel.optimize(with_op_of_ids(bare, "AcmeTokenize"), *flags, fetches=["y"])
    rows = wave(5, 3)
    expected = rows[[4, 1]] + rows[4, 1] + rows[[4, 1]]
    assert_same([expected], reference.run(with_op_of_ids(frozen, "Identity"), ["y:0"]))


def test_a_function_is_copied_for_only_so_many_mixes_of_frozen_arguments(grapnel):
    def build():
        handles = [v1.get_variable(name, initializer=1.0).handle for name in ("fixed", "written")]
        results = [tf.raw_ops.AssignVariableOp(resource=handles[1], value=2.0)]
        ignore = tf.function(lambda *unread: 0.0).get_concrete_function(*[tf.TensorSpec([], tf.resource)] * 9)
        ignore.add_to_graph()
        for mix in range(1, 258):
            arguments = [handles[1 - (mix >> bit & 1)] for bit in range(9)]
            results += tf.raw_ops.StatefulPartitionedCall(args=arguments, Tout=[tf.float32], f=ignore)
        tf.group(results, name="y")

    bare, prefix = checkpointed(grapnel, build)
    flags = ["--checkpoint", prefix, "--fetch=y", "--passes=freeze_variables"]
    assert "more than 256 copies" in refusal(grapnel, grapnel.save(bare), *flags)


def test_a_signature_that_cannot_be_frozen_is_refused(grapnel, counter, lookup):
    assert 'the variable "count" cannot be frozen' in refusal(grapnel, counter, out="frozen.pb")
    assert 'HashTableV2 "hash_table" cannot be frozen' in refusal(grapnel, lookup, out="frozen.pb")


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.data-*", lambda path: path.unlink()),
        ("*.data-*", lambda path: path.write_bytes(path.read_bytes()[:8])),
        ("*.data-*", lambda path: path.write_bytes(b"\1" + path.read_bytes()[1:])),
        ("*.index", lambda path: path.unlink()),
        ("*.index", lambda path: path.write_bytes(b"\1" + path.read_bytes()[1:])),
    ],
    ids=["missing shard", "short shard", "corrupt shard", "missing index", "corrupt index"],
)
def test_a_damaged_checkpoint_is_named(grapnel, network, pattern, damage):
    model = shutil.copytree(network, grapnel.scratch / "model")
    file = next((model / "variables").glob(pattern))
    damage(file)
    assert file.name in refusal(grapnel, model, "--pipeline", "serving")


@pytest.mark.parametrize(
    ("weight", "cause"),
    [
        (None, 'no variable is saved as "weight/'),
        (wave(3, 4), "has the shape [3,4], not [3,3]"),
        (wave(3, 3).astype(np.float64), "is of another type"),
    ],
)
def test_the_checkpoint_of_another_model_is_refused(grapnel, network, weight, cause):
    values = {"bias": wave(3), "rows": wave(5, 3), "weight": weight}
    other = {name: tf.Variable(value) for name, value in values.items() if value is not None}
    prefix = tf.train.Checkpoint(**other).write(str(grapnel.scratch / "other"))
    error = refusal(grapnel, network, "--checkpoint", prefix, out="frozen.pb")
    assert cause in error
    assert '"weight' in error


@pytest.mark.parametrize(("flag", "variables"), [("--feed=read", 0), ("--keep=read", 1)])
def test_a_read_that_is_fed_or_kept_is_not_made_another_op(grapnel, flag, variables):
    with tf.Graph().as_default() as graph:
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="v", name="v")
        tf.negative(tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32, name="read"), "out")
    prefix = str(grapnel.scratch / "checkpoint")
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=["v"], shape_and_slices=[""], tensors=[2.0])
    flags = ["--pipeline=serving", "--checkpoint", prefix, flag]
    ops = [node.op for node in grapnel.optimize(graph.as_graph_def(), *flags, fetches=["out"]).node]
    assert ops.count("VarHandleOp") == ops.count("ReadVariableOp") == variables and "Neg" in ops
