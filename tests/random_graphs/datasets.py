"""tf.data pipelines, each reduced to one number that depends on its elements and their order."""

import numpy as np
import tensorflow as tf

Dataset = tf.data.Dataset
plain = tf.autograph.experimental.do_not_convert


def mapped(g, dataset):
    captured = tf.constant(g.randint(2, 5), tf.int64)
    functions = (lambda x: x, lambda x: x * 3 + 1, lambda x: x + captured, lambda x: x // captured)
    return dataset.map(plain(g.choice(functions)), g.choice((None, None, 2, tf.data.AUTOTUNE)))


def filtered(g, dataset):
    modulus = g.randint(2, 5)
    return dataset.filter(plain(lambda x: tf.reduce_sum(x) % modulus != 0))


def guarded(g, dataset):
    """The second filter would fail on what the first drops."""
    nonzero = dataset.filter(plain(lambda x: tf.reduce_sum(x) != 0))
    return nonzero.filter(plain(lambda x: 100 // tf.reduce_sum(x) != 4))


def shuffled(g, dataset):
    return dataset.shuffle(g.choice((1, 3, 50)), g.randint(1, 99), reshuffle_each_iteration=g.chance(0.8))


def repeated(g, dataset):
    count = g.choice((0, 1, 2, 2, 3, -1))
    return dataset.repeat(count) if count >= 0 else dataset.repeat().take(g.randint(5, 30))


def batched(g, dataset):
    return dataset.batch(g.randint(1, 4), drop_remainder=dataset.element_spec.shape.rank > 0 or g.chance(0.3))


def trimmed(g, dataset):
    idle = (("take", -1), ("skip", 0), ("repeat", 1), ("prefetch", 0), ("shard", 1, 0))
    op, *arguments = g.choice((*idle, ("take", 7), ("skip", 2), ("shard", 2, 1)))
    return getattr(dataset, op)(*arguments)


PHRASES = (
    *([mapped, mapped], [mapped, filtered], [filtered, filtered], [guarded]),
    *([shuffled, repeated], [shuffled], [repeated], [trimmed], [trimmed, trimmed]),
)


def digest(total, element):
    flat = tf.reshape(element, [-1])
    return total * 31 + tf.reduce_sum(flat * tf.range(1, tf.size(flat, tf.int64) + 1))


def pipeline(g):
    if g.depth or g.chance(0.5):
        return None
    dataset = Dataset.range(g.choice((0, 1, 8, 12, 20)))
    stages = [stage for phrase in g.choices(PHRASES, k=g.randint(1, 2)) for stage in phrase]
    for stage in stages + g.choice(([], [batched], [mapped, batched])):
        dataset = stage(g, dataset)
    return dataset.reduce(np.int64(0), plain(digest))


MOTIFS = (pipeline,)
