"""The memory pipeline, against peaks measured in stock TensorFlow and against Grappler's swaps."""

import json

import numpy as np
import pytest
import reference
import tensorflow as tf
from reference import v1
from tensorflow.core.protobuf import device_properties_pb2, rewriter_config_pb2
from tensorflow.python.grappler import cluster, tf_optimizer

MIB = 1 << 20
COPY_OPS = ("_CopyFromGpuToHost", "_CopyFromHostToGpu")


def normal(*shape, seed=0):
    scale = np.prod(shape[:-1]) ** -0.5
    return np.random.default_rng(seed).normal(0, scale, shape).astype("float32")


def measure(graph, fetches, feeds, init=None):
    """The results of a first run in stock TensorFlow, and the most that it had allocated at once."""
    metadata = v1.RunMetadata()
    with reference.start(graph, stock=True) as runtime:
        if init:
            runtime.run(init)
        results = runtime.run(
            fetches, feeds, v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE), metadata
        )
    nodes = [node for device in metadata.step_stats.dev_stats for node in device.node_stats]
    records = [record for node in nodes for use in node.memory for record in use.allocation_records]
    records.sort(key=lambda record: record.alloc_micros)
    return results, int(np.cumsum([record.alloc_bytes for record in records]).max())


def saving(grapnel, graph, fetches, feeds, init=None, then=None):
    """By what factor the measured peak falls when a quarter of it is asked for."""
    expected, before = measure(graph, fetches, feeds, init)
    ends = {"fetches": fetches, "feeds": feeds}
    keep = ["--keep", init] if init else []
    fitted = grapnel.optimize(graph, "--pipeline", "memory", "--memory-limit", before // 4, *keep, **ends)
    if then:
        fitted = grapnel.optimize(fitted, "--pipeline", then, *keep, **ends)
    actual, after = measure(fitted, fetches, feeds, init)
    reference.assert_same(expected, actual, tolerance=1e-5)
    print(f"measured peak {before / MIB:.1f} MiB -> {after / MIB:.1f} MiB, {before / after:.2f} times")
    return before / after


def dense_stack(layers, rows, width, device=None):
    with tf.Graph().as_default() as graph, tf.device(device):
        h = v1.placeholder(tf.float32, [rows, width], name="x")
        weights = [tf.constant(normal(width, width, seed=layer)) for layer in range(layers)]
        for weight in weights:
            h = tf.tanh(h @ weight)
        loss = tf.reduce_mean(tf.square(h))
        fetches = [tensor.name for tensor in (loss, *tf.gradients(loss, weights, name="backward"))]
    return graph.as_graph_def(), fetches, {"x:0": normal(rows, width) * 30}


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
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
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
    finally:
        v1.enable_control_flow_v2()
    graph, ends = graph.as_graph_def(), {"fetches": fetches, "feeds": ["x", "flag"]}
    before = grapnel.cost(graph, **ends)["peak_bytes"]
    fitted = grapnel.optimize(graph, "--pipeline", "memory", "--memory-limit", before // 4, **ends)
    assert grapnel.cost(fitted, **ends)["peak_bytes"] < before / 2
    for taken in (False, True):
        feeds = {"x:0": normal(2048, 32) * 40, "flag:0": taken}
        reference.assert_same(reference.run(graph, fetches, feeds), reference.run(fitted, fetches, feeds))


def swapped_by_grappler(graph, fetches, memory_bytes):
    gpu = device_properties_pb2.DeviceProperties(
        type="GPU", frequency=1000, num_cores=1, bandwidth=1_000_000, memory_size=memory_bytes,
        environment={"architecture": "6"},
    )  # fmt: skip
    machine = cluster.Cluster(
        devices=[device_properties_pb2.NamedDevice(name="/device:GPU:0", properties=gpu)]
    )
    config = v1.ConfigProto()
    options = config.graph_options.rewrite_options
    options.memory_optimization = rewriter_config_pb2.RewriterConfig.SWAPPING_HEURISTICS
    options.min_graph_nodes = -1
    meta = v1.MetaGraphDef(graph_def=graph)
    meta.collection_def["train_op"].node_list.value.extend(fetches)
    return tf_optimizer.OptimizeGraph(config, meta, cluster=machine)


@pytest.mark.parametrize("limit_mib", [56, 44, 32])
def test_swapping_fits_copies_no_more_than_grappler_and_keeps_every_bit(grapnel, tmp_path, limit_mib):
    graph, fetches, feeds = dense_stack(16, 16384, 64, device="/device:GPU:0")
    device = tmp_path / "gpu.json"
    rates = {"operations_per_second": 128e9, "bytes_per_second": 1e9, "link_bytes_per_second": 16e9}
    device.write_text(json.dumps({"kind": "gpu", "memory_bytes": limit_mib * MIB, **rates}))
    ends = {"fetches": fetches, "feeds": feeds}
    swapped = grapnel.optimize(graph, "--passes", "memory_swapping", "--device", device, **ends)
    assert grapnel.cost(swapped, "--device", device, **ends)["devices"][-1]["peak_bytes"] <= limit_mib * MIB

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
