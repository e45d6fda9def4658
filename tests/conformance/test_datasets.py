"""The tf.data passes keep a dataset's elements, their order and their errors."""

import gc
import json
import os
import random
import re
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from reference import BINARY, ROOT, assert_same, count_ops, datasets, run, start, v1

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE
plain = tf.autograph.experimental.do_not_convert


@pytest.fixture(autouse=True)
def without_grappler():
    with datasets.without_grappler():
        yield


def serialize(build):
    """The graph and the structure of `build()`, which is gone afterwards with its seed generators."""
    dataset = build()
    return datasets.serialize(dataset), dataset.element_spec


def content(part):
    """The bytes of an array of strings would be their addresses."""
    if isinstance(part, tf.RaggedTensor):
        return part.to_list()
    return np.asarray(part).tolist() if part.dtype == tf.string else part.numpy().tobytes()


def first_pass(graph, structure):
    """Each component of each element, then the class of the error that ended the pass, if one did."""
    dataset = datasets.load(graph, structure, datasets.plain_options())
    seen = []
    try:
        for element in dataset:
            seen += [(part.dtype, part.shape, content(part)) for part in tf.nest.flatten(element)]
    except tf.errors.OpError as error:
        seen.append(type(error))
    return seen


def counters(report):
    found = Counter()
    for step in report["steps"]:
        found.update({(step["pass"], name): count for name, count in step["counters"].items()})
    return found


def optimize_and_compare(grapnel, graph, structure, label=""):
    optimized = grapnel.optimize(graph, "--pipeline", "data")
    assert first_pass(optimized.SerializeToString(), structure) == first_pass(graph, structure), label
    return optimized


def parallelism(rng):
    return rng.choice([None, None, 2, AUTOTUNE])


def random_map(rng, dataset):
    captured = tf.constant(rng.randint(2, 5), tf.int64)

    def checked(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_all(x % 11 != 7), [x])]):
            return x + 1

    function = rng.choice(
        [
            lambda x: x,
            lambda x: x * 3 + 1,
            lambda x: x + captured,
            lambda x: x // captured,
            lambda x: tf.where(x % 2 == 0, x, -x),
            lambda x: 100 // (x % 13 - 9),
            lambda x: tf.cast(tf.cast(x, tf.float32) * 1.5, tf.int64),
            checked,
        ]
    )
    return dataset.map(plain(function), parallelism(rng))


def random_filter(rng, dataset):
    captured = tf.constant(rng.randint(2, 5), tf.int64)
    test = rng.choice([lambda x: x % captured != 0, lambda x: x != 0, lambda x: 100 // x != 4])
    scalar = dataset.element_spec.shape.rank == 0
    return dataset.filter(plain(test if scalar else lambda x: test(tf.reduce_sum(x))))


def random_shuffle(rng, dataset):
    return dataset.shuffle(
        rng.choice([1, 3, 50]), rng.randint(1, 99), reshuffle_each_iteration=rng.random() < 0.8
    )


def random_batch(rng, dataset):
    if dataset.element_spec.shape.rank > 1:
        return dataset.unbatch()
    return dataset.batch(rng.randint(1, 4), drop_remainder=rng.random() < 0.3)


def random_repeat(rng, dataset):
    count = rng.choice([1, 1, 2, 2, 3, -1, -1, -2, 0])
    if count >= 0:
        return dataset.repeat(count)
    return dataset.repeat(count).take(rng.randint(5, 30))


def random_pair(rng, dataset):
    split = rng.choice([lambda x: (x, x + 1), lambda x: (100 // (x - 6), x)])
    join = rng.choice([lambda a, b: b, lambda a, b: a - b])
    return dataset.map(plain(split), parallelism(rng)).map(plain(join))


def random_noop(rng, dataset):
    op, *arguments = rng.choice([("take", -1), ("skip", 0), ("repeat", 1), ("prefetch", 0), ("shard", 1, 0)])
    return getattr(dataset, op)(*arguments)


def random_other(rng, dataset):
    return rng.choice(
        [
            lambda: dataset.take(rng.randint(2, 9)),
            lambda: dataset.skip(2),
            lambda: dataset.shard(2, 1),
            lambda: dataset.ignore_errors(),
            lambda: dataset.ignore_errors(),
            lambda: dataset.concatenate(dataset),
            lambda: Dataset.zip(dataset, Dataset.range(7)).map(plain(lambda x, i: x + i)),
            lambda: dataset.flat_map(
                plain(lambda x: Dataset.from_tensors(x).repeat(2).map(plain(lambda y: y + 1)))
            ),
        ]
    )()


# Stages come in the runs that the passes look for, as well as alone.
PHRASES = [
    [random_map],
    [random_map, random_map],
    [random_map, random_batch],
    [random_map, random_filter],
    [random_filter, random_filter],
    [random_shuffle, random_repeat],
    [random_shuffle],
    [random_repeat],
    [random_batch],
    [random_pair],
    [random_noop],
    [random_other],
    [random_other],
]


def random_pipeline(seed):
    rng = random.Random(seed)
    dataset = Dataset.range(rng.choice([0, 1, 5, 8, 12, 12, 20, 20]))
    for phrase in rng.choices(PHRASES, k=rng.randint(2, 4)):
        for stage in phrase:
            dataset = stage(rng, dataset)
    return dataset


RULES = {
    "noop_elimination": [
        f"{kind} removed" for kind in ("takes", "skips", "repeats", "prefetches", "shards", "identity maps")
    ],
    "shuffle_and_repeat_fusion": ["pairs fused"],
    "map_fusion": ["maps fused"],
    "filter_fusion": ["filters joined", "filters put in a branch"],
    "map_and_filter_fusion": ["pairs fused"],
    "map_and_batch_fusion": ["pairs fused"],
    "map_parallelization": ["maps made parallel"],
    "parallel_batch": ["batches made parallel"],
    "inject_prefetch": ["prefetches added"],
    "map_vectorization": ["maps vectorized"],
}


def test_random_pipelines(grapnel):
    fired = Counter()
    for seed in range(300):
        graph, structure = serialize(lambda seed=seed: random_pipeline(seed))
        gc.collect(1)
        optimized = optimize_and_compare(grapnel, graph, structure, f"seed {seed}")
        fired += counters(grapnel.report)
        assert grapnel.optimize(optimized, "--pipeline", "data") == optimized, f"seed {seed}"
    assert not [(name, rule) for name, rules in RULES.items() for rule in rules if not fired[name, rule]]


def seeded():
    return Dataset.range(6).shuffle(6, seed=3)


TRAPS = {
    "repeat_once_draws_a_seed": lambda: seeded().repeat(1).repeat(3),
    "reading_ahead_draws_seeds": lambda: seeded().repeat().map(plain(lambda x: x + 1)).take(5).repeat(4),
    "epochs_differ_and_one_is_empty": lambda: (
        seeded().take(1).filter(plain(lambda x: x != 2)).shuffle(4, seed=1).repeat().take(40)
    ),
    "shuffle_of_everything": lambda: (
        Dataset.range(5).shuffle(tf.data.UNKNOWN_CARDINALITY, seed=1).repeat().take(12)
    ),
    "dropped_component_fails": lambda: (
        Dataset.range(4).map(plain(lambda x: (x, 6 // x))).map(plain(lambda a, b: a + 1)).ignore_errors()
    ),
    "equal_sizes_in_other_shapes": lambda: (
        Dataset.range(1, 3).map(plain(lambda x: tf.ones([x, 3 - x]))).batch(2)
    ),
    "batch_of_everything": lambda: Dataset.range(3).map(plain(lambda x: tf.fill([64], x))).batch(1 << 40),
    "filter_that_never_finds_more": lambda: (
        Dataset.counter().filter(plain(lambda x: x < 3)).map(plain(lambda x: x + 1)).take(3)
    ),
    "predicate_is_a_vector": lambda: (
        Dataset.range(4)
        .filter(plain(lambda x: tf.reshape(x > 1, tf.ones([x % 2], tf.int32))))
        .filter(plain(lambda x: 6 // x > 0))
    ),
    "components_of_two_ranks": lambda: (
        Dataset.from_tensor_slices(([1, 2, 3, 4], np.arange(8, dtype=np.int32).reshape(4, 2)))
        .map(plain(lambda a, b: (a * b, a + tf.constant([[1], [2]]))))
        .batch(2)
    ),
    "map_is_of_ragged_input": lambda: (
        Dataset.range(4)
        .flat_map(plain(lambda x: Dataset.from_tensors((x, tf.range(x)))))
        .map(plain(lambda a, b: a + 1))
        .batch(2)
    ),
}


@pytest.mark.parametrize("name", TRAPS)
def test_trap(grapnel, name):
    graph, structure = serialize(TRAPS[name])
    gc.collect(1)
    optimize_and_compare(grapnel, graph, structure)


def test_vectorized_ops_give_the_same_bits(grapnel):
    special = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e30, -2.5, 0.1, 3.0]
    pairs = np.array([(a, b) for a in special for b in special]).T

    def on_floats(a, b):
        ops = [a + b, a - b, a * b, a / b, a / 3.0, -a, tf.abs(a), tf.square(a), tf.floor(a), tf.math.ceil(a)]
        ops += [tf.where(a < b, a, b), tf.cast(a, tf.float32), tf.cast(a, tf.float64)]
        # Which NaN comes of two is left open.
        ops = [tf.where(tf.math.is_nan(op), tf.ones_like(op) * 77, op) for op in ops]
        return *ops, a <= b, tf.equal(a, b), tf.cast(a, tf.bool), tf.math.is_inf(a), tf.math.is_finite(a)

    def on_integers(a, b):
        return (
            *(
                a * b,
                a // 7,
                a % -7,
                tf.truncatediv(a, 7),
                tf.maximum(a, b),
                tf.abs(a),
                tf.sign(a),
                a & b,
                ~a,
            ),
            *(
                tf.bitwise.left_shift(a, b),
                tf.bitwise.right_shift(a, b),
                tf.cast(a, tf.float32),
                tf.cast(a, tf.uint8),
            ),
        )

    integers = np.array(
        [(a, b) for a in (0, -1, 9, -(2**31), 2**31 - 1, 2**24 + 1) for b in (0, -3, 5, 70)]
    ).T
    cases = [(pairs.astype(dtype), on_floats) for dtype in (np.float32, np.float64)]
    cases += [(integers.astype(dtype), on_integers) for dtype in (np.int32, np.int64)]
    for values, function in cases:
        source = Dataset.from_tensor_slices(tuple(values)).map(plain(function))
        optimize_and_compare(grapnel, *serialize(lambda source=source: source.batch(64)))
        assert counters(grapnel.report)["map_vectorization", "maps vectorized"] == 1


def test_options_switch_a_rewrite_off(grapnel):
    options = tf.data.Options()
    options.experimental_optimization.map_fusion = False
    options.autotune.enabled = False
    dataset = (
        Dataset.range(4).map(plain(lambda x: x + 1)).skip(0).map(plain(lambda x: x * 2)).with_options(options)
    )
    ops = count_ops(optimize_and_compare(grapnel, *serialize(lambda: dataset)))
    assert (ops["MapDataset"], ops["SkipDataset"], ops["PrefetchDataset"]) == (2, 0, 0)
    assert "options switch this rewrite off" in json.dumps(grapnel.report)


def test_old_graph_gets_no_newer_op(grapnel):
    graph, _ = serialize(lambda: seeded().repeat(2).map(plain(lambda x: 6 // x)).batch(2))
    old = v1.GraphDef.FromString(graph)
    old.versions.producer = 27
    assert count_ops(grapnel.optimize(old, "--pipeline", "data")).keys() <= count_ops(old).keys()


def small_pipeline(dataset):
    return (
        dataset.shuffle(4, seed=5).repeat(2).map(plain(lambda x: x * 2)).map(plain(lambda x: x + 1)).batch(4)
    )


@pytest.mark.parametrize("one_shot", [False, True])
def test_iterator_in_a_graph_def(grapnel, one_shot):
    with tf.Graph().as_default() as graph:
        dataset = small_pipeline(Dataset.range(6))
        iterator = (v1.data.make_one_shot_iterator if one_shot else v1.data.make_initializable_iterator)(
            dataset
        )
        tf.identity(iterator.get_next(), "out")
        tf.group([] if one_shot else [iterator.initializer], name="begin")

    def batches(graph_def):
        with start(graph_def) as runtime:
            runtime.run("begin")
            return [runtime.run("out:0") for _ in range(3)]

    optimized = grapnel.optimize(graph.as_graph_def(), "--pipeline", "data", fetches=["out", "begin"])
    assert_same(batches(graph.as_graph_def()), batches(optimized))
    assert count_ops(optimized)["RepeatDataset"] == 0
    assert counters(grapnel.report)["map_vectorization", "maps vectorized"] >= 1


def test_equal_shuffles_keep_their_own_seeds(grapnel):
    with tf.Graph().as_default() as graph:
        source = Dataset.range(8)
        both = Dataset.zip(source.shuffle(8, seed=5), source.shuffle(8, seed=5))
        tf.stack(both.batch(8).get_single_element(), name="out")
    optimized = grapnel.optimize(graph.as_graph_def(), "--pipeline", "data", fetches=["out"])
    assert_same(run(graph.as_graph_def(), ["out:0"]), run(optimized, ["out:0"]))


def test_dataset_in_a_saved_model(grapnel, tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)], autograph=False)
    def digest(count):
        return small_pipeline(Dataset.range(count)).reduce(
            np.int64(0), plain(lambda s, x: s * 3 + tf.reduce_sum(x))
        )

    model = tf.Module()
    model.digest = digest
    tf.saved_model.save(model, str(tmp_path / "in"))
    report = tmp_path / "report.json"
    grapnel.call(
        "optimize", tmp_path / "in", "-o", tmp_path / "out", "--pipeline", "data", "--report", report
    )
    before, after = (tf.saved_model.load(str(tmp_path / name)) for name in ("in", "out"))
    assert after.digest(9) == before.digest(9)
    fired = counters(json.loads(report.read_text()))
    assert fired["map_fusion", "maps fused"] and fired["shuffle_and_repeat_fusion", "pairs fused"]


def test_code_in_the_docs(tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/datasets.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BINARY.parent), prepend=os.pathsep)
    names = {}
    exec(code, names)
    assert_same(list(names["dataset"]), list(names["faster"]))
    assert count_ops(v1.GraphDef.FromString((tmp_path / "faster.pb").read_bytes()))["MapDataset"] == 0
