"""`serving` keeps all state that matters, and drops what does not."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from reference import assert_same, v1
from reference.saved_models import (
    VARIABLE_OPS,
    X_SPEC,
    X,
    counters,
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
    saved_keys,
    serve,
    through_both_loaders,
    through_objects,
    through_session,
    wave,
)

KEYS = np.array([1, 2, 3], np.int64)
VALUES = np.float32([10, 20, 30])


def saved_again(folder):
    loaded = tf.saved_model.load(str(folder))
    return export(loaded, folder.with_name("saved_again"), dict(loaded.signatures))


def filled(table):
    table.insert(KEYS, VALUES)
    return table


def static_table(**options):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(KEYS, VALUES), -1.0, **options)


def mutable_table(**options):
    return filled(tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0, **options))


def dense_table(**options):
    return filled(tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, -1, -2, 8, **options))


def export_table(folder, table):
    return export_function(
        folder,
        lambda own, x: x * own.w + own.table.lookup(tf.constant(KEYS)),
        table=table,
        w=tf.Variable(2.0),
    )


@pytest.mark.parametrize("anonymous", [False, True], ids=["named", "anonymous"])
@pytest.mark.parametrize("make", [static_table, mutable_table, dense_table])
def test_a_table_keeps_its_contents(grapnel, make, anonymous):
    out = serve(grapnel, export_table(grapnel.scratch / "model", make(experimental_is_anonymous=anonymous)))
    expected = [X * 2 + VALUES]
    assert counters(grapnel)["variables frozen"] == 1
    assert_same(expected * 2, through_objects(out) + through_objects(saved_again(out)))
    if not anonymous:
        assert_same(expected, through_session(out))
    needs_objects = anonymous or make is not static_table
    assert meta_graph(out).HasField("object_graph_def") == needs_objects
    assert ("the saved objects and the whole checkpoint stay" in remarks(grapnel)) == needs_objects


@pytest.mark.parametrize("make", [static_table, mutable_table])
def test_a_model_that_was_saved_again_keeps_its_table(grapnel, make):
    model = saved_again(export_table(grapnel.scratch / "model", make()))
    assert_same([X * 2 + VALUES] * 2, through_both_loaders(serve(grapnel, model)))


@pytest.mark.parametrize(
    "make", [mutable_table, dense_table, lambda: static_table(experimental_is_anonymous=True)]
)
def test_a_frozen_graph_gets_no_empty_table(grapnel, make):
    model = export_table(grapnel.scratch / "model", make())
    assert "a loader must fill it" in refusal(grapnel, model, out="frozen.pb")


def test_the_saver_of_a_session_is_trimmed_to_its_table(grapnel):
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, [2, 3])
        table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, -1, -2, 8, name="table")
        y = x * v1.get_variable("w", initializer=2.0) + table.lookup(tf.constant(KEYS))
        runtime.run([v1.global_variables_initializer(), table.insert(KEYS, VALUES)])
        model = export_session(runtime, grapnel.scratch / "model", {"x": x}, y)
    out = serve(grapnel, model)
    assert saved_keys(out) == {"table-keys", "table-values"} and not VARIABLE_OPS & ops_of(out)
    assert_same([X * 2 + VALUES] * 2, through_both_loaders(out))


def test_a_variable_that_stays_is_each_loaded_models_own_and_is_saved_again(grapnel):
    parts = {"count": tf.Variable(5.0), "w": tf.Variable(wave(3)), "unused": tf.Variable(1.0)}
    model = export_function(
        grapnel.scratch / "model", lambda own, x: x * own.w + own.count.assign_add(1), **parts
    )
    out = serve(grapnel, model)
    assert saved_keys(out) == {"count/.ATTRIBUTES/VARIABLE_VALUE"}
    first, second = tf.saved_model.load(str(out)), tf.saved_model.load(str(out))
    results = [each.signatures["serving_default"](x=tf.constant(X))["y"] for each in (first, first, second)]
    results += through_objects(export(first, grapnel.scratch / "later", dict(first.signatures)))
    assert_same([X * wave(3) + count for count in (6, 7, 6, 8)], results, 1e-6)


@pytest.mark.parametrize("resource", [False, True], ids=["references", "resources"])
def test_a_trimmed_saver_still_saves_and_restores(grapnel, resource):
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, [2, 3])
        split = {"partitioner": v1.fixed_size_partitioner(2), "use_resource": resource}
        fixed, counting = v1.get_variable("parts", [2], initializer=tf.constant([3.0, 4.0]), **split)
        with tf.device("/cpu:0"):
            w = v1.get_variable("w", initializer=wave(3), use_resource=resource)
        y = x * w * fixed + counting.assign_add([1.0])
        runtime.run(v1.global_variables_initializer())
        model = export_session(runtime, grapnel.scratch / "model", {"x": x}, y)
    out = serve(grapnel, model)
    assert saved_keys(out) == {"parts"}
    with v1.Session(graph=tf.Graph()) as runtime:
        meta = v1.saved_model.loader.load(runtime, ["serve"], str(out))
        saver = v1.train.Saver(saver_def=meta.saver_def)
        results = [runtime.run(y.name, {x.name: X})]
        prefix = saver.save(runtime, str(grapnel.scratch / "later"), write_meta_graph=False)
        results.append(runtime.run(y.name, {x.name: X}))
        saver.restore(runtime, prefix)
        results.append(runtime.run(y.name, {x.name: X}))
    assert_same([X * wave(3) * 3 + count for count in (5, 6, 6)], results, 1e-6)


@pytest.mark.parametrize("has_main_op", [False, True])
def test_a_local_variable_is_still_initialized(grapnel, has_main_op):
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, [2, 3], "x")
        local = v1.get_variable("local", initializer=3.0, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        y = tf.add(x * v1.get_variable("w", initializer=2.0), local, name="y")
        start = tf.group(v1.local_variables_initializer(), name="start")
        runtime.run(v1.global_variables_initializer())
        model = export_session(
            runtime, grapnel.scratch / "model", {"x": x}, y, main_op=start if has_main_op else None
        )
    out = serve(grapnel, model)
    assert counters(grapnel)["variables frozen"] == 1 and 'variable "local" stays' in remarks(grapnel)
    assert_same([X * 2 + 3], through_objects(out))
    assert "add its initializer" in refusal(grapnel, model, out="frozen.pb")
    with v1.Session(graph=tf.Graph()) as runtime:
        tf.import_graph_def(read_graph(optimize(grapnel, model, "--fetch=y,start", out="frozen.pb")), name="")
        runtime.run("start")
        assert_same([X * 2 + 3], [runtime.run("y:0", {"x:0": X})])


def test_a_signature_without_outputs_still_has_its_effect(grapnel):
    module = tf.Module()
    module.count = tf.Variable(5.0)

    def reset():
        module.count.assign(0.0)
        return {}

    signatures = {
        "reset": tf.function(reset).get_concrete_function(),
        "serving_default": tf.function(lambda x: {"y": x + module.count}).get_concrete_function(X_SPEC),
    }
    loaded = tf.saved_model.load(str(serve(grapnel, export(module, grapnel.scratch / "model", signatures))))
    loaded.signatures["reset"]()
    assert_same([X], [loaded.signatures["serving_default"](x=tf.constant(X))["y"]])
    assert "a signature without outputs" in remarks(grapnel)


def test_a_model_without_signatures_keeps_its_functions(grapnel):
    module = tf.Module()
    module.w = tf.Variable(2.0)
    module.scale = tf.function(lambda x: x * module.w, [X_SPEC])
    tf.saved_model.save(module, str(grapnel.scratch / "model"), signatures={})
    loaded = tf.saved_model.load(str(serve(grapnel, grapnel.scratch / "model")))
    assert_same([X * 2], [loaded.scale(X)])


def test_summaries_and_gpu_pins_go(grapnel):
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, [2, 3])
        with tf.control_dependencies([v1.summary.histogram("x", x)]):
            y = tf.negative(x, name="y")
        v1.summary.scalar("sum", tf.reduce_sum(y))
        y.op._set_device("/device:GPU:0")
        model = export_session(runtime, grapnel.scratch / "model", {"x": x}, y)
    out = serve(grapnel, model)
    assert ops_of(out) == {"Placeholder", "Neg"}
    assert_same([-X], through_session(out))


def test_a_file_that_later_passes_overfill_keeps_more_variables(grapnel):
    """Widened to float, the weights take twice the room that they took when they were frozen."""
    weights = [tf.Variable(wave(3, 8000).astype(np.float16) + index) for index in range(16)]

    def body(own, x):
        return tf.add_n([tf.tanh(x @ tf.cast(w, tf.float32)) for w in own.weights])

    model = export_function(grapnel.scratch / "model", body, weights=weights)
    flags = ["--pipeline=serving", "--set=constant_folding.max_growth_bytes=10000000"]
    out = optimize(grapnel, model, *flags, "--set=freeze_variables.max_bytes=1200000")
    assert 0 < len(saved_keys(out)) < 16 and (out / "saved_model.pb").stat().st_size <= 1_200_000
    assert_same(through_both_loaders(model), through_both_loaders(out), 1e-5)


@pytest.mark.parametrize("pipeline", ["default", "serving"])
@pytest.mark.parametrize("out", ["out", "model"])
def test_out_stands_alone_when_in_is_a_cache_of_links(grapnel, pipeline, out):
    parts = {"count": tf.Variable(5.0), "w": tf.Variable(2.0)}
    model = export_function(
        grapnel.scratch / "model", lambda own, x: x * own.w + own.count.assign_add(1), **parts
    )
    links = shutil.copytree(
        model, grapnel.scratch / "links", copy_function=lambda a, b: type(model)(b).symlink_to(a)
    )
    result = optimize(grapnel, links, "--pipeline", pipeline, out=out)
    assert not [path for path in result.rglob("*") if path.is_symlink()]
    assert_same([X * 2 + 6] * 2, through_both_loaders(result))
