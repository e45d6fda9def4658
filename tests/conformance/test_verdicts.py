"""Models that `verify` must tell apart, and those that it must not, in both of its runtimes."""

import functools

import grapnel
import numpy as np
import pytest
import tensorflow as tf
from reference import v1
from reference.saved_models import export, export_function, export_session, old_session, wave


def verdicts(first, second, **flags):
    return {
        grapnel.verify(first, second, runtime=name, **flags).verdict for name in ("interpreter", "tensorflow")
    }


@pytest.fixture
def save(tmp_path):
    return lambda name, *arguments, **parts: export_function(tmp_path / name, *arguments, **parts)


@pytest.fixture
def save_plain(tmp_path):
    def call(name, body, *specs):
        module = tf.Module()
        module.w = tf.Variable(2.0)
        module.serve = tf.function(functools.partial(body, module.w), specs, autograph=False)
        return export(module, tmp_path / name)

    return call


def test_a_counter_is_no_constant(save):
    counter = save("a", lambda own, x: x * own.count.assign_add(1.0), count=tf.Variable(1.0))
    constant = save("b", lambda own, x: x * 2.0)
    assert verdicts(counter, constant) == {"different"}
    assert grapnel.verify(constant, counter).verdict == "different"
    assert grapnel.verify(counter, counter)


@pytest.mark.parametrize("keys", [["cat", "dog"], [70001, 70002]])
def test_the_keys_of_a_table_are_tried(save, keys):
    def model(name, values):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), -1)
        return save(
            name, lambda own, x: own.table.lookup(x), tf.TensorSpec([None], table.key_dtype, "x"), table=table
        )

    assert verdicts(model("a", [0, 1]), model("b", [1, 0])) == {"different"}


def test_each_index_is_tried_over_its_own_range(save_plain):
    def model(name, rows):
        specs = (tf.TensorSpec([None], tf.int32, key) for key in ("kind", "word"))
        return save_plain(
            name, lambda w, kind, word: tf.gather(wave(2), kind) + tf.gather(rows, word), *specs
        )

    whole = model("a", wave(3000))
    assert verdicts(whole, model("b", wave(3000) * (np.arange(3000) < 2000))) == {"different"}
    assert verdicts(whole, whole) == {"same"}


def test_a_result_has_its_key_and_a_lone_input_any(save_plain):
    def model(name, input_key, result_key):
        return save_plain(name, lambda w, x: {result_key: x * w}, tf.TensorSpec([2], name=input_key))

    first = model("a", "x", "y")
    assert verdicts(first, model("b", "x", "other")) == {"different"}
    assert verdicts(first, model("c", "other", "y")) == {"same"}


def test_a_result_that_is_always_nan_is_no_evidence(save_plain):
    def model(op):
        return save_plain(op.__name__, lambda w, x: [op(x - 2000), x * w], tf.TensorSpec([2], name="x"))

    first, second = model(tf.math.log), model(tf.sqrt)
    assert verdicts(first, second) == {"undecided"}
    assert verdicts(first, second, inputs={"x": np.float32([1, 2])}) == {"same"}


def test_a_frozen_graph_has_its_tables_filled(tmp_path):
    with old_session() as runtime:
        x = v1.placeholder(tf.string, [None], "x")
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [2, 1]), 0)
        y = tf.gather(v1.get_variable("rows", initializer=wave(3)), table.lookup(x), name="y")
        runtime.run(v1.global_variables_initializer())
        model = export_session(runtime, tmp_path / "model", {"x": x}, y, main_op=v1.tables_initializer())
        prefix = v1.train.Saver().save(runtime, str(tmp_path / "training/model"))
    grapnel.optimize(model, tmp_path / "frozen.pb", fetches=["y", "init_all_tables"], verify=True)
    assert verdicts(model, tmp_path / "frozen.pb") == {"same"}
    assert verdicts(f"{prefix}.meta", model, checkpoint=tmp_path / "training", fetches="y") == {"same"}


def test_one_model_may_have_had_its_inputs_fixed(save_plain, tmp_path):
    specs = tf.TensorSpec([None, None], name="x"), tf.TensorSpec([], tf.bool, "flag")
    save_plain("versions/7", lambda w, x, flag: tf.where(flag, x, x * w), *specs)
    model, fixed = tmp_path / "versions", tmp_path / "fixed"
    grapnel.optimize(model, fixed, pipeline="serving", constants={"flag": False}, shapes={"x": [3, 5]})
    assert verdicts(model, fixed, constants={"flag": False}) == {"same"}
    assert verdicts(fixed, model, constants={"flag": False}) == {"same"}
    assert verdicts(model, fixed, constants={"flag": True}) == {"different"}
    grapnel.optimize(model, tmp_path / "frozen.pb")
    assert grapnel.verify(fixed, model, constants={"flag": False}, shapes={"x": [3, 5]})
    assert grapnel.verify(model, tmp_path / "frozen.pb", constants={"flag": False})
    with pytest.raises(grapnel.Error, match="flog"):
        grapnel.verify(model, fixed, constants={"flog": False})


def test_only_computing_in_16_bits_widens_the_tolerance():
    def graph(body, factor):
        with tf.Graph().as_default() as built:
            tf.identity(body(v1.placeholder(tf.float32, [8], "x"), tf.constant(factor, tf.half)), "y")
        return built

    def computed(x, factor):
        return tf.cast(tf.cast(x, tf.half) * factor, tf.float32)

    def stored(x, factor):
        return x * tf.cast(factor, tf.float32)

    close = 1 + 2**-10
    assert verdicts(graph(computed, 1), graph(computed, close)) == {"same"}
    assert verdicts(graph(computed, 1), graph(computed, close), tolerance=3e-4) == {"different"}
    assert verdicts(graph(computed, 1), graph(computed, 1.01)) == {"different"}
    assert verdicts(graph(stored, 1), graph(stored, close)) == {"different"}
    assert grapnel.verify(graph(computed, 1), graph(computed, 1)).json["tolerance"] == 2**-8
