"""Frozen GraphDefs of models that hold training code, and what the flags do to their interface."""

import subprocess

import numpy as np
import pytest
import reference
import tensorflow as tf
from reference import assert_same, v1
from reference.saved_models import (
    VARIABLE_OPS,
    X_SPEC,
    X,
    export,
    export_function,
    export_session,
    meta_graph,
    old_session,
    ops_of,
    optimize,
    read_graph,
    refusal,
    remarks,
    serve,
    through_both_loaders,
    through_objects,
    wave,
)
from tensorflow.python.distribute.sharded_variable import ShardedVariable

WRITES = {"Assign", "AssignSub", "AssignSubVariableOp", "AssignVariableOp"}


def run_frozen(path, model, x=X):
    served = meta_graph(model).signature_def["serving_default"]
    return reference.run(read_graph(path), [served.outputs["y"].name], {served.inputs["x"].name: x})


def centred(x, training, resource):
    """Subtracts the batch's mean and updates a moving one, or subtracts that."""
    mean = v1.get_variable("mean", initializer=wave(3), use_resource=resource)

    def learn():
        with tf.control_dependencies([v1.assign_sub(mean, 0.1 * (mean - tf.reduce_mean(x, 0)))]):
            return x - tf.reduce_mean(x, 0)

    return tf.identity(v1.cond(training, learn, lambda: x - mean), name="y")


@pytest.mark.parametrize("resource", [False, True], ids=["references", "resources"])
@pytest.mark.parametrize("flag", ["fed", "stored"])
@pytest.mark.parametrize("training", [False, True])
def test_a_flag_decides_what_is_written(grapnel, resource, flag, training):
    with old_session() as runtime:
        inputs = {"x": v1.placeholder(tf.float32, [2, 3], "x")}
        if flag == "fed":
            inputs["is_training"] = phase = v1.placeholder(tf.bool, name="phase")
        else:
            phase = tf.equal(v1.get_variable("phase", initializer=int(training), use_resource=resource), 1)
        y = centred(inputs["x"], phase, resource)
        runtime.run(v1.global_variables_initializer())
        model = export_session(runtime, grapnel.scratch / "model", inputs, y)
    flags = [f"--constant=is_training={training}"] if flag == "fed" else []
    frozen, served = optimize(grapnel, model, *flags, out="frozen.pb"), serve(grapnel, model, *flags)
    assert not (VARIABLE_OPS | WRITES | {"Switch", "RefSwitch"}) & (ops_of(frozen) | ops_of(served))
    expected = X - (X.mean(0) if training else wave(3))
    assert_same([expected] * 3, run_frozen(frozen, model) + through_both_loaders(served), 1e-6)
    if flag == "fed":
        assert 'variable "mean" cannot be frozen' in refusal(grapnel, model, out="open.pb")


def test_an_update_that_a_result_can_see_stays(grapnel):
    def body(own, x):
        own.relay.assign_add(own.source.assign_add(1.0))
        own.idle.assign_add(own.relay)
        return tf.cond(own.relay > own.bound, lambda: x, lambda: -x)

    parts = {name: tf.Variable(0.0, name=name) for name in ("source", "relay", "idle")}
    parts["bound"] = tf.Variable(2.0)
    out = serve(grapnel, export_function(grapnel.scratch / "model", body, **parts))
    assert {node.name for node in read_graph(out).node if node.op == "VarHandleOp"} == {"source", "relay"}
    assert_same([-X, X] * 2, through_both_loaders(out, calls=2))


@pytest.mark.parametrize("resource", [False, True], ids=["references", "resources"])
def test_an_unsaved_variable_is_still_filled_for_a_read_that_is_only_waited_for(grapnel, resource):
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, X_SPEC.shape, "x")
        weight = v1.Variable(2.0, use_resource=True)
        scratch = v1.Variable(X, collections=[], use_resource=resource)
        with tf.control_dependencies([scratch.assign(x, read_value=False)]):
            read = scratch.read_value()
        with tf.control_dependencies([read]):
            y = x * weight
        runtime.run(weight.initializer)
        model = export_session(runtime, grapnel.scratch / "model", {"x": x}, y)
    assert_same([2 * X] * 2, through_both_loaders(serve(grapnel, model)))


def test_a_fetched_update_is_not_removed(grapnel):
    with old_session() as runtime:
        tf.group(v1.get_variable("steps", initializer=0).assign_add(1), name="train")
        runtime.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(runtime, str(grapnel.scratch / "model"))
    flags = ["--checkpoint", prefix, "--fetch=train"]
    assert '"steps" cannot be frozen' in refusal(grapnel, f"{prefix}.meta", *flags, out="frozen.pb")


@pytest.mark.parametrize("resource", [False, True], ids=["references", "resources"])
def test_a_graph_that_a_freezer_broke_is_mended(grapnel, resource):
    with old_session() as runtime:
        centred(v1.placeholder(tf.float32, [2, 3], "x"), v1.placeholder(tf.bool, name="phase"), resource)
        broken = v1.graph_util.extract_sub_graph(runtime.graph_def, ["y"])
    mean = next(node for node in broken.node if node.name == "mean")
    mean.CopyFrom(v1.NodeDef(name="mean", op="Const"))
    mean.attr["dtype"].type = tf.float32.as_datatype_enum
    mean.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(wave(3)))
    with pytest.raises(ValueError, match="incompatible with expected"):
        reference.start(broken)
    mended = grapnel.optimize(broken, fetches=["y"])
    results = [reference.run(mended, ["y:0"], {"x:0": X, "phase:0": phase})[0] for phase in (False, True)]
    assert_same([X - wave(3), X - X.mean(0)], results, 1e-6)


def old_dropout(x, keep):
    return x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x)))


def cast_dropout(x, keep):
    return x * (1 / keep) * tf.cast(tf.random.uniform(tf.shape(x)) >= 1 - keep, x.dtype)


def stateless_dropout(x, keep):
    return tf.nn.experimental.stateless_dropout(x, 1 - keep, [1, 2])


@pytest.mark.parametrize("shape", [None, [None, 3]], ids=["any rank", "open batch"])
@pytest.mark.parametrize(
    "drop", [old_dropout, cast_dropout, stateless_dropout, lambda x, keep: v1.nn.dropout(x, keep_prob=keep)]
)
def test_dropout_that_keeps_all_goes(grapnel, drop, shape):
    with tf.Graph().as_default() as graph:
        tf.tanh(
            drop(v1.placeholder(tf.float32, shape, "x"), v1.placeholder(tf.float32, name="keep")), name="y"
        )
    out = grapnel.optimize(graph.as_graph_def(), "--constant=keep=1", fetches=["y"])
    assert [node.op for node in out.node] == ["Placeholder", "Tanh"]
    out = grapnel.optimize(graph.as_graph_def(), "--constant=keep=0.5", fetches=["y"])
    assert 0.3 < np.mean(reference.run(out, ["y:0"], {"x:0": np.ones((200, 3))})[0] == 0) < 0.7


def test_a_constant_takes_its_open_sizes_from_a_shape(grapnel):
    module = tf.Module()
    module.serve = tf.function(
        lambda x, mask: {"y": x + mask}, [X_SPEC, tf.TensorSpec([None, None], name="mask")]
    )
    model = export(module, grapnel.scratch / "model")
    assert "--shape gives its open sizes" in refusal(grapnel, model, "--constant=mask=2,3", status=2)
    out = serve(grapnel, model, "--constant=mask=2,3", "--shape=mask=2,1")
    assert_same([X + np.float32([[2], [3]])] * 2, through_both_loaders(out))


def shapes_of(folder):
    served = meta_graph(folder).signature_def["serving_default"]
    return [tf.TensorShape(info.tensor_shape).as_list() for info in (served.inputs["x"], served.outputs["y"])]


@pytest.mark.parametrize("batch", [None, 1])
def test_a_shape_is_given_by_its_key_and_shows_in_the_signature(grapnel, batch):
    spec = tf.TensorSpec([batch, 3], name="x")
    model = export_function(
        grapnel.scratch / "model", lambda own, x: x @ own.w, spec, w=tf.Variable(wave(3, 4))
    )
    out = serve(grapnel, model, "--shape=x=2,3")
    assert shapes_of(out) == [[2, 3], [2, 4]]
    assert_same([X @ wave(3, 4)] * 2, through_both_loaders(out), 1e-6)
    assert "(MatMul)" in refusal(grapnel, model, "--shape=x=2,5", out="other")


@pytest.mark.parametrize(
    ("op", "build"),
    [
        ("Squeeze", lambda x: tf.squeeze(x, [0])),
        ("Reshape", lambda x: tf.reshape(x, [5, -1])),
        ("AddV2", lambda x: x + tf.ones([3, 1, 1, 1])),
        ("ConcatV2", lambda x: tf.concat([x, tf.ones([1, 4, 4, 3])], 3)),
        ("Split", lambda x: tf.split(x, 3)[0]),
        ("Unpack", lambda x: tf.unstack(x, 3)[0]),
        ("Slice", lambda x: tf.slice(x, [1, 0, 0, 0], [2, -1, -1, -1])),
        ("BiasAdd", lambda x: tf.nn.bias_add(x, tf.ones([2]))),
        ("Conv2D", lambda x: tf.nn.conv2d(x, tf.ones([1, 1, 2, 2]), 1, "SAME")),
        ("MaxPool", lambda x: tf.nn.max_pool2d(x, 6, 1, "VALID")),
        ("SpaceToDepth", lambda x: tf.nn.space_to_depth(x, 3)),
    ],
)
def test_a_shape_that_cannot_run_is_refused_unless_its_node_may_not_run(grapnel, op, build):
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, [None] * 4, "x")
        tf.identity(build(x), name="y")
        tf.identity(v1.cond(v1.placeholder(tf.bool), lambda: build(x), lambda: x), name="maybe")
        with pytest.raises(tf.errors.InvalidArgumentError):
            runtime.run("y:0", {x: np.ones((2, 4, 4, 3))})
        path = grapnel.save(runtime.graph_def)
    assert f"({op}) cannot run" in refusal(grapnel, path, "--shape=x=2,4,4,3", "--fetch=y")
    assert op in ops_of(optimize(grapnel, path, "--shape=x=2,4,4,3", "--fetch=maybe", "--passes=prune"))


def test_a_table_stays_in_a_frozen_graph_with_its_initializer(grapnel):
    with old_session() as runtime:
        x = v1.placeholder(tf.string, [None], "x")
        tables = [v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [2, 1]), 0)]
        tf.gather(v1.get_variable("rows", initializer=wave(3)), tables[0].lookup(x), name="y")
        tf.negative(v1.get_variable("other", initializer=1.0), name="z")
        v1.tables_initializer()
        runtime.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(runtime, str(grapnel.scratch / "model"))
    words = [f"{prefix}.meta", "--checkpoint", prefix]
    assert "to --fetch and run that once" in refusal(grapnel, *words, "--fetch=y", out="frozen.pb")
    assert ops_of(optimize(grapnel, *words, "--fetch=z", out="other.pb")) == {"Const"}
    with reference.start(
        read_graph(optimize(grapnel, *words, "--fetch=y,init_all_tables", out="frozen.pb"))
    ) as runtime:
        runtime.run("init_all_tables")
        assert_same([wave(3)[[1, 0, 2]]], [runtime.run("y:0", {"x:0": ["b", "?", "a"]})])


@pytest.mark.parametrize("ports", [[0], [1], [0, 2]], ids=str)
def test_a_feed_cuts_an_iterator_off(grapnel, ports):
    with old_session() as runtime:
        dataset = tf.data.Dataset.from_tensor_slices((X, X, X)).batch(2)
        parts = v1.data.make_initializable_iterator(dataset).get_next("next")
        tf.add_n([parts[port] * v1.get_variable(f"w{port}", initializer=2.0) for port in ports], name="y")
        runtime.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(runtime, str(grapnel.scratch / "model"))
    feeds = {f"next:{port}": X for port in ports}
    flags = ["--checkpoint", prefix, *reference.interface_flags(["y"], feeds)]
    out = optimize(grapnel, f"{prefix}.meta", *flags, out="frozen.pb")
    assert ops_of(out) <= {"Placeholder", "IdentityN", "Const", "Mul", "AddN", "AddV2", "Identity"}
    with reference.start(read_graph(out)) as runtime:
        assert [runtime.graph.get_tensor_by_name(name).shape.as_list() for name in feeds] == [
            [None, 3]
        ] * len(ports)
        assert_same([X * 2 * len(ports)], [runtime.run("y:0", feeds)])


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_mixed_precision_model_folds_as_a_float_one_does(grapnel, policy):
    layers = tf.keras.layers
    x = tf.keras.Input([3], name="x")
    y = layers.BatchNormalization(dtype=policy)(layers.Dense(16, dtype=policy)(x))
    network = tf.keras.Model(x, {"y": layers.Activation("relu", dtype="float32")(y)})
    for index, weight in enumerate(network.weights):
        weight.assign(1 + wave(*weight.shape) / (index + 2))
    network.export(str(grapnel.scratch / "model"), verbose=False)
    frozen = optimize(grapnel, grapnel.scratch / "model", out="frozen.pb")
    assert ops_of(frozen) - {"Identity"} == {"Placeholder", "Const", "Cast", "MatMul", "BiasAdd", "Relu"}
    assert_same([network(X)["y"]], run_frozen(frozen, grapnel.scratch / "model"), 2e-2)


def test_a_frozen_graph_reads_the_asset_of_its_model(grapnel):
    words = grapnel.scratch / "words.txt"
    words.write_text("a\nb\n")
    with old_session() as runtime:
        x = v1.placeholder(tf.string, [None], "x")
        table = v1.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1
        )
        y, assets = tf.identity(table.lookup(x), "y"), v1.get_collection("asset_filepaths")
        options = {"main_op": v1.tables_initializer(), "assets_collection": assets}
        model = export_session(runtime, grapnel.scratch / "model", {"x": x}, y, **options)
    words.write_text("b\na\n")
    out = grapnel.scratch / "frozen.pb"
    command = [reference.BINARY, "optimize", model, "-o", out, "--fetch=y,init_all_tables"]
    warning = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert f'feed its path to "{assets[0].name}"' in warning
    with reference.start(read_graph(out)) as runtime:
        runtime.run("init_all_tables")
        assert runtime.run("y:0", {"x:0": ["a", "b"]}).tolist() == [0, 1]


def test_the_shards_of_a_variable_stay(grapnel):
    module = tf.Module()
    module.w, module.rows = (
        tf.Variable(2.0),
        ShardedVariable([tf.Variable(wave(2, 3)), tf.Variable(-wave(2, 3))]),
    )
    # Traced before it is saved, it captures the shards, and not the one variable that stands for them.
    lookup = tf.function(
        lambda x: {"y": x * module.w + tf.nn.embedding_lookup(module.rows, [0, 1])}, autograph=False
    )
    model = export(module, grapnel.scratch / "model", lookup.get_concrete_function(X_SPEC))
    assert_same(through_objects(model), through_objects(optimize(grapnel, model, "--pipeline=serving")))
    assert "no numbers or strings for it alone" in remarks(grapnel)


def test_a_checkpoint_that_would_not_load_is_not_written(grapnel):
    model = export_function(grapnel.scratch / "model", lambda own, x: x * own.w, w=tf.Variable(wave(3)))
    others = {
        "w/.ATTRIBUTES": tf.train.Checkpoint(model=tf.train.Checkpoint(w=tf.Variable(wave(3)))),
        "has the shape [4], not [3]": tf.train.Checkpoint(w=tf.Variable(wave(4))),
        "as int32": tf.train.Checkpoint(w=tf.Variable([1, 2, 3])),
    }
    for cause, checkpoint in others.items():
        assert cause in refusal(
            grapnel, model, "--checkpoint", checkpoint.write(str(grapnel.scratch / "other"))
        )
    fitting = tf.train.Checkpoint(w=tf.Variable(-wave(3))).write(str(grapnel.scratch / "fitting"))
    assert_same([X * -wave(3)] * 2, through_both_loaders(optimize(grapnel, model, "--checkpoint", fitting)))
