"""Checkpoints of both versions as TensorFlow writes them, and those that grapnel writes."""

import numpy as np
import pytest
import reference
import tensorflow as tf
from reference import assert_same, v1
from reference.saved_models import (
    X,
    export_function,
    export_session,
    meta_graph,
    old_session,
    optimize,
    read_graph,
    refusal,
    saved_keys,
    through_both_loaders,
    through_objects,
    wave,
)

VERSIONS = pytest.mark.parametrize("version", [v1.train.SaverDef.V1, v1.train.SaverDef.V2], ids=["V1", "V2"])
PROBES = reference.BINARY.parents[1] / "tests/plugins/probes"


def save(runtime, folder, step=None, **options):
    """Writes graph.pb without a saver, and returns the prefix."""
    (folder / "graph.pb").write_bytes(runtime.graph_def.SerializeToString())
    runtime.run(v1.global_variables_initializer())
    return v1.train.Saver(**options).save(runtime, str(folder / "model"), step)


def frozen_values(grapnel, graph, checkpoint, fetches):
    flags = ["--checkpoint", checkpoint, *reference.interface_flags(fetches, [])]
    return reference.run(read_graph(optimize(grapnel, graph, *flags, out="frozen.pb")), fetches)


@VERSIONS
def test_values_of_every_type(grapnel, version):
    types = ["float16", "float32", "float64", "complex64", "int8", "uint8", "int16", "int32", "int64", "bool"]
    values = [(wave(2, 3) * 100).astype(np.int64).astype(name) for name in types]
    values += [
        np.array([b"", b"\0\xff", b"long" * 100], object),
        np.array(b"one", object),
        np.zeros((0, 2), np.float32),
    ]
    quantized = {
        tf.qint8: np.int8([-128, 127]),
        tf.quint8: np.uint8([0, 255]),
        tf.qint32: np.int32([-(2**31), 7]),
    }
    with old_session() as runtime:
        starts = [*values, *(tf.bitcast(numbers, dtype) for dtype, numbers in quantized.items())]
        fetches = [tf.identity(v1.Variable(start)).name for start in starts]
        prefix = save(runtime, grapnel.scratch, write_version=version)
        expected = runtime.run(fetches)
    assert_same(expected, frozen_values(grapnel, f"{prefix}.meta", prefix, fetches))


@VERSIONS
@pytest.mark.parametrize("graph", ["model.meta", "graph.pb"])
@pytest.mark.parametrize("axis", [0, 1])
def test_partitioned_variables(grapnel, version, graph, axis):
    """Offsets past 63 and 8191 take more bytes in the key of a slice."""
    value = wave(20_000, 3) if axis == 0 else wave(3, 200)
    with old_session() as runtime:
        options = {"initializer": tf.constant(value), "partitioner": v1.fixed_size_partitioner(3, axis)}
        tf.identity(v1.get_variable("w", value.shape, **options), name="y")
        prefix = save(runtime, grapnel.scratch, write_version=version, sharded=True)
    assert_same([value], frozen_values(grapnel, grapnel.scratch / graph, prefix, ["y:0"]))


@pytest.mark.parametrize("parts", [1, 2])
def test_a_variable_may_be_partitioned_otherwise_than_it_was_saved(grapnel, parts):
    def build(count, axis):
        options = (
            {"shape": [5, 4], "partitioner": v1.fixed_size_partitioner(count, axis)} if count > 1 else {}
        )
        tf.identity(v1.get_variable("w", initializer=tf.constant(wave(5, 4)), **options), "y")

    with old_session() as runtime:
        build(3, 0)
        prefix = save(runtime, grapnel.scratch)
    with old_session():
        build(parts, 1)
        v1.train.Saver().export_meta_graph(str(grapnel.scratch / "other.meta"))
    assert_same([wave(5, 4)], frozen_values(grapnel, grapnel.scratch / "other.meta", prefix, ["y:0"]))


def test_the_restore_ops_of_a_bare_graph_give_the_keys(grapnel):
    prefix = str(grapnel.scratch / "model")
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=["w", "w/average", "old"],
        shape_and_slices=[""] * 3,
        tensors=[1.0, 2.0, 3.0],
    )
    with old_session() as runtime:
        w = v1.get_variable("w", initializer=0.0)
        tf.identity(w, name="y")
        v1.train.init_from_checkpoint(prefix, {"old": w})
        assert_same([np.float32(1)], frozen_values(grapnel, grapnel.save(runtime.graph_def), prefix, ["y:0"]))
        v1.train.Saver({"w/average": w})
        assert_same([np.float32(2)], frozen_values(grapnel, grapnel.save(runtime.graph_def), prefix, ["y:0"]))
        assert not grapnel.report["warnings"]
        v1.train.Saver()
        assert_same([np.float32(1)], frozen_values(grapnel, grapnel.save(runtime.graph_def), prefix, ["y:0"]))
        assert "savers disagree" in grapnel.report["warnings"][0]


def test_the_saved_objects_give_the_keys_that_the_saver_lacks(grapnel):
    x = tf.keras.Input([3], name="x")
    network = tf.keras.Model(x, {"y": tf.keras.layers.Dense(2)(tf.keras.layers.Dense(4, "tanh")(x))})
    model = grapnel.scratch / "model"
    tf.saved_model.save(network, str(model), tf.function(network, [tf.TensorSpec([2, 3], name="x")]))
    out = optimize(grapnel, model, "--pipeline=serving")
    assert not meta_graph(out).HasField("saver_def")
    assert_same([network(X)["y"]] * 2, through_both_loaders(out), 1e-6)


@pytest.mark.parametrize(
    "name", [".", "checkpoint", "model-2.index", "model-2.meta", "model-2.data-00000-of-00001"]
)
def test_a_checkpoint_is_named_by_its_folder_or_any_of_its_files(grapnel, name):
    folder = grapnel.scratch / "trained"
    folder.mkdir()
    for step in (10, 2):
        with old_session() as runtime:
            tf.identity(v1.get_variable("w", initializer=step), name="y")
            save(runtime, folder, step)
    folder = folder.rename(grapnel.scratch / "moved")
    assert_same([np.int32(2)], frozen_values(grapnel, folder / "graph.pb", folder / name, ["y:0"]))
    (folder / "checkpoint").unlink()
    assert "say which" in refusal(
        grapnel, folder / "graph.pb", "--checkpoint", folder, out="other.pb", status=2
    )


@VERSIONS
def test_a_saved_model_is_written_with_the_checkpoint_that_is_given(grapnel, version):
    def build(seed):
        options = {"initializer": tf.constant(wave(2, 3) * seed), "partitioner": v1.fixed_size_partitioner(2)}
        words = v1.get_variable("words", initializer=["a" * seed, "", "b" * 200])
        x = v1.placeholder(tf.float32, [2, 3])
        return x, x + v1.get_variable("w", [2, 3], **options) + tf.cast(tf.strings.length(words), tf.float32)

    with old_session() as runtime:
        x, y = build(1)
        runtime.run(v1.global_variables_initializer())
        model = export_session(runtime, grapnel.scratch / "saved", {"x": x}, y)
    with old_session() as runtime:
        x, y = build(5)
        prefix = save(runtime, grapnel.scratch, write_version=version)
        expected = runtime.run(y, {x: X})
    assert_same([expected] * 2, through_both_loaders(optimize(grapnel, model, "--checkpoint", prefix)), 1e-6)


@pytest.mark.parametrize("flags", [[], ["--in-process"]], ids=["isolated", "in process"])
def test_a_pass_replaces_the_values_of_variables(grapnel, flags):
    flags = ["--plugins", PROBES, *flags]
    parts = {"w": tf.Variable(wave(3)), "steps": tf.Variable(7)}
    model = export_function(grapnel.scratch / "model", lambda own, x: x * own.w, **parts)
    out = optimize(grapnel, model, *flags, "--passes=probe.negate_variables")
    assert saved_keys(out) == saved_keys(model) and tf.saved_model.load(str(out)).steps == 7
    assert_same([X * -wave(3)] * 2, through_both_loaders(out))
    out = optimize(grapnel, model, *flags, "--passes=probe.negate_variables,freeze_variables")
    assert_same([X * -wave(3)], through_objects(out))


def test_a_pass_replaces_the_parts_of_a_partitioned_variable(grapnel):
    with old_session() as runtime:
        options = {"initializer": tf.constant(wave(2, 3)), "partitioner": v1.fixed_size_partitioner(2, 1)}
        x = v1.placeholder(tf.float32, [2, 3])
        y = x * v1.get_variable("w", [2, 3], **options)
        prefix = save(runtime, grapnel.scratch)
        model = export_session(runtime, grapnel.scratch / "saved", {"x": x}, y)
    flags = ["--plugins", PROBES, "--passes=probe.negate_variables"]
    assert_same([X * -wave(2, 3)] * 2, through_both_loaders(optimize(grapnel, model, *flags)))
    error = refusal(grapnel, f"{prefix}.meta", "--checkpoint", prefix, *flags, out="out.meta")
    assert "this kind of file holds none" in error
