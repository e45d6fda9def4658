"""The edits that deployment needs, run in TensorFlow."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
import reference
import tensorflow as tf
from reference import Grapnel, assert_same, v1
from reference.saved_models import (
    X,
    export_function,
    meta_graph,
    old_session,
    ops_of,
    optimize,
    read_graph,
    refusal,
    through_both_loaders,
    through_session,
    wave,
)

Body = Callable[[tf.Tensor], tf.Tensor]


def rows_of(x: tf.Tensor) -> int:
    return x.shape[0]


def attention(x: tf.Tensor) -> tf.Tensor:
    heads = tf.transpose(
        tf.reshape(tf.reshape(x, [-1, 4]) @ wave(4, 4), [rows_of(x), 16, 2, 2]), [0, 2, 1, 3]
    )
    mixed = tf.einsum("...qk,...kd->...qd", tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)), heads)
    return tf.reduce_mean(mixed, [1, 2])


def time_major(x: tf.Tensor) -> tf.Tensor:
    steps = tf.reshape(tf.transpose(tf.reshape(x, [rows_of(x), 4, 16]), [1, 0, 2]), [4 * rows_of(x), 16])
    first, _, _, last = tf.unstack(tf.reshape(steps @ wave(16, 3), [4, rows_of(x), 3]))
    return tf.concat([first, last], 1)


def computed_sizes(x: tf.Tensor) -> tf.Tensor:
    sizes = tf.raw_ops.Shape(input=x)
    merged = tf.reshape(x, [sizes[0] * sizes[1], -1])
    return tf.reshape(merged + tf.fill([sizes[0] * 4, 1], 2.0), tf.concat([sizes[:1], [8, 8]], 0))


def layer_norm(x: tf.Tensor) -> tf.Tensor:
    count = tf.raw_ops.Shape(input=x)[0] * 16
    normal = v1.nn.fused_batch_norm(
        tf.reshape(x, [1, count, 4, 1]), tf.fill([count], 1.0), tf.fill([count], 0.0), data_format="NCHW"
    )[0]
    return tf.reshape(normal, tf.raw_ops.Shape(input=x))


BODIES: dict[str, Body] = {
    "flatten": lambda x: tf.reshape(tf.nn.max_pool2d(x, 2, 2, "SAME"), [rows_of(x), -1]) @ wave(16, 3),
    "attention": attention,
    "time_major": time_major,
    "computed_sizes": computed_sizes,
    "layer_norm": layer_norm,
    "transposed": lambda x: tf.nn.conv2d_transpose(x, wave(3, 3, 2, 4), [rows_of(x), 8, 8, 2], 2),
    "atrous": lambda x: tf.batch_to_space(
        tf.nn.conv2d(tf.space_to_batch(x, [2, 2], [[0, 0]] * 2), wave(2, 2, 4, 3), 1, "SAME"),
        [2, 2],
        [[0, 0]] * 2,
    ),
    "slices": lambda x: tf.slice(x, [0, 1, 0, 0], [rows_of(x), 2, 4, 4])[: rows_of(x), None, ..., 1],
    "gathers": lambda x: tf.gather(tf.gather(wave(4, 5), tf.argmax(x, -1)), [2, 0], axis=2),
    "broadcast": lambda x: tf.broadcast_to(tf.reduce_max(x, [1, 2])[:, None], [rows_of(x), 3, 4]),
    "branches": lambda x: tf.cond(
        v1.placeholder_with_default(True, []),
        lambda: tf.reshape(x, [rows_of(x), 64]),
        lambda: -tf.reshape(x, [-1, 64]),
    ),
}
BODIES_OF_ONE_ROW: dict[str, Body] = {
    "token": lambda x: tf.concat([wave(1, 1, 4), tf.reshape(x, [1, 16, 4])], 1),
    "positions": lambda x: tf.reshape(tf.reshape(x, [16, 4]) + wave(16, 4), [1, 64]),
    "squeeze": lambda x: tf.squeeze(tf.reduce_sum(x, [1, 2], keepdims=True)),
}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [(name, old, new) for name in BODIES for old, new in [(1, -1), (2, 6)]]
    + [(name, 1, -1) for name in BODIES_OF_ONE_ROW],
)
def test_each_row_gives_what_it_gave(grapnel: Grapnel, name: str, old: int, new: int) -> None:
    with tf.Graph().as_default() as graph:
        tf.identity(
            (BODIES | BODIES_OF_ONE_ROW)[name](v1.placeholder(tf.float32, [old, 4, 4, 4], "x")), "out"
        )
    before, images = graph.as_graph_def(add_shapes=True), wave(6, 4, 4, 4)
    parts = [reference.run(before, ["out:0"], {"x:0": part})[0] for part in np.split(images, 6 // old)]
    after = grapnel.optimize(before, f"--batch={new}", "--check=all", fetches=["out"])
    assert_same([np.concatenate(parts)], reference.run(after, ["out:0"], {"x:0": images}), 1e-4)


def two_layers(folder: Path) -> Path:
    @tf.function(autograph=False)
    def embed(x: tf.Tensor, weights: tf.Variable) -> tf.Tensor:
        return tf.nn.relu(tf.reshape(x, [2, 3]) @ weights, name="embedding")

    return export_function(
        folder / "model", lambda own, x: embed(x, own.w) @ wave(4, 2), w=tf.Variable(wave(3, 4))
    )


def embedding(x: np.ndarray) -> np.ndarray:
    return np.maximum(x @ wave(3, 4), 0)


@pytest.mark.parametrize("pipeline", ["default", "serving"])
def test_a_signature_follows_the_batch(grapnel: Grapnel, pipeline: str) -> None:
    out = optimize(grapnel, two_layers(grapnel.scratch), "--batch=5", f"--pipeline={pipeline}", "--verify")
    served, x = meta_graph(out).signature_def["serving_default"], wave(5, 3)
    assert [side.tensor_shape.dim[0].size for side in (served.inputs["x"], served.outputs["y"])] == [5, 5]
    results = through_both_loaders(out, x=x) if pipeline == "serving" else through_session(out, x=x)
    assert_same([embedding(x) @ wave(4, 2)] * len(results), results, 1e-5)


def test_keys_are_renamed(grapnel: Grapnel) -> None:
    model = two_layers(grapnel.scratch)
    out = optimize(grapnel, model, "--rename=x=rows", "--rename=y=x", "--pipeline=serving")
    results = tf.saved_model.load(str(out)).signatures["serving_default"](rows=tf.constant(X))
    assert_same([embedding(X) @ wave(4, 2)], [results["x"].numpy()], 1e-5)
    assert 'did you mean "y"' in refusal(grapnel, model, "--rename=Y=z", out="typo", status=2)
    assert "no signature has it" in refusal(grapnel, model, "--rename=Variable=z", out="node", status=2)


def test_a_tensor_inside_a_signature_is_fetched_and_fed(grapnel: Grapnel) -> None:
    model = two_layers(grapnel.scratch)
    body = optimize(grapnel, model, "--fetch=embedding", "--rename=x=x", "--verify", out="body.pb")
    assert_same([embedding(X)], reference.run(read_graph(body), ["embedding:0"], {"x:0": X}), 1e-5)
    head = optimize(grapnel, model, "--feed=embedding", "--rename=y=y", out="head.pb")
    assert "Relu" not in ops_of(head)
    fed = wave(2, 4)
    assert_same([fed @ wave(4, 2)], reference.run(read_graph(head), ["y:0"], {"embedding:0": fed}), 1e-5)
    both = optimize(grapnel, model, "--fetch=embedding", "--pipeline=serving")
    results = tf.saved_model.load(str(both)).signatures["serving_default"](x=tf.constant(X))
    assert_same(
        [embedding(X), embedding(X) @ wave(4, 2)], [results[key].numpy() for key in sorted(results)], 1e-5
    )


def test_an_inner_tensor_must_have_one_value(grapnel: Grapnel) -> None:
    step = tf.function(lambda x: tf.tanh(x, name="twice"), autograph=False)

    def body(_: tf.Module, x: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(
            lambda i, a: i < 2, lambda i, a: (i + 1, tf.sin(a, name="looped")), (0, step(step(x)))
        )[1]

    model = export_function(grapnel.scratch / "model", body)
    assert "PartitionedCall_1/twice" in refusal(grapnel, model, "--fetch=twice", out="a.pb", status=2)
    assert "in a loop" in refusal(grapnel, model, "--fetch=while/looped", out="b.pb", status=2)
    out = optimize(grapnel, model, "--fetch=PartitionedCall_1/twice", "--rename=x=x", out="c.pb")
    results = reference.run(read_graph(out), ["PartitionedCall_1/twice:0"], {"x:0": X})
    assert_same([np.tanh(np.tanh(X))], results, 1e-5)


@pytest.mark.parametrize("source", ["graph.pb", "model.meta"])
@pytest.mark.parametrize("resource", [False, True], ids=["references", "resources"])
def test_a_graph_becomes_a_saved_model(grapnel: Grapnel, source: str, resource: bool) -> None:
    with old_session() as runtime:
        x = v1.placeholder(tf.float32, [None, 3], "inputs/rows")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [0.5]), 0.0)
        offset = table.lookup(tf.cast(x > 0, tf.int32))
        tf.add(x * v1.get_variable("w", initializer=wave(3), use_resource=resource), offset, name="scores")
        runtime.run([v1.global_variables_initializer(), v1.tables_initializer()])
        prefix = v1.train.Saver().save(runtime, str(grapnel.scratch / "model"))
        grapnel.save(runtime.graph_def, "graph.pb")
    flags = ["--fetch=scores,init_all_tables", "--rename=inputs/rows=x", "--rename=scores=y"]
    source_path, target = grapnel.scratch / source, "served/saved_model.pb"
    assert "--checkpoint" in refusal(
        grapnel, source_path, *flags, out=target, status=1 + (source != "graph.pb")
    )
    out = optimize(grapnel, source_path, *flags, f"--checkpoint={prefix}", out=target).parent
    assert (out / "variables").exists() == (source == "model.meta")
    shape = meta_graph(out).signature_def["serving_default"].outputs["y"].tensor_shape
    assert [dim.size for dim in shape.dim] == [-1, 3]
    assert_same([X * wave(3) + np.float32(0.5) * (X > 0)] * 2, through_both_loaders(out), 1e-6)


def test_keys_come_from_the_names_of_nodes(grapnel: Grapnel) -> None:
    with tf.Graph().as_default() as graph, tf.device("/gpu:3"):
        tf.math.top_k(v1.placeholder(tf.float32, [None, 3], "inputs/rows"), 1, name="head/top")
    path = grapnel.save(graph.as_graph_def())
    out = optimize(grapnel, path, "--clear-devices", out="served/saved_model.pbtxt").parent
    results = tf.saved_model.load(str(out)).signatures["serving_default"](**{"inputs/rows": tf.constant(X)})
    assert {key: value.numpy().tolist() for key, value in results.items()} == {
        "head/top": X[:, 2:].tolist(),
        "head/top_1": [[2], [2]],
    }


def test_default_attributes_go_and_come_back(grapnel: Grapnel) -> None:
    model = two_layers(grapnel.scratch)
    added = optimize(
        grapnel, model, "--passes=default_attributes", "--set=default_attributes.mode=add", out="added"
    )
    stripped = optimize(grapnel, added, "--passes=default_attributes", out="stripped")
    for out, has_them in ((added, True), (stripped, False)):
        products = [n for f in read_graph(out).library.function for n in f.node_def if n.op == "MatMul"]
        assert {"transpose_a" in node.attr for node in products} == {has_them}
        assert_same([embedding(X) @ wave(4, 2)] * 2, through_both_loaders(out), 1e-5)
