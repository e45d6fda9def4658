"""Each alternative form gives TensorFlow's values, and `tune` writes a file that the passes heed."""

import json
import shutil

import numpy as np
import pytest
import reference
import tensorflow as tf
from grapnel.tuning import command, grid

v1 = tf.compat.v1
RATES = {"operations_per_second": 1e10, "bytes_per_second": 1e10}


def layer(rng, shape, size, outputs, strides=(1, 1), padding="SAME", decoded=False, bare=False):
    with tf.Graph().as_default() as graph:
        weights = rng.normal(size=(*size, shape[-1], outputs)).astype("float16" if decoded else "float32")
        x = v1.placeholder(tf.float32, shape, "x")
        y = tf.nn.conv2d(x, tf.cast(tf.constant(weights), tf.float32), list(strides), padding)
        tf.identity(y if bare else tf.nn.relu(tf.nn.bias_add(y, rng.normal(size=outputs))), "out")
    return graph.as_graph_def(), rng.normal(size=shape).astype("float32")


def forms_taken(grapnel, graph, x, passes):
    """Has each form that is offered win in its turn, and holds it against TensorFlow."""
    folder, device = grapnel.scratch / "forms", grapnel.scratch / "device.json"
    shutil.rmtree(folder, ignore_errors=True)
    grapnel.optimize(graph, f"--passes={passes}", f"--candidates={folder}", fetches=["out"])
    expected, names = reference.run(graph, ["out:0"], {"x:0": x}), set()
    for file in folder.glob("*/*.pb"):
        if file.stem == "original":
            continue
        times = {
            "region": file.with_name("region.txt").read_text(),
            "seconds": {"original": 1, file.stem: 0.5},
        }
        device.write_text(json.dumps({**RATES, "measured": [times]}))
        after = grapnel.optimize(
            graph, f"--passes={passes}", f"--device={device}", "--check=all", fetches=["out"]
        )
        assert grapnel.report["steps"][0]["changed"]
        reference.assert_same(expected, reference.run(after, ["out:0"], {"x:0": x}), 2e-5)
        settled = grapnel.optimize(after, "--pipeline=cpu", f"--device={device}", fetches=["out"])
        with reference.start(settled, stock=True) as stock:
            reference.assert_same(expected, [stock.run("out:0", {"x:0": x})], 2e-5)
        assert grapnel.optimize(settled, "--pipeline=cpu", f"--device={device}", fetches=["out"]) == settled
        names.add(file.stem)
    return names


def test_phases(grapnel):
    rng, names = np.random.default_rng(0), set()
    for _ in range(12):
        shape = (rng.integers(1, 3), *rng.integers(6, 14, 2), rng.integers(1, 5))
        size, strides = (rng.integers(1, 5), rng.integers(2, 6)), rng.integers(1, 4, 2).tolist()
        more = rng.choice(["SAME", "VALID"]), *rng.integers(0, 2, 2)
        names |= forms_taken(grapnel, *layer(rng, shape, size, 3, strides, *more), "measured_forms")
    assert names == {"space_to_depth", "phases_2", "phases_4"}


@pytest.mark.parametrize(
    ("shape", "padding", "decoded"),
    [((1, 8, 8, 32), "SAME", False), ((3, 7, 9, 33), "SAME", True), ((2, 11, 6, 32), "VALID", False)],
)
def test_winograd(grapnel, shape, padding, decoded):
    case = layer(np.random.default_rng(0), shape, (3, 3), 34, padding=padding, decoded=decoded)
    assert forms_taken(grapnel, *case, "measured_forms") == {"winograd_2", "winograd_4"}


def test_winograd_has_a_cap_on_growth(grapnel):
    graph, _ = layer(np.random.default_rng(0), (1, 8, 8, 32), (3, 3), 32)
    cap = f"--set=measured_forms.max_weight_bytes={20 * 32 * 32 * 4}"
    grapnel.optimize(
        graph, "--passes=measured_forms", cap, f"--candidates={grapnel.scratch}/forms", fetches=["out"]
    )
    assert {file.stem for file in grapnel.scratch.glob("forms/*/*.pb")} == {"original", "winograd_2"}


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (16, 1), (17, 3)])
def test_turned_filters(grapnel, taps, stride, padding):
    case = layer(np.random.default_rng(0), (2, 31, 1, 2), (taps, 1), 3, (stride, 2), padding)
    assert forms_taken(grapnel, *case, "turn_filters") == {"turned"}


def graph_of(body, x):
    with tf.Graph().as_default() as graph:
        tf.identity(body(v1.placeholder(tf.float32, x.shape, "x")), "out")
    return graph.as_graph_def(), x


def test_forms_in_a_loop_of_switch_and_merge(grapnel, switch_and_merge):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(1, 8, 8, 32)).astype("float32"), rng.normal(size=(3, 3, 32, 32)) / 17

    def loop(x):
        return tf.while_loop(
            lambda i, h: i < 2, lambda i, h: (i + 1, tf.nn.conv2d(h, weights, 1, "SAME")), [0, x]
        )[1]

    assert forms_taken(grapnel, *graph_of(loop, x), "measured_forms") == {"winograd_2", "winograd_4"}


def test_products(grapnel):
    rng = np.random.default_rng(0)
    x, small, wide = (rng.normal(size=shape).astype("float32") for shape in ((1, 256), (256, 3), (256, 512)))
    assert forms_taken(grapnel, *graph_of(lambda x: x @ small, x), "measured_forms") == {"transposed_weights"}
    assert forms_taken(grapnel, *graph_of(lambda x: x @ wide, x), "stagger_weights") == {"staggered"}
    siblings = graph_of(lambda x: (x @ wide) * (x @ wide[::-1]), x)
    assert forms_taken(grapnel, *siblings, "horizontal_fusion") == {"merged"}


def test_softmax_by_columns_keeps_what_is_not_finite(grapnel):
    x = 30 * np.random.default_rng(0).normal(size=(2, 32, 33, 3)).astype("float32")
    x[0, 0, :4] = [[np.inf, 0, 1], [-np.inf, 0, 1], [np.nan, 0, 1], [-np.inf] * 3]
    assert forms_taken(grapnel, *graph_of(tf.nn.softmax, x), "narrow_softmax") == {"by_columns"}


def test_cpu_leaves_a_softmax_by_columns_turned(grapnel):
    graph, _ = graph_of(tf.nn.softmax, np.zeros((1, 64, 64, 2)))
    ops = reference.count_ops(grapnel.optimize(graph, "--pipeline=cpu", fetches=["out"]))
    assert (ops["Softmax"], ops["Transpose"]) == (0, 2)


@pytest.fixture
def tune(grapnel, capsys):
    def run(*words, status=0):
        out = grapnel.scratch / "new/tuned.json"
        assert command.main([*map(str, words), "--threads=1", "-o", str(out)]) == status
        return json.loads(out.read_text()), "".join(capsys.readouterr())

    return run


def test_tune_times_each_shape_once_and_resumes(grapnel, tune):
    rng = np.random.default_rng(0)

    def twice(x):
        for _ in range(2):
            x = tf.nn.relu(tf.nn.conv2d(x, rng.normal(size=(3, 3, 4, 4)), 1, "SAME"))
        return x

    model = grapnel.save(graph_of(twice, np.zeros((1, 8, 8, 4)))[0]), "--fetch", "out"
    device, said = tune(*model, "--seconds=0")
    assert device["measured"] == [] and "1 regions left" in said
    device, said = tune(*model)
    (entry,) = device["measured"]
    assert set(entry["seconds"]) == {"original", "phases_2", "phases_4"} and "times as fast" in said
    again, said = tune(*model)
    assert again == device and "1 regions are in" in said


def test_tune_runs_the_whole_model_on_given_inputs(grapnel, tune):
    with tf.Graph().as_default() as graph:
        sound = tf.raw_ops.DecodeWav(contents=v1.placeholder(tf.string, [], "wav"), name="sound")
        tf.tanh(sound.audio, name="out")
    model, arrays = (grapnel.save(graph.as_graph_def()), "--fetch=out"), grapnel.scratch / "x.npz"
    said = tune(*model)[1]
    assert "unknown: sound: " in said and "--inputs X.npz" in said and "Graph execution" not in said
    samples = np.full((8, 1), -0.5, np.float32)
    for given in ({"wav": tf.audio.encode_wav(samples, 8000).numpy()}, {"sound:0": samples}):
        np.savez(arrays, **given)
        assert "times as fast" in tune(*model, "--inputs", arrays)[1]
    np.savez(arrays, missing=samples)
    assert "missing" in tune(*model, "--inputs", arrays)[1].partition("its gain is unknown")[2]
    arrays.write_text("no archive")
    assert "x.npz: not an .npz file" in tune(*model, "--inputs", arrays, status=1)[1]


def test_tune_takes_inputs_by_the_keys_of_a_signature(grapnel, tune):
    module, arrays = tf.Module(), grapnel.scratch / "x.npz"
    module.call = tf.function(lambda x: tf.reshape(x, [3, 2]), input_signature=[tf.TensorSpec([None])])
    tf.saved_model.save(module, str(grapnel.scratch / "model"), module.call)
    np.savez(arrays, x=np.zeros(6, np.float32))
    assert "times as fast" in tune(grapnel.scratch / "model", "--inputs", arrays)[1]


def test_tune_keeps_a_file_that_was_measured_otherwise(grapnel, tune):
    (grapnel.scratch / "new").mkdir()
    (grapnel.scratch / "new/tuned.json").write_text(json.dumps(RATES))
    device, said = tune(status=1)
    assert device == RATES and "name another file" in said


def test_tune_without_a_model_fits_rates(grapnel, tune, monkeypatch):
    trials = grid.trials()[:6]
    monkeypatch.setattr(grid, "trials", lambda: trials)
    device, _ = tune()
    assert (
        device["rewrites"] == "on" and {"depthwise", "matmul", "pooling/average"} <= device["families"].keys()
    )
    assert (
        json.loads(grapnel.call("devices", grapnel.scratch / "new/tuned.json"))["source"] == device["source"]
    )
