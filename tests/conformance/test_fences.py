"""Each form that a fence hides goes wrong in stock TensorFlow, and comes out right after `default`."""

import numpy as np
import pytest
import tensorflow as tf
from models.traps import build, wave
from reference import assert_same, count_ops, grappler, start
from test_forms import (
    biased,
    conv,
    explicit_depthwise,
    in_stock_tensorflow,
    on_image,
    optimized,
    pad,
    results,
)

raw = tf.raw_ops


def second(x):
    """The second output of a node."""
    return tf.unstack(tf.stack([tf.cos(x), tf.sin(x)]))[1]


def on_true_side(step):
    def body(x):
        sides = raw.Switch(data=x, pred=x[0, 0, 0, 0] < 9)
        return raw.Merge(inputs=[-sides[0], step(sides[1])])[0]

    return body


def read_before_update(copy, addend):
    def body(x):
        buffer, other = raw.DeepCopy(x=x), addend(x)
        old = copy(buffer)
        with tf.control_dependencies([old]):
            update = raw.InplaceAdd(x=buffer, i=[0], v=x)
        with tf.control_dependencies([update]):
            return other + old

    return body


def hidden(shape):
    """TensorFlow infers no sizes from it."""
    return raw.DeepCopy(x=shape)


def cast_of_read(step):
    def body(x):
        variable = raw.VariableV2(shape=x.shape, dtype=tf.float32)
        with tf.control_dependencies([raw.Assign(ref=variable, value=x)]):
            read = tf.identity(variable)
        return tf.where(tf.math.is_nan(step(read)), x, -x)

    return body


def call_before_update(step):
    def body(x):
        variable = raw.VariableV2(shape=x.shape, dtype=tf.float32)
        with tf.control_dependencies([raw.Assign(ref=variable, value=x)]):
            old = tf.function(lambda y: step(y), autograph=False)(tf.identity(variable))
        with tf.control_dependencies([old]):
            return raw.AssignAdd(ref=variable, value=x, name="update") + old

    return body


def as_type(dtype, step):
    def body(x):
        return tf.cast(step(tf.ensure_shape(tf.cast(tf.abs(x) * 9, dtype), x.shape)), tf.float32)

    return body


def waiting_concat(x):
    parts = [x[0, 0, 0], tf.constant([1.0]), tf.constant([2.0])]
    axis = tf.constant(0)
    with tf.control_dependencies([raw.RandomUniform(shape=[1], dtype=tf.float32)]):
        return raw.ConcatV2(values=parts, axis=axis)


def scaled_twice(x):
    y = conv(tf.concat([tf.image.resize(x[:, :4, :4], [8, 8], "nearest"), x], -1))
    return tf.nn.elu(y * wave(6, 4) / (wave(4) + 2))


def instance_norm(y):
    return tf.nn.batch_normalization(y, *tf.nn.moments(y, [1, 2], keepdims=True), wave(4), wave(4) + 2, 1e-3)


# By the setting of oneDNN under which they fail.
FORMS = {
    "0": {
        "pool of a later output": lambda x: tf.nn.max_pool2d(tf.nn.relu(second(x)), 2, 2, "VALID"),
        "minimum of a later output": lambda x: tf.reduce_min(tf.exp(tf.tanh(second(x))), 1),
        "true side added to itself": on_true_side(lambda y: y + y),
        "regrouped copy": read_before_update(lambda y: y - 1.0, lambda _: tf.constant(3.0)),
        "skipped copy": read_before_update(lambda y: -y, tf.sin),
        "skipped pair": read_before_update(lambda y: -tf.negative(y), tf.sin),
        "neutral copy": read_before_update(
            lambda y: raw.Reshape(tensor=y, shape=hidden([8, 8, 4])) + np.zeros((8, 8, 4), "f"), tf.sin
        ),
        "power of one": as_type(tf.float32, read_before_update(lambda y: raw.Pow(x=y, y=1.0), tf.sin)),
        "cast of a read": cast_of_read(lambda y: y),
        "cast of a turned read": cast_of_read(lambda y: tf.transpose(y, [0, 2, 1, 3])),
        "cast of an idle sum": cast_of_read(lambda y: raw.Sum(input=y, axis=np.zeros(0, "i"))),
        "cast of a neutral sum": cast_of_read(lambda y: 0.0 + y),
        "joined constants": as_type(tf.float32, lambda y: biased(tf.cos(y)) - wave(1, 8, 8, 1) + 0.5),
        "bias of zeros": lambda x: raw.BiasAdd(
            value=np.zeros((1, 4, 2, 4), "f"), bias=tf.ensure_shape(x[0, 0, 0], [4]), data_format="NCHW"
        ),
        "empty image": lambda x: biased(
            tf.nn.conv2d(x[:, :0], wave(1, 1, 4, 4), 1, [[0, 0], [1, 1], [1, 1], [0, 0]])
        ),
        "empty product": lambda x: biased(raw.MatMul(a=x[0, 0, :, :0], b=wave(0, 4))),
        "two factors": scaled_twice,
        "index of a step": lambda x: tf.cast(tf.argmax(tf.sign(x), 1), tf.float32),
        "truncated by one": as_type(tf.float32, lambda y: raw.TruncateDiv(x=y, y=1.0)),
        "truncated inverse": as_type(tf.float32, lambda y: raw.TruncateDiv(x=1.0, y=y + 0.3)),
        "truncated by a root": lambda x: raw.TruncateDiv(x=x, y=tf.sqrt(x * x + 0.5)),
        "truncated by a power": lambda x: raw.TruncateDiv(x=x, y=(x * x + 0.5) ** 0.5),
        "broadcasting power": as_type(tf.float32, lambda y: raw.Pow(x=y, y=np.full((2, 1, 1, 1), 2, "f"))),
        "negated order": lambda x: tf.cast(tf.logical_not(tf.sqrt(x) < 0.5), tf.float32),
        "unsigned negation": as_type(tf.uint8, lambda y: raw.Sub(x=np.uint8(0), y=y)),
        "folded unsigned negation": as_type(tf.uint8, lambda y: raw.Sub(x=y * 0, y=y)),
        "narrow squared difference": as_type(tf.int8, lambda y: tf.square(y - y[:, ::-1])),
    },
    "1": {
        "leaky of a later output": lambda x: (lambda y: tf.maximum(y, y * 0.25))(second(x)),
        "steep leaky": lambda x: tf.maximum(x, x * 2.0),
        "norm of a later output": lambda x: instance_norm(second(x)),
        "explicit, bias": lambda x: biased(explicit_depthwise(x)),
        "explicit, one, bias": lambda x: biased(explicit_depthwise(x) * 1.0),
        "depthwise, other layout": lambda x: raw.BiasAdd(
            value=tf.nn.depthwise_conv2d(x[:, :4], wave(3, 3, 4, 1), [1] * 4, "SAME"),
            bias=wave(4),
            data_format="NCHW",
        ),
        "bias of a higher rank": lambda x: tf.ensure_shape(x[0, 0], [8, 4]) @ wave(4, 3) + wave(1, 1, 3),
        "explicit, zero, bias": as_type(tf.float32, lambda y: biased(explicit_depthwise(y) - 0.0)),
        "explicit, difference, sum": as_type(tf.float32, lambda y: explicit_depthwise(y) - wave(4) + 0.5),
        "padded channels": lambda x: conv(pad(x, 1, 1)),
    },
}
# With oneDNN on, and the node of this op fetched too.
FETCHED = {
    "BiasAdd": lambda x: tf.nn.leaky_relu(biased(conv(x))),
    "Conv2D": lambda x: (lambda y: y * tf.sigmoid(y))(biased(conv(x))),
    "Mul": lambda x: tf.maximum(x, x * 0.25),
    "Sigmoid": lambda x: x * tf.sigmoid(x),
    "Softplus": lambda x: x * tf.tanh(tf.nn.softplus(x)),
    "Tanh": lambda x: x * tf.tanh(tf.nn.softplus(x)),
}


def with_fetch(op):
    graph, feeds, fetches = on_image(FETCHED[op])
    return graph, feeds, [*fetches, *(f"{node.name}:0" for node in graph.node if node.op == op)]


@pytest.mark.parametrize("onednn", FORMS)
def test_stock_tensorflow(grapnel, tmp_path, onednn):
    cases = {name: on_image(lambda x, body=body: tf.sin(body(x))) for name, body in FORMS[onednn].items()}
    cases |= {op: with_fetch(op) for op in FETCHED if onednn == "1"}
    fenced = {
        (name, "fenced"): optimized(grapnel, case, "--passes=fence_forms") for name, case in cases.items()
    }
    fenced |= {(name, "cpu"): optimized(grapnel, case, "--pipeline=cpu") for name, case in cases.items()}
    got = in_stock_tensorflow(tmp_path, onednn, cases | fenced)
    wanted = in_stock_tensorflow(tmp_path, "0", cases, stock=False)
    for name, [want, *_] in wanted.items():
        is_right = (
            got[name] and got[name][0].shape == want.shape and np.allclose(got[name][0], want, atol=1e-3)
        )
        assert not is_right, name
    for name, pipeline in fenced:
        assert got[name, pipeline], (name, pipeline)
        assert_same(wanted[name], got[name, pipeline], 1e-4)


@pytest.mark.parametrize(
    "step",
    [
        lambda y: tf.transpose(tf.transpose(y), name="fed"),
        lambda y: tf.multiply(y, y, name="fed"),
        lambda y: tf.add_n([y, y], name="fed"),
    ],
)
def test_a_value_that_is_fed_is_used(grapnel, step):
    graph, feeds, fetches = build(lambda x: tf.sin(step(tf.cos(x))), x=wave(2, 3))
    feeds["fed:0"] = np.zeros((2, 3), "f")
    after = grapnel.optimize(graph, "--passes=fence_forms", fetches=fetches, feeds=feeds)
    assert start(graph, stock=True).run(fetches, feeds)[0].any()
    assert_same([feeds["fed:0"]], start(after, stock=True).run(fetches, feeds))


def awaits(graph, later, earlier):
    inputs = {node.name: [edge.lstrip("^").split(":")[0] for edge in node.input] for node in graph.node}
    return later == earlier or any(awaits(graph, name, earlier) for name in inputs[later])


def waits_for_draw(before, step):
    def body(x):
        operands = before(x)
        with tf.control_dependencies([raw.RandomUniform(shape=[1], dtype=tf.float32, name="first")]):
            y = step(*operands)
        return tf.sin(tf.cast(y, tf.float32), name="last")

    return body


def segment_sum(x):
    indices = tf.argmax(x[0, 0], 0) % 1
    with tf.control_dependencies([raw.RandomUniform(shape=[1], dtype=tf.float32, name="first")]):
        narrow = tf.cast(indices, tf.int32)
    return tf.sin(tf.sparse.segment_sum(x, narrow, [0, 0, 1, 1]), name="last")


def regrouped(x):
    drawn = raw.RandomUniform(shape=[4], dtype=tf.float32, name="first")
    total = drawn + 1.0
    with tf.control_dependencies([total]):
        last = tf.cos(x, name="last")
    return last, tf.sin(total + 2.0)


ORDERS = {
    "not": waits_for_draw(lambda x: [x > 0], tf.logical_not),
    "reciprocal": waits_for_draw(lambda x: [tf.math.reciprocal(x)], tf.math.reciprocal),
    "norm": waits_for_draw(
        lambda x: [x, *[tf.constant(wave(4) + 2)] * 4],
        lambda x, a, b, c, d: raw.FusedBatchNormV3(
            x=x, scale=a, offset=b, mean=c, variance=d, is_training=False
        )[0],
    ),
    "cast": segment_sum,
    "regrouped": regrouped,
}


@pytest.mark.parametrize("name", ORDERS)
def test_grappler_keeps_an_order(grapnel, name):
    graph, _, fetches = on_image(ORDERS[name])
    kept = ["last", *(fetch.split(":")[0] for fetch in fetches)]
    after = grapnel.optimize(graph, fetches=kept)
    assert awaits(graph, "last", "first")
    assert not awaits(grappler.optimize(graph, kept)[0], "last", "first")
    assert awaits(grappler.optimize(after, kept)[0], "last", "first")


@pytest.mark.parametrize("fetches", [["out0"], ["update", "PartitionedCall"]])
def test_an_update_waits_for_a_call_that_reads_its_variable(grapnel, fetches):
    def waits(graph):
        inlined = grappler.optimize(graph, fetches)[0]
        [read] = [node.name for node in inlined.node if node.op == "Sin"]
        return awaits(inlined, "update", read)

    graph, _, _ = on_image(call_before_update(tf.sin))
    assert not waits(graph)
    assert waits(grapnel.optimize(graph, fetches=fetches))


def test_a_call_that_copies_a_variable_still_does(grapnel):
    graph, feeds, fetches = case = on_image(call_before_update(lambda y: -tf.negative(y)))
    assert "Neg" not in count_ops(grappler.optimize(graph, ["out0"])[0])
    after = optimized(grapnel, case)[0]
    assert_same([3 * feeds["x:0"]], start(after, stock=True).run(fetches, feeds), 1e-6)


def test_grappler_counts_the_values_of_a_concat(grapnel):
    def miscounted(graph):
        concats = [node for node in grappler.optimize(graph, ["out0"])[0].node if node.op == "ConcatV2"]
        return any(node.attr["N"].i != sum(edge[0] != "^" for edge in node.input) - 1 for node in concats)

    case = on_image(waiting_concat)
    assert miscounted(case[0])
    assert not miscounted(optimized(grapnel, case)[0])


def taken(step, x):
    """In a branch that TensorFlow does not lower, and whose shapes it does not know."""
    branch = tf.function(step, autograph=False).get_concrete_function(tf.TensorSpec(None))
    return raw.StatelessIf(cond=True, input=[x], Tout=[tf.float32], then_branch=branch, else_branch=branch)[0]


def norm_of_five_axes(x):
    scale, offset, mean = (wave(2, phase=i) for i in range(3))
    return raw.FusedBatchNormV3(
        x=x, scale=scale, offset=offset, mean=mean, variance=mean + 2, is_training=False
    )[0]


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        (lambda x: tf.nn.max_pool2d(x, 3, 1, "VALID"), [2] * 4),
        (lambda x: tf.nn.max_pool2d(x, 1, 1, "VALID"), [2, 2, 2, 0]),
        (norm_of_five_axes, [2] * 5),
    ],
)
def test_what_only_the_shape_check_refuses_still_imports(grapnel, step, shape):
    case = build(lambda x: step(taken(tf.sin, x)), x=wave(*shape))
    with pytest.raises(ValueError, match="Negative dimension|must be rank 4"):
        results(optimized(grapnel, case, "--without=fence_forms"))
    after = optimized(grapnel, case)
    assert "StatelessIf" not in count_ops(after[0])
    assert_same(results(case), results(after))


@pytest.mark.parametrize(
    "step",
    [
        lambda x: raw.QuantizeAndDequantizeV4(
            input=x, input_min=-tf.ones_like(x), input_max=tf.ones_like(x), range_given=False
        ),
        lambda x: raw.MatrixDiagPartV3(input=tf.stack([x, x]), k=0, padding_value=x[:1]),
    ],
)
def test_an_operand_of_a_loose_rank_stays_in_its_branch(grapnel, step):
    with pytest.raises(ValueError, match="rank"):
        build(step, x=wave(2))
    case = build(lambda x: taken(step, x), x=wave(2))
    assert_same(results(case), results(optimized(grapnel, case)))


def test_what_onednn_gets_wrong_stays_in_its_branch(grapnel, tmp_path):
    x = wave(*[2] * 6)
    steps = {
        "softmax": (lambda x: raw.Softmax(logits=x), x),
        "empty": (lambda x: tf.nn.conv2d(x, wave(2, 2, 2, 4), 2, "VALID"), np.zeros((0, 3, 2, 2), "f")),
    }
    cases = {}
    for name, (step, value) in steps.items():
        cases[name, "bare"] = build(step, x=value)
        cases[name, "after"] = optimized(grapnel, build(lambda x, step=step: taken(step, x), x=value))
    got = in_stock_tensorflow(tmp_path, "1", cases)
    assert got["softmax", "bare"] is None
    assert_same([np.exp(x) / np.exp(x).sum(-1, keepdims=True)], got["softmax", "after"], 1e-6)
    assert got["empty", "bare"][0].shape != got["empty", "after"][0].shape == (0, 1, 1, 4)
