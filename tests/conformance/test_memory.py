"""The memory pipeline, against peaks measured in stock TensorFlow and against Grappler's swaps."""

import json

import numpy as np
import pytest
import reference
import tensorflow as tf
from models import training
from models.training import normal
from reference import grappler, v1

MIB = 1 << 20
COPY_OPS = ("_CopyFromGpuToHost", "_CopyFromHostToGpu")


def measure(graph, fetches, feeds, init=None):
    """The results of a first run in stock TensorFlow, and the most that it had allocated at once."""
    with reference.start(graph, stock=True) as runtime:
        if init:
            runtime.run(init)
        results, metadata = reference.traced_run(runtime, fetches, feeds)
    return results, reference.peak_bytes(metadata)


def saving(grapnel, graph, fetches, feeds, init=None, then=None):
    """By what factor the measured peak falls when a quarter of it is asked for."""
    expected, before = measure(graph, fetches, feeds, init)
    interface = {"fetches": fetches, "feeds": feeds}
    keep = ["--keep", init] if init else []
    fitted = grapnel.optimize(
        graph, "--pipeline", "memory", "--memory-limit", before // 4, *keep, **interface
    )
    if then:
        fitted = grapnel.optimize(fitted, "--pipeline", then, *keep, **interface)
    actual, after = measure(fitted, fetches, feeds, init)
    reference.assert_same(expected, actual, tolerance=1e-5)
    print(f"measured peak {before / MIB:.1f} MiB -> {after / MIB:.1f} MiB, {before / after:.2f} times")
    return before / after


def dense_stack(layers, rows, width, device=None):
    graph, fetches = training.step([rows, width], training.dense_block, layers, device, scope="backward")
    return graph, fetches, {"x:0": normal(rows, width) * 30}


def taped_step():
    """A step of Adam on variables, traced from a GradientTape. It returns the loss and new weights."""
    with tf.Graph().as_default() as graph:
        weights = [tf.Variable(normal(64, 64, seed=layer)) for layer in range(48)]
        biases = [tf.Variable(np.zeros(64, "float32")) for _ in weights]
        x = v1.placeholder(tf.float32, [4096, 64], name="x")
        with tf.GradientTape() as tape:
            h = x
            for weight, bias in zip(weights, biases, strict=True):
                h = tf.tanh(tf.nn.bias_add(h @ weight, bias))
            loss = tf.reduce_mean(tf.square(h))
        variables = weights + biases
        step = v1.train.AdamOptimizer().apply_gradients(
            zip(tape.gradient(loss, variables), variables, strict=True)
        )
        with tf.control_dependencies([step]):
            updated = [weight.read_value() for weight in weights[::8]]
        init = v1.global_variables_initializer()
    return graph.as_graph_def(), [t.name for t in (loss, *updated)], {"x:0": normal(4096, 64) * 60}, init.name


def u_net(levels=3, convolutions=4, channels=16):
    weights = []

    def block(h):
        for _ in range(convolutions):
            weights.append(tf.constant(normal(3, 3, h.shape[-1], channels, seed=len(weights)) * 1.4))
            h = tf.nn.conv2d(h, weights[-1], 1, "SAME")
            h -= tf.reduce_mean(h, [1, 2], keepdims=True)
            h = tf.nn.silu(h * tf.math.rsqrt(tf.reduce_mean(tf.square(h), [1, 2], keepdims=True) + 1e-3))
        return h

    with tf.Graph().as_default() as graph:
        h = v1.placeholder(tf.float32, [8, 128, 128, channels], name="x")
        skips = []
        for _ in range(levels):
            skips.append(block(h))
            h = tf.nn.max_pool2d(skips[-1], 2, 2, "VALID")
        h = block(h)
        for skip in reversed(skips):
            h = block(tf.concat([tf.image.resize(h, skip.shape[1:3], "nearest"), skip], -1))
        loss = tf.reduce_mean(tf.square(h))
        fetches = [tensor.name for tensor in (loss, *tf.gradients(loss, weights))]
    return graph.as_graph_def(), fetches, {"x:0": normal(8, 128, 128, channels) * 100}


def test_a_taped_optimizer_step_fits_a_quarter(grapnel):
    assert saving(grapnel, *taped_step()) >= 3.5


def test_a_u_net_with_long_skips_fits_a_quarter(grapnel):
    assert saving(grapnel, *u_net()) >= 3.5


def test_the_copies_survive_the_default_pipeline(grapnel):
    assert saving(grapnel, *dense_stack(64, 2048, 64), then="default") >= 3.5


def test_copies_see_reference_variables_as_they_were(grapnel):
    with tf.Graph().as_default() as graph:
        h = v1.placeholder(tf.float32, [2048, 32], name="x")
        weights = [v1.Variable(normal(32, 32, seed=layer), use_resource=False) for layer in range(24)]
        for layer, weight in enumerate(weights):
            h = tf.tanh(h @ weight)
            if layer % 4 == 0:
                # This overwrites the weight long before the backward pass.
                with tf.control_dependencies([h]):
                    overwrite = v1.assign(weight, weight * 2)
                with tf.control_dependencies([overwrite]):
                    h = tf.identity(h)
        fetches = [tensor.name for tensor in tf.gradients(tf.reduce_sum(h), weights)]
        init = v1.global_variables_initializer().name
    assert saving(grapnel, graph.as_graph_def(), fetches, {"x:0": normal(2048, 32) * 40}, init) > 1.5


def test_dropout_loops_and_branches_keep_every_bit(grapnel):
    with reference.control_flow(functional=False), tf.Graph().as_default() as graph:
        h = v1.placeholder(tf.float32, [2048, 32], name="x")
        flag = v1.placeholder(tf.bool, [], name="flag")
        weights = [tf.constant(normal(32, 32, seed=layer)) for layer in range(32)]
        for layer, weight in enumerate(weights):
            h = tf.nn.silu(h @ weight) * 2
            if layer % 8 == 1:
                h = tf.nn.dropout(h, 0.1, seed=layer)
            if layer == 10:
                h = tf.cond(flag, lambda h=h: tf.tanh(h), lambda h=h: tf.sin(h))
            if layer == 20:
                h += tf.stop_gradient(
                    tf.while_loop(lambda i, _: i < 3, lambda i, t: (i + 1, tf.tanh(t)), (0, h))[1]
                )
        fetches = [tensor.name for tensor in tf.gradients(tf.reduce_sum(h), weights)]
    graph, interface = graph.as_graph_def(), {"fetches": fetches, "feeds": ["x", "flag"]}
    before = grapnel.cost(graph, **interface)["peak_bytes"]
    fitted = grapnel.optimize(graph, "--pipeline", "memory", "--memory-limit", before // 4, **interface)
    assert grapnel.cost(fitted, **interface)["peak_bytes"] < before / 2
    for taken in (False, True):
        feeds = {"x:0": normal(2048, 32) * 40, "flag:0": taken}
        reference.assert_same(reference.run(graph, fetches, feeds), reference.run(fitted, fetches, feeds))


def swapped_by_grappler(graph, fetches, memory_bytes):
    gpu = grappler.device(
        "/device:GPU:0", type="GPU", frequency=1000, num_cores=1, bandwidth=1_000_000,
        memory_size=memory_bytes, environment={"architecture": "6"},
    )  # fmt: skip
    swapping = grappler.Rewriter.SWAPPING_HEURISTICS
    return grappler.optimize(graph, fetches, gpu, memory_optimization=swapping)[0]


@pytest.mark.parametrize("limit_mib", [56, 44, 32])
def test_swapping_fits_copies_no_more_than_grappler_and_keeps_every_bit(grapnel, tmp_path, limit_mib):
    graph, fetches, feeds = dense_stack(16, 16384, 64, device="/device:GPU:0")
    device = tmp_path / "gpu.json"
    rates = {"operations_per_second": 128e9, "bytes_per_second": 1e9, "link_bytes_per_second": 16e9}
    device.write_text(json.dumps({"kind": "gpu", "memory_bytes": limit_mib * MIB, **rates}))
    interface = {"fetches": fetches, "feeds": feeds}
    swapped = grapnel.optimize(graph, "--passes", "memory_swapping", "--device", device, **interface)
    assert (
        grapnel.cost(swapped, "--device", device, **interface)["devices"][-1]["peak_bytes"] <= limit_mib * MIB
    )

    # Only the activations are large enough to be swapped, and they are of one size.
    counts = [reference.count_ops(g) for g in (swapped, swapped_by_grappler(graph, fetches, limit_mib * MIB))]
    ours, theirs = (sum(count[op] for op in COPY_OPS) for count in counts)
    print(f"{4 * ours} MiB copied; Grappler {4 * theirs}")
    assert 0 < ours <= theirs

    for node in (*graph.node, *swapped.node):
        node.device = ""
        if node.op in COPY_OPS:
            node.op = "Identity"
    reference.assert_same(reference.run(graph, fetches, feeds), reference.run(swapped, fetches, feeds))


def test_a_saved_function_is_planned_for_what_its_signature_passes(grapnel, tmp_path):
    module = tf.Module()
    module.weights = [tf.Variable(normal(32, 32, seed=index)) for index in range(16)]

    @tf.function(input_signature=[tf.TensorSpec([None, 32], name="x")])
    def train(x):
        with tf.GradientTape() as tape:
            for weight in module.weights:
                x = tf.tanh(x @ weight)
            loss = tf.reduce_mean(x * x)
        for weight, gradient in zip(module.weights, tape.gradient(loss, module.weights), strict=True):
            weight.assign_sub(gradient)
        return {"loss": loss}

    module.train = train
    tf.saved_model.save(module, tmp_path / "model", {"train": train})
    flags = "--pipeline=memory", "--memory-limit=1MiB", "--shape=train_x=1024,32"
    grapnel.call("optimize", tmp_path / "model", "-o", tmp_path / "fits", *flags)

    def peak(name):
        with tf.Graph().as_default(), v1.Session(config=reference.configure(stock=True)) as session:
            signature = v1.saved_model.load(session, ["serve"], str(tmp_path / name)).signature_def["train"]
            feeds = {signature.inputs["x"].name: normal(1024, 32)}
            return reference.peak_bytes(
                reference.traced_run(session, signature.outputs["loss"].name, feeds)[1]
            )

    def results(name):
        loaded = tf.saved_model.load(tmp_path / name)
        # The saved function itself still takes any size.
        steps = [loaded.signatures["train"](x=tf.constant(normal(1024, 32))), loaded.train(normal(5, 32))]
        return [*(step["loss"] for step in steps), loaded.weights[0].numpy()]

    assert peak("fits") < peak("model") / 2
    reference.assert_same(results("model"), results("fits"), tolerance=1e-6)
