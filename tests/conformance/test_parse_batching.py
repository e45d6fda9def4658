"""map_vectorization parses a batch at once only where that gives the same elements and errors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import tensorflow as tf
from test_datasets import counters, optimize_and_compare, plain, serialize, without_grappler  # noqa: F401

Dataset = tf.data.Dataset
Fixed = tf.io.FixedLenFeature
FEATURES = {
    "grid": Fixed([2, 2], tf.float32),
    "label": Fixed([], tf.int64),
    "tag": Fixed([], tf.string, "none"),
    "weights": Fixed([2], tf.float32, [0.5, 2.0]),
}


def record(index: int) -> bytes:
    example = tf.train.Example()
    feature = example.features.feature
    feature["grid"].float_list.value.extend([index, -0.0, float("inf"), 0.1 * index])
    feature["label"].int64_list.value.append(index - 3)
    feature["some"].int64_list.value.extend(range(index % 3 + 1))
    if index % 2:
        feature["tag"].bytes_list.value.append(b"odd")
        feature["weights"].float_list.value.extend([index, 1])
    return example.SerializeToString()


GOOD = [record(index) for index in range(10)]
SHORT = tf.train.Example.FromString(GOOD[1])
SHORT.features.feature["weights"].float_list.value.pop()
RECORDS = {
    "good": GOOD,
    "none": [],
    "joined": [GOOD[1] + GOOD[2], *GOOD],
    "garbage": [*GOOD[:5], b"no record", *GOOD[6:]],
    "short_feature": [*GOOD[:5], SHORT.SerializeToString(), *GOOD[6:]],
    "lacking_in_remainder": [*GOOD[:9], b""],
}


def parse(text: tf.Tensor, **more: Any) -> dict[str, tf.Tensor]:
    return tf.io.parse_single_example(text, {**FEATURES, **more})


def scaled(text: tf.Tensor) -> tuple[tf.Tensor, ...]:
    got = parse(text)
    return got["grid"] * got["weights"] / 255 + tf.cast(got["label"], tf.float32), got["label"] > 0, text


def old_op(text: tf.Tensor) -> tuple[tf.Tensor, ...]:
    parsed = tf.raw_ops.ParseSingleExample(
        serialized=text,
        dense_defaults=[tf.constant([], tf.int64), tf.constant([0.5, 2.0])],
        num_sparse=0,
        sparse_keys=[],
        dense_keys=["label", "weights"],
        sparse_types=[],
        dense_shapes=[[], [2]],
    )
    return tuple(parsed.dense_values)


def own_default(text: tf.Tensor) -> dict[str, tf.Tensor]:
    return parse(text, other=Fixed([], tf.string, text))


def mapped(function: Callable[[tf.Tensor], Any], **options: Any) -> Callable[[Dataset], Dataset]:
    return lambda records: records.map(plain(function)).batch(4, **options)


def with_feature(feature: Any, dense: Callable[[Any], tf.Tensor]) -> Callable[[Dataset], Dataset]:
    return mapped(lambda text: dense(parse(text, some=feature)["some"]))


BATCHED = {
    "plain": mapped(parse),
    "scaled": mapped(scaled),
    "old_op": mapped(old_op),
    "parallel": lambda records: records.map(plain(parse), 2).batch(4, num_parallel_calls=2),
    "dropped": mapped(scaled, drop_remainder=True),
    "endless": lambda records: mapped(parse, drop_remainder=True)(records.repeat()).take(6),
}
DECLINED = {
    "sparse": with_feature(tf.io.VarLenFeature(tf.int64), lambda some: some.dense_shape),
    "ragged": with_feature(tf.io.RaggedFeature(tf.int64), lambda some: some),
    "sequence": with_feature(tf.io.FixedLenSequenceFeature([], tf.int64, True), lambda some: some),
    "own_default": mapped(own_default),
    "named": mapped(lambda text: tf.io.parse_single_example(text, FEATURES, "name")),
    "may_fail": mapped(lambda text: 6 // parse(text)["label"]),
    "ignored": lambda records: mapped(parse)(records).ignore_errors(),
    "counted": lambda records: mapped(parse, drop_remainder=True)(
        records.apply(tf.data.experimental.assert_cardinality(10))
    ),
}


@pytest.mark.parametrize("name", [*BATCHED, *DECLINED])
def test_elements_and_errors_stay(grapnel: Any, tmp_path: Path, name: str) -> None:
    build = {**BATCHED, **DECLINED}[name]
    for kind in RECORDS if name in BATCHED else ["good", "garbage"]:
        path = str(tmp_path / kind)
        with tf.io.TFRecordWriter(path) as writer:
            for text in RECORDS[kind]:
                writer.write(text)
        graph, structure = serialize(lambda path=path: build(tf.data.TFRecordDataset(path)))
        optimized = optimize_and_compare(grapnel, graph, structure, kind)
        assert counters(grapnel.report)["map_vectorization", "parsers batched"] == (name in BATCHED)
    assert grapnel.optimize(optimized, "--pipeline", "data") == optimized
