"""Each form of docs/forms.md fails in its reader, and grapnel does not make it of a graph that works."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from models.traps import CPU, build, f32, wave
from reference import ROOT, assert_same, control_flow, count_ops, run, v1

raw = tf.raw_ops
IMAGE = wave(1, 8, 8, 4)


def optimized(grapnel, case, *flags):
    graph, feeds, fetches = case
    return grapnel.optimize(graph, *flags, fetches=fetches, feeds=feeds), feeds, fetches


def results(case):
    graph, feeds, fetches = case
    return run(graph, fetches, feeds)


def on_image(body):
    return build(body, device=CPU, x=IMAGE)


def biased(y):
    return tf.nn.bias_add(y, wave(y.shape[-1], phase=2))


def scaled(y):
    return y * (wave(y.shape[-1], phase=1) + 2)


def shifted(y):
    return scaled(y) + wave(y.shape[-1], phase=2)


def conv(x, size=3, channels=4, phase=0.0):
    return tf.nn.conv2d(x, wave(size, size, x.shape[-1], channels, phase=phase), 1, "VALID")


# ---- Stock TensorFlow

# oneDNN is chosen as TensorFlow is imported, and some graphs abort, so each runs in a fork of its own.
STOCK_RUNS = """
import os, pathlib, pickle, sys, reference
for path in map(pathlib.Path, sys.argv[1:]):
    if os.fork() == 0:
        try:
            graph, feeds, fetches, stock = pickle.loads(path.read_bytes())
            values = reference.start(graph, stock).run(fetches, feeds)
            path.with_suffix(".out").write_bytes(pickle.dumps(values))
        finally:
            os._exit(0)
    os.wait()
"""


def in_stock_tensorflow(folder, onednn, cases, stock=True):
    """The results of each case, or None where it fails."""
    paths = {key: folder / f"{index}.case" for index, key in enumerate(cases)}
    for key, path in paths.items():
        path.write_bytes(pickle.dumps((*cases[key], stock)))
    environment = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": onednn, "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-c", STOCK_RUNS, *paths.values()], env=environment, check=True)
    outs = {key: path.with_suffix(".out") for key, path in paths.items()}
    return {key: pickle.loads(out.read_bytes()) if out.exists() else None for key, out in outs.items()}


def grouped(x):
    return tf.nn.conv2d(x, wave(2, 2, 2, 4), 1, "VALID")


def grouped_1d(x):
    return tf.nn.conv1d(x[0], wave(2, 2, 4), 1, "SAME")


def explicit_depthwise(x):
    amounts = [0, 0, 1, 2, 2, 1, 0, 0]
    return raw.DepthwiseConv2dNative(
        input=x, filter=wave(3, 3, 4, 1), strides=[1] * 4, padding="EXPLICIT", explicit_paddings=amounts
    )


def channels_first(x):
    return tf.nn.conv2d(x[:, :4], wave(1, 1, 4, 4), 1, "SAME", data_format="NCHW")


def pad(x, pixels=0, channels=0):
    return tf.pad(x, [[0, 0], [pixels, 0], [0, pixels], [channels, 0]])


def norm(y, name="norm"):
    scale, offset, mean = (wave(4, phase=i) for i in range(3))
    return raw.FusedBatchNormV3(
        x=y, scale=scale, offset=offset, mean=mean, variance=mean + 2, is_training=False, name=name
    )[0]


def one_in_the_scope_of(name):
    return tf.constant(1.0, name=f"{name}/Const")


def open_vector(x, size):
    return tf.sin(tf.reshape(x[0, 0, 0, :size], [size]))


def as_channels_first(y, step):
    return tf.transpose(step(tf.transpose(y, [0, 3, 1, 2])), [0, 2, 3, 1])


def siblings_in_a_branch(widths, taken):
    def body(x):
        def heads():
            return tf.concat([tf.sin(tf.nn.relu(biased(conv(x, 1, n, i)))) for i, n in enumerate(widths)], 3)

        with control_flow(functional=False):
            return tf.cond((x[0, 0, 0, 0] > 0) if taken else (x[0, 0, 0, 0] < 0), heads, lambda: -x)

    return body


# By the setting of oneDNN under which they fail: each form, and graphs that tempt a pass to make it.
STOCK_FORMS = {
    "0": {
        "groups": (
            lambda x: biased(grouped(x)),
            lambda x: shifted(grouped(x)),
            lambda x: grouped(x) + wave(4),
            lambda x: tf.nn.bias_add(0.0 - grouped(x), x[0, 0, 0]),
        ),
        "groups, one axis": (lambda x: biased(grouped_1d(x)), lambda x: shifted(grouped_1d(x))),
        "broadcast after a bias": (
            lambda x: biased(conv(x)) + wave(1, 6, 6, 1),
            lambda x: shifted(conv(x)) + wave(1, 6, 6, 1),
            lambda x: as_channels_first(biased(conv(x)), lambda y: y + wave(6, 6)),
        ),
        "broadcast after an open bias": (
            lambda x: tf.nn.bias_add(tf.sin(conv(x)), open_vector(x, 4)) + wave(1),
        ),
        "broadcast before a bias": (
            lambda x: biased(conv(x) + open_vector(x, 1)),
            lambda x: as_channels_first(
                conv(x) + open_vector(x, 1), lambda y: tf.nn.bias_add(y, wave(4), "NCHW")
            ),
        ),
        "scope of a norm": (
            lambda x: norm(x) + tf.sin(x) * (x + one_in_the_scope_of("norm")),
            lambda x: tf.sin(shifted(norm(x))),
            lambda x: tf.multiply(norm(x), wave(4), "scaled") * tf.sin(x + one_in_the_scope_of("scaled")),
        ),
    },
    "1": {
        "explicit, bias": (
            lambda x: biased(explicit_depthwise(x)),
            lambda x: shifted(explicit_depthwise(x)),
            lambda x: biased(explicit_depthwise(x) + 1.0),
        ),
        "explicit, sum": (
            lambda x: explicit_depthwise(x) + wave(4),
            lambda x: scaled(explicit_depthwise(x)) + x[0, 0, 0],
        ),
        "layouts": (
            lambda x: biased(channels_first(x)),
            lambda x: tf.nn.bias_add(channels_first(x) * wave(4, 1, 1), x[0, 0, 0]),
        ),
        "padded channels": (
            lambda x: conv(pad(x, 1, 1)),
            lambda x: conv(pad(pad(x, channels=1), pixels=1)),
        ),
    },
}


# These forms run, and give other numbers than these graphs.
MEANT = {
    "layouts": lambda x: channels_first(x) - -wave(4, phase=2),
    "scope of a norm": lambda x: norm(x) + tf.sin(x) * (x + 1.0),
}


@pytest.mark.parametrize("onednn", STOCK_FORMS)
def test_stock_tensorflow(grapnel, tmp_path, onednn):
    forms = {name: on_image(bodies[0]) for name, bodies in STOCK_FORMS[onednn].items()}
    bodies = [body for bodies in STOCK_FORMS[onednn].values() for body in bodies[1:]]
    bodies += [siblings_in_a_branch(widths, taken) for widths in ((2, 2), (1, 3)) for taken in (True, False)]
    originals = list(map(on_image, bodies))
    cases = {**forms, **{("before", i): case for i, case in enumerate(originals)}}
    cases |= {("after", i): optimized(grapnel, case, "--pipeline=cpu") for i, case in enumerate(originals)}
    cases |= {("meant", name): on_image(body) for name, body in MEANT.items() if name in forms}
    got = in_stock_tensorflow(tmp_path, onednn, cases)
    for name in forms:
        is_wrong = got[name] is None or (
            name in MEANT and not np.allclose(got[name], got["meant", name], atol=1e-3)
        )
        assert is_wrong, name
    for i in range(len(originals)):
        assert got["after", i] is not None, i
        assert_same(got["before", i], got["after", i], 1e-5)
    assert count_ops(cases["after", len(originals) - 1][0])["Conv2D"] == 1


# ---- TFLite


def in_tflite(grapnel, case):
    """The result and the ops that compute it."""
    graph, feeds, _ = case
    converter = v1.lite.TFLiteConverter.from_frozen_graph(str(grapnel.save(graph)), ["x"], ["out0"])
    plain = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(model_content=converter.convert(), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], feeds["x:0"])
    interpreter.invoke()
    ops = [op["op_name"] for op in interpreter._get_ops_details()]
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), ops


def atrous(x, inside=lambda y: y):
    blocks = tf.space_to_batch_nd(x, [2, 2], [[2, 2], [2, 2]])
    return tf.batch_to_space(inside(conv(blocks)), [2, 2], [[0, 0], [0, 0]])


TFLITE_FORMS = {
    "atrous": (
        lambda x: atrous(x, biased),
        lambda x: shifted(atrous(x)),
        lambda x: biased(atrous(x)),
        lambda x: atrous(x, shifted),
        lambda x: shifted(tf.nn.convolution(x[0], wave(3, 4, 4), padding="SAME", dilations=2)),
    ),
    "gelu": (lambda x: 0.5 * x * tf.math.erfc(x * -(0.5**0.5)), lambda x: tf.nn.gelu(biased(conv(x)))),
}


@pytest.mark.parametrize("name", TFLITE_FORMS)
def test_tflite(grapnel, name):
    form, *originals = map(on_image, TFLITE_FORMS[name])
    with pytest.raises(Exception, match="doesn't match function result type|Erfc"):
        in_tflite(grapnel, form)
    for case in originals:
        value, ops = in_tflite(grapnel, optimized(grapnel, case))
        assert_same(results(case), [value], 1e-4)
        assert len(ops) <= len(in_tflite(grapnel, case)[1])


def test_tflite_converts_a_loop_of_switch_and_merge(grapnel):
    def body(x):
        factor = tf.constant(2.0)
        with control_flow(functional=False):
            return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y) * factor + 1.0), (0, x))[
                1
            ]

    case = build(body, x=wave(3))
    assert_same(results(case), [in_tflite(grapnel, optimized(grapnel, case))[0]], 1e-5)


def test_tflite_converts_loops_with_one_equal_function(grapnel):
    def body(x):
        return twice(tf.cos, twice(tf.sin, twice(tf.sin, x)))

    graph, feeds, fetches = build(body, x=wave(3))
    for node in graph.node:
        node.attr.pop("_lower_using_switch_merge", None)
    after = optimized(grapnel, (graph, feeds, fetches))
    assert len(after[0].library.function) == 4
    assert_same(results((graph, feeds, fetches)), [in_tflite(grapnel, after)[0]], 1e-5)


# ---- Kernels


def test_pads_merge_only_up_to_the_rank_of_the_kernel(grapnel):
    def padded(x, *parts):
        for axes in parts:
            x = tf.pad(x, [[int(axis in axes), 0] for axis in range(x.shape.rank)])
        return x

    with pytest.raises(tf.errors.InvalidArgumentError):
        results(build(lambda x: padded(x, range(7)), x=wave(*[2] * 7)))
    for rank, pads in ((6, 1), (7, 2)):
        case = build(lambda x: padded(x, range(3), range(3, 7)), x=wave(*[2] * rank))
        after = optimized(grapnel, case)
        assert count_ops(after[0])["Pad"] == pads
        assert_same(results(case), results(after))


def test_slices_merge_only_up_to_the_rank_of_the_kernel(grapnel):
    case = build(lambda x: x[1:][1:], x=wave(4, *[2] * 8))
    assert_same(results(case), results(optimized(grapnel, case)))


# ---- Rounding

OFFSETS = {
    "scale": (lambda y: (y - 16e6) * 0.3, [16000001, 16000002], [0.3, 0.6]),
    "shift": (lambda y: (y - 16e6) + 0.25, [16000001, 16000002], [1.25, 2.25]),
    "rounding": (lambda y: (y + 2.0**23) - 2.0**23, [1.25, 2.75], [1, 3]),
}


@pytest.mark.parametrize("name", OFFSETS)
def test_a_large_offset_cancels_before_anything_rounds(grapnel, name):
    steps, x, expected = OFFSETS[name]
    case = build(lambda x: steps(x @ f32([[1]])), x=f32(x)[:, None])
    assert_same([f32(expected)[:, None]], results(optimized(grapnel, case)), 1e-6)


def test_a_large_offset_cancels_before_a_mean(grapnel):
    def body(x):
        y = tf.nn.bias_add(tf.nn.conv2d(x, np.ones((1, 1, 1, 16), "f"), 1, "VALID"), f32([-16e6] * 16))
        return tf.nn.avg_pool2d(y, 2, 2, "VALID")

    case = build(body, x=16e6 + f32([0, 1, 1, 1]).reshape(1, 2, 2, 1))
    assert_same([np.full((1, 1, 1, 16), 0.75, "f")], results(optimized(grapnel, case, "--pipeline=cpu")))


@pytest.mark.parametrize(("weight", "offset", "scale", "x"), [(100, 600, 100, 7), (120, 950, 2, 280)])
def test_a_fold_does_not_overflow_a_half(grapnel, weight, offset, scale, x):
    case = build(lambda x: (x @ np.float16([[weight]]) - offset) * scale, x=np.float16([[x]]))
    assert np.isfinite(results(case)).all()
    assert_same(results(case), results(optimized(grapnel, case)))


@pytest.mark.parametrize("pipeline", ["default", "cpu"])
@pytest.mark.parametrize("called", [False, True])
def test_what_a_quantizer_reads_keeps_its_bits(grapnel, pipeline, called):
    def quantize(y):
        return tf.quantization.fake_quant_with_min_max_args(y, -6, 6)

    def body(x):
        weights = wave(3, 3, 4, 64) * tf.math.rsqrt(wave(64) + 1.5)
        y = shifted(tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), weights, 1, "VALID"))
        y = tf.nn.gelu(biased(conv(y, 1, 16) * conv(y, 1, 16, 1)))
        y = tf.nn.avg_pool2d(conv(y, 1, 16), 2, 2, "VALID")
        steps = (tf.function(quantize, experimental_attributes={"_noinline": True}) if called else quantize)(
            y
        )
        return y, steps, shifted(conv(steps, 1))

    case = on_image(body)
    after = optimized(grapnel, case, "--pipeline", pipeline)
    assert_same(results(case)[:2], results(after)[:2])
    # The layer after the quantizer is still folded.
    assert count_ops(after[0])["Mul"] == count_ops(case[0])["Mul"] - 1


# ---- Gradients


def twice(step, x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, a: (i + 1, step(a)), (0, x))[1]


def chosen(x):
    return tf.cond(x[0] < 9, lambda: tf.sin(tf.sin(x)), lambda: tf.exp(tf.cos(x)))


def called_twice(body):
    function = tf.function(body, autograph=False)
    outer = tf.function(lambda x: function(x), autograph=False)
    return lambda x: outer(outer(x))


TRAINED = {
    "equal loops": lambda x: twice(tf.sin, twice(tf.sin, x)),
    "equal branches": lambda x: chosen(chosen(x)),
    "loop called twice": called_twice(lambda x: twice(tf.sin, x)),
    "branch called twice": called_twice(chosen),
    "kinks": lambda x: tf.minimum(tf.nn.relu(x), 6.0) + tf.nn.relu6(tf.nn.relu(x)) + tf.square(tf.abs(x)),
}


@pytest.mark.parametrize("name", TRAINED)
def test_gradients_stay(grapnel, tmp_path, name):
    module = tf.Module()
    module.w = tf.Variable(1.0)
    module.serve = tf.function(lambda x: TRAINED[name](x * module.w), [tf.TensorSpec([3])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "before"))
    grapnel.call("optimize", tmp_path / "before", "-o", tmp_path / "after")

    def gradient(folder):
        model, x = tf.saved_model.load(str(tmp_path / folder)), tf.constant([0.0, 0.5, 6.0])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = model.serve(x)
        return [tape.gradient(y, x)]

    assert_same(gradient("before"), gradient("after"), 1e-6)
