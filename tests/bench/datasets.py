"""Elements a second from grapnel's `data` pipeline, beside TensorFlow's default tf.data rewrites.

    ./dev python tests/bench/datasets.py

The peer is the original dataset as TensorFlow runs it. grapnel's output runs twice: with
TensorFlow's tf.data rewrites off, and as a user would run it, with them on. The peer runs twice
too, and the gap between those two runs shows how much of a ratio is noise.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import tensorflow as tf
from reference import Grapnel, datasets

Dataset = tf.data.Dataset
plain = tf.autograph.experimental.do_not_convert
# A ratio above this is not measurably below 1.
NO_SLOWER = 0.9


def cheap_maps(count: int) -> Dataset:
    return Dataset.range(count).map(plain(lambda x: x * 3)).map(plain(lambda x: x + 1)).batch(128)


def normalized_rows(count: int) -> Dataset:
    rows = (
        Dataset.from_tensor_slices(np.arange(256 * 64).reshape(256, 64).astype(np.uint8)).repeat().take(count)
    )
    return rows.map(plain(lambda x: tf.cast(x, tf.float32) / 255)).map(plain(lambda x: x - 0.5)).batch(128)


def filters(count: int) -> Dataset:
    return (
        Dataset.range(count)
        .filter(plain(lambda x: x % 7 != 0))
        .filter(plain(lambda x: x % 5 != 0))
        .batch(128)
    )


def guarded_filters(count: int) -> Dataset:
    return (
        Dataset.range(count).filter(plain(lambda x: x > 0)).filter(plain(lambda x: count // x > 0)).batch(128)
    )


def map_then_filter(count: int) -> Dataset:
    return Dataset.range(count).map(plain(lambda x: x * 3)).filter(plain(lambda x: x % 2 == 0)).batch(128)


def shuffled_epochs(count: int) -> Dataset:
    return Dataset.range(count // 4).shuffle(1000, seed=1).repeat(4).batch(128)


def resized_images(count: int) -> Dataset:
    images = Dataset.from_tensors(tf.zeros([96, 96, 3], tf.uint8)).repeat(count)
    return images.map(plain(lambda x: tf.image.resize(x, [64, 64]))).map(plain(lambda x: x / 255)).batch(32)


def parsed_records(count: int) -> Dataset:
    def record(index: int) -> bytes:
        example = tf.train.Example()
        example.features.feature["values"].float_list.value.extend(range(index, index + 16))
        example.features.feature["label"].int64_list.value.append(index % 10)
        example.features.feature["id"].bytes_list.value.append(b"%d" % index)
        return example.SerializeToString()

    features = {
        "values": tf.io.FixedLenFeature([16], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "id": tf.io.FixedLenFeature([], tf.string),
        "weight": tf.io.FixedLenFeature([], tf.float32, 1.0),
    }
    records = Dataset.from_tensor_slices([record(index) for index in range(256)]).repeat().take(count)
    return records.map(plain(lambda text: tf.io.parse_single_example(text, features))).batch(128)


# Each with the elements that it reads, and the least ratio that it must reach.
PIPELINES: list[tuple[Callable[[int], Dataset], int, float]] = [
    (cheap_maps, 20_000, 3),
    (normalized_rows, 20_000, 3),
    (parsed_records, 20_000, 3),
    (filters, 20_000, NO_SLOWER),
    (guarded_filters, 20_000, NO_SLOWER),
    (map_then_filter, 10_000, NO_SLOWER),
    (shuffled_epochs, 200_000, NO_SLOWER),
    (resized_images, 2_000, NO_SLOWER),
]


def load(graph: bytes, structure: tf.TensorSpec, rewrites: bool) -> Dataset:
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = rewrites
    return datasets.load(graph, structure, options)


def seconds(dataset: Dataset) -> float:
    began = time.perf_counter()
    for _ in dataset:
        pass
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("names", nargs="*", help="the pipelines to run; all unless given")
    arguments = parser.parse_args()
    print(f"{'pipeline':18}{'TensorFlow':>12}{'grapnel':>12}{'ratio':>8}{'with both':>11}{'noise':>8}")
    missed = False
    for build, count, least in PIPELINES:
        if arguments.names and build.__name__ not in arguments.names:
            continue
        dataset = build(count)
        structure = dataset.element_spec
        graph = datasets.serialize(dataset)
        with tempfile.TemporaryDirectory() as scratch:
            optimized = Grapnel(scratch).optimize(graph, "--pipeline", "data").SerializeToString()
        runs = [(graph, True), (optimized, False), (optimized, True), (graph, True)]
        loaded = [load(graph, structure, rewrites) for graph, rewrites in runs]
        # In turns, so that other load on the machine hits all alike.
        times = [[seconds(dataset) for dataset in loaded] for _ in range(arguments.rounds)]
        theirs, ours, both, again = map(median, zip(*times, strict=True))
        ratios = f"{theirs / ours:8.2f}{theirs / both:11.2f}{abs(theirs / again - 1):8.0%}"
        falls_short = theirs / max(ours, both) < least
        missed |= falls_short
        note = f"  below {least:g}" if falls_short else ""
        print(f"{build.__name__:18}{count / theirs:12,.0f}{count / ours:12,.0f}{ratios}{note}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
