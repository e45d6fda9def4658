"""The Python package on TensorFlow's live objects. tests/cli/test_python.py has what needs no TensorFlow."""

import contextlib
import gc
import warnings

import grapnel
import keras
import numpy as np
import pytest
import tensorflow as tf
from reference import count_ops, v1

pytestmark = pytest.mark.filterwarnings("error::grapnel.GrapnelWarning")

ROWS = np.random.default_rng(0).normal(size=(2, 3)).astype("float32")


def ops_of(function, *arguments):
    definition = function.get_concrete_function(*arguments).function_def
    return [node.op for node in definition.node_def]


@contextlib.contextmanager
def one_warning(words):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    (warning,) = (item for item in caught if issubclass(item.category, grapnel.GrapnelWarning))
    assert warning.category is grapnel.NotRewrittenWarning
    assert words in str(warning.message)


def graph_of(body):
    with tf.Graph().as_default() as graph:
        tf.identity(body(v1.placeholder(tf.float32, [None, 3], "x")), "y")
    return graph.as_graph_def()


class Affine(tf.Module):
    def __init__(self, scale=1.0):
        self.weights = tf.Variable(scale * np.eye(3, dtype="float32"))

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def __call__(self, x):
        return {"y": x @ self.weights}


class TestCommands:
    def test_a_keras_model_is_frozen_and_agrees(self, tmp_path):
        layers = [keras.Input((3,), name="x"), keras.layers.Dense(4), keras.layers.BatchNormalization()]
        model = keras.Sequential(layers)
        report = grapnel.optimize(model, tmp_path / "served", pipeline="serving")
        assert report.nodes_after < report.nodes_before
        (result,) = tf.saved_model.load(tmp_path / "served").signatures["serving_default"](x=ROWS).values()
        np.testing.assert_allclose(result, model(ROWS), atol=1e-6)
        assert "Rsqrt" not in grapnel.inspect(tmp_path / "served").ops
        assert grapnel.verify(model, tmp_path / "served", inputs={"x": ROWS})

    def test_a_graph_def_comes_back_as_one(self):
        original = graph_of(lambda x: tf.tanh(x) + tf.tanh(x))
        result = grapnel.optimize(original, fetches="y").graph_def
        assert (count_ops(original)["Tanh"], count_ops(result)["Tanh"]) == (2, 1)

    def test_a_module_and_its_function_cost_the_same(self):
        module = Affine()
        for model in (module, module.__call__, module.__call__.get_concrete_function()):
            assert grapnel.cost(model, shapes={"x": [10, 3]}).flops == 2 * 10 * 3 * 3

    def test_a_module_without_a_signature_is_not_measured_by_its_saver(self):
        module = tf.Module()
        module.scale = tf.Variable(2.0)
        module.apply = tf.function(lambda x: x * module.scale)
        with pytest.warns(grapnel.GrapnelWarning, match="has no signature"):
            grapnel.cost(module)
        assert "cannot be judged" in grapnel.check(module, max_flops=1e9).reason
        assert grapnel.check(module, max_size="1MiB")

    def test_nested_arguments_and_results_are_flattened(self):
        nested = tf.function(lambda pair, times: {"a": (pair["p"] * times, None), "b": [pair["q"]]})
        concrete = nested.get_concrete_function({"p": tf.TensorSpec([2]), "q": tf.TensorSpec([None])}, 2.0)
        signature = grapnel.inspect(concrete).signatures["serving_default"]
        assert sorted(map(str, (item.shape for item in signature.inputs.values()))) == ["(2,)", "(None,)"]
        assert len(signature.outputs) == 2

    def test_a_nested_argument_is_named_by_its_path(self):
        def traced(order):
            difference = tf.function(lambda d: d["a"] - d["b"], autograph=False)
            return difference.get_concrete_function({key: tf.TensorSpec([2]) for key in order})

        assert set(grapnel.inspect(traced("ba")).signatures["serving_default"].inputs) == {"d_a", "d_b"}
        assert grapnel.verify(traced("ab"), traced("ba"))

    def test_a_function_brings_its_table(self, tmp_path):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), 0)
        grapnel.optimize(tf.function(table.lookup, [tf.TensorSpec([None], tf.string, "x")]), tmp_path / "out")
        loaded = tf.saved_model.load(tmp_path / "out")
        (result,) = loaded.signatures["serving_default"](x=tf.constant(["b", "a"])).values()
        assert result.numpy().tolist() == [0, 7]

    def test_the_graph_of_a_trace_keeps_its_gradients(self):
        def stops(scale, **flags):
            traced = tf.function(lambda x: scale * tf.stop_gradient(x), autograph=False)
            graph_def = traced.get_concrete_function(tf.TensorSpec([2])).graph.as_graph_def()
            return count_ops(grapnel.optimize(graph_def, fetches="Identity", **flags).graph_def)[
                "StopGradient"
            ]

        assert (stops(tf.Variable(2.0)), stops(2.0, trainable=True), stops(2.0)) == (1, 1, 0)

    def test_a_constant_may_be_a_list_of_any_text(self):
        with tf.Graph().as_default() as graph:
            v1.placeholder(tf.string, [None], "c")
        (node,) = grapnel.optimize(graph.as_graph_def(), constants={"c": ["é😀", b'",]']}).graph_def.node
        assert list(node.attr["value"].tensor.string_val) == ["é😀".encode(), b'",]']

    def test_what_is_no_model_is_refused(self):
        with pytest.raises(TypeError, match="not int"):
            grapnel.cost(3)
        with pytest.raises(TypeError, match="input_signature"):
            grapnel.cost(tf.function(tf.tanh))

    def test_inputs_may_have_any_name_and_be_text(self):
        with tf.Graph().as_default() as graph:
            tf.identity(v1.placeholder(tf.string, [None], "file"), "y")
        assert grapnel.verify(graph, graph, inputs={"file": ["é", "b"]})


class TestVerifyInTensorFlow:
    @staticmethod
    def verify(first, second, **flags):
        return grapnel.verify(first, second, runtime="tensorflow", **flags)

    def test_it_decides_what_the_interpreter_cannot(self):
        first, second = (graph_of(lambda x, k=k: tf.linalg.svd(k * x, compute_uv=False)) for k in (1.0, 1.01))
        assert grapnel.verify(first, second).verdict == "undecided"
        assert self.verify(first, first)
        found = self.verify(first, second)
        assert found.verdict == "different"
        assert found.results[0].relative_error == pytest.approx(0.01, rel=1e-3)
        assert self.verify(first, second, tolerance=0.02)

    def test_given_inputs_and_shapes_are_used(self):
        first, second = graph_of(tf.abs), graph_of(tf.identity)
        assert self.verify(first, second, inputs={"x": np.abs(ROWS)})
        assert not self.verify(first, second, inputs={"x:0": ROWS})
        assert self.verify(graph_of(lambda x: x[:2]), second)
        assert not self.verify(graph_of(lambda x: x[:2]), second, shapes={"x": [3, 3]})
        for flags in ({"inputs": {"z": ROWS}}, {"fetches": "z"}):
            with pytest.raises(grapnel.Error, match='"z'):
                self.verify(first, second, **flags)

    def test_nan_must_stand_in_the_same_places(self):
        root = graph_of(tf.sqrt)
        assert self.verify(root, root, inputs={"x": ROWS})
        assert not self.verify(root, graph_of(lambda x: tf.sqrt(tf.nn.relu(x))), inputs={"x": ROWS})

    def test_chance_and_failure_are_no_difference(self):
        noisy = graph_of(lambda x: x + tf.random.normal([3]))
        assert self.verify(noisy, noisy).verdict == "undecided"
        failing, plain = graph_of(lambda x: tf.gather(x, 7)), graph_of(tf.identity)
        assert self.verify(failing, plain).verdict == "undecided"
        assert self.verify(plain, failing).verdict == "different"

    def test_saved_and_frozen_models_are_matched(self, tmp_path):
        grapnel.optimize(Affine(), tmp_path / "frozen.pb")
        assert self.verify(Affine(), tmp_path / "frozen.pb")
        found = self.verify(Affine(), Affine(2.0))
        assert [(item.signature, item.name, item.same) for item in found.results] == [
            ("serving_default", "y", False)
        ]


class TestFunction:
    def test_each_trace_is_rewritten_once(self):
        twice = grapnel.function(lambda x: tf.tanh(x) + tf.tanh(x))
        for x in (ROWS, ROWS + 1, ROWS[0]):
            np.testing.assert_allclose(twice(x), 2 * np.tanh(x), rtol=1e-6)
        assert len(twice.reports) == 2
        assert ops_of(twice, ROWS).count("Tanh") == 1

    def test_the_rewritten_definition_is_what_runs(self):
        def checked(x):
            return tf.debugging.check_numerics(x, "not finite")

        stripped, nan = grapnel.function(checked, passes="strip_debug"), tf.constant(np.nan)
        assert np.isnan(stripped(nan))
        assert np.isnan(tf.function(lambda x: stripped(x))(nan))
        with pytest.raises(tf.errors.InvalidArgumentError):
            grapnel.function(checked)(nan)

    def test_effects_keep_their_order(self):
        count = tf.Variable(1.0)

        @grapnel.function
        def step(other, unread):
            before = count.read_value()
            for _ in tf.range(3):
                count.assign(count * 2)
            other.assign_add(count)
            return {"before": before, "rest": (None, tf.ragged.constant([[1], []]), count + 0)}

        other = tf.Variable(0.0)
        results = [step(other, ROWS) for _ in range(2)]
        assert [float(item["before"]) for item in results] == [1, 8]
        assert results[1]["rest"][0] is None
        assert results[1]["rest"][1].to_list() == [[1], []]
        assert (float(results[1]["rest"][2]), float(other)) == (64, 72)

    def test_a_function_without_results_still_acts(self):
        count = tf.Variable(0)

        @grapnel.function
        def bump():
            count.assign_add(1)

        assert (bump(), bump(), int(count)) == (None, None, 2)

    def test_each_instance_creates_its_variables(self):
        class Counter:
            total = None

            @grapnel.function
            def add(self, x):
                if self.total is None:
                    self.total = tf.Variable(x * 10)
                return self.total.assign_add(x)

        first, second = Counter(), Counter()
        one = tf.constant(1.0)
        assert [float(item.add(one)) for item in (first, first, second)] == [11, 12, 11]
        assert len(second.add.reports) == 1

    def test_gradients_are_those_of_the_original(self):
        weight = tf.Variable(0.5)

        @tf.custom_gradient
        def steep(x):
            return x * x, lambda upstream: 7 * x * upstream

        def body(x):
            _, y = tf.while_loop(lambda i, a: i < x[0], lambda i, a: (i + 1, tf.sin(a * weight)), (0.0, x))
            return tf.reduce_sum(steep(y) + tf.stop_gradient(x) * 1.0)

        def gradients(function, x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = function(x)
            by_x, by_weight = tape.gradient(loss, [x, weight])
            return tf.concat([by_x, [by_weight, loss]], 0)

        x, fast = tf.constant([2.0, 0.3]), grapnel.function(body)
        wanted = gradients(tf.function(body), x)
        np.testing.assert_allclose(gradients(fast, x), wanted, rtol=1e-6)
        np.testing.assert_allclose(grapnel.function(lambda x: gradients(body, x))(x), wanted, rtol=1e-6)
        np.testing.assert_allclose(fast(x), wanted[-1], rtol=1e-6)

    def test_a_shared_callee_is_left_as_it_was(self):
        callee = tf.function(lambda x, k: x * k, experimental_attributes={"_noinline": True})
        fast = grapnel.function(lambda x: callee(x, tf.constant(1.0)))
        assert float(fast(tf.constant(3.0))) == 3
        del fast
        gc.collect()
        assert float(callee(tf.constant(3.0), tf.constant(2.0))) == 6

    def test_it_is_saved_as_rewritten(self, tmp_path):
        module = Affine(2.0)

        def serve(x):
            product = x @ module.weights
            y = tf.tanh(product) + tf.tanh(product)
            return tf.cond(tf.reduce_sum(x) > 0, lambda: y, lambda: -y)

        module.serve = grapnel.function(serve, [tf.TensorSpec([None, 3], name="x")])
        tf.saved_model.save(module, tmp_path / "model", module.serve)
        assert grapnel.inspect(tmp_path / "model").ops["Tanh"] == 1
        loaded = tf.saved_model.load(tmp_path / "model")
        np.testing.assert_allclose(loaded.serve(ROWS), serve(ROWS), rtol=1e-6)

    def test_a_saved_trace_without_variables_keeps_its_gradients(self, tmp_path):
        @tf.custom_gradient
        def steep(x):
            return x * 2, lambda upstream: upstream * 100

        module, x = tf.Module(), tf.constant([3.0])
        module.f = grapnel.function(lambda x: x * tf.stop_gradient(x) + steep(x), autograph=False)
        module.f(x)
        tf.saved_model.save(module, tmp_path / "model")
        loaded = tf.saved_model.load(tmp_path / "model")
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = loaded.f(x)
        assert tape.gradient(y, x).numpy() == [103]

    def test_a_failure_is_raised_at_each_call(self):
        broken = grapnel.function(tf.tanh, passes="prun")
        for _ in range(2):
            with pytest.raises(grapnel.Error, match='did you mean "prune"'):
                broken(ROWS)

    def test_python_ops_run_unchanged(self):
        fast = grapnel.function(lambda x: tf.numpy_function(np.negative, [x], tf.float32))
        with one_warning("calls Python"):
            for x in (ROWS, ROWS[0]):
                np.testing.assert_array_equal(fast(x), -x)
        assert not fast.reports

    def test_xla_runs_unchanged(self):
        with one_warning("XLA"):
            np.testing.assert_array_equal(grapnel.function(lambda x: -x, jit_compile=True)(ROWS), -ROWS)

    def test_a_strategy_runs_unchanged(self):
        strategy = tf.distribute.MirroredStrategy(["CPU:0"])
        with strategy.scope():
            weight = tf.Variable(2.0)
        with one_warning("distribution strategy"):
            assert float(grapnel.function(lambda: strategy.run(lambda: weight * 3))()) == 6


class TestDataset:
    def test_elements_structure_and_options_stay(self):
        options = tf.data.Options()
        options.threading.private_threadpool_size = 3
        data = tf.data.Dataset.range(9).with_options(options).map(lambda i: i * 3)
        data = data.map(lambda i: {"i": i + 1, "both": (i, tf.range(i))}).ragged_batch(4)
        fast = data.apply(grapnel.dataset)
        assert fast.element_spec == data.element_spec
        assert fast.options().threading.private_threadpool_size == 3
        assert fast.cardinality() == 3
        for _ in range(2):
            assert list(map(repr, fast)) == list(map(repr, data))
        assert grapnel.inspect(fast).ops.get("MapDataset", 0) < grapnel.inspect(data).ops["MapDataset"]

    def test_chance_stays_chance(self):
        data = tf.data.Dataset.range(64).shuffle(64).map(lambda i: (i, tf.random.normal([]))).batch(64)
        fast = grapnel.dataset(data)
        del data
        gc.collect()
        (first,), (second,) = list(fast), list(fast)
        assert sorted(first[0].numpy()) == list(range(64))
        assert (first[0].numpy() != second[0].numpy()).any()
        assert len(set(first[1].numpy())) > 1

    def test_a_shuffle_that_is_shared_keeps_one_order(self):
        data = tf.data.Dataset.range(40).shuffle(40, reshuffle_each_iteration=False)
        first, rest = (grapnel.dataset(part).batch(20) for part in (data.take(20), data.skip(20)))
        pairs = iter(grapnel.dataset(tf.data.Dataset.zip(data, data.map(lambda i: i * 10))).batch(40))
        del data
        gc.collect()
        assert sorted(np.concatenate([*first, *rest])) == list(range(40))
        plain, scaled = next(pairs)
        np.testing.assert_array_equal(plain * 10, scaled)

    def test_a_captured_variable_is_not_copied(self):
        offset = tf.Variable(0, dtype=tf.int64)
        with one_warning("captures a variable"):
            fast = grapnel.dataset(tf.data.Dataset.range(2).map(lambda i: i + offset))
        offset.assign(5)
        assert list(fast.as_numpy_iterator()) == [5, 6]

    def test_a_generator_runs_unchanged(self):
        data = tf.data.Dataset.from_generator(lambda: [1, 2], output_signature=tf.TensorSpec([], tf.int32))
        with one_warning("calls Python"):
            assert grapnel.dataset(data) is data


class TestLimitMemory:
    # One activation of a whole batch takes 128 KiB, and the last batch is smaller.
    X = np.random.default_rng(0).normal(size=(2500, 32)).astype("float32")

    @staticmethod
    def network(depth=8, **settings):
        keras.utils.set_random_seed(0)
        layers = [keras.layers.Dense(32, "tanh") for _ in range(depth)]
        model = keras.Sequential([keras.Input((32,)), *layers, keras.layers.Dropout(0.1)])
        model.compile("sgd", "mse", **{"jit_compile": False, **settings})
        return model

    def losses(self, model):
        return model.fit(self.X, self.X, batch_size=1024, epochs=2, shuffle=False, verbose=0).history["loss"]

    def test_it_trains_alike_with_recomputation(self, monkeypatch):
        reports = []

        def recording(*arguments, **flags):
            reports.append(grapnel.optimize(*arguments, **flags))
            return reports[-1]

        monkeypatch.setattr("grapnel.functions.optimize", recording)
        plain = self.network(steps_per_execution=2)
        wanted = self.losses(plain)
        limited = self.network()
        grapnel.limit_memory(limited, "1100KiB")
        limited.compile("sgd", "mse", jit_compile=False, steps_per_execution=2)
        np.testing.assert_allclose(self.losses(limited), wanted, rtol=1e-5)
        for got, want in zip(limited.get_weights(), plain.get_weights(), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-6)
        assert len(reports) == 2
        assert any(step.counters.get("peak bytes saved") for step in reports[0].steps)

    @pytest.mark.filterwarnings("error::grapnel.GrapnelWarning")
    def test_an_optimizer_that_creates_its_state_in_the_first_step_meets_the_limit(self):
        plain, limited = self.network(), self.network()
        for model in (plain, limited):
            model.compile("adam", "mse", jit_compile=False)
        grapnel.limit_memory(limited, "1100KiB")
        np.testing.assert_allclose(self.losses(limited), self.losses(plain), rtol=1e-5)

    def test_a_limit_that_is_missed_is_told_and_the_model_still_saves(self, tmp_path):
        model = self.network(1)
        grapnel.limit_memory(model, 1024)
        with pytest.warns(grapnel.GrapnelWarning, match="over the limit"):
            assert np.isfinite(model.train_on_batch(self.X, self.X))
        model.save(tmp_path / "model.keras")

    @pytest.mark.parametrize("setting", ["jit_compile", "run_eagerly"])
    def test_what_is_no_plain_graph_trains_unchanged(self, setting):
        model = self.network(1, **{setting: True})
        grapnel.limit_memory(model, "1MiB")
        with one_warning(f"{setting}=False"):
            for _ in range(2):
                assert np.isfinite(model.train_on_batch(self.X[:4], self.X[:4]))
