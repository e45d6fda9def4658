"""Peak memory and time of a step of `model.fit` with `grapnel.limit_memory`, over those without it.

    ./dev python tests/bench/limit_memory.py [resnet] [transformer] [--rounds N]

The limit is a quarter of the plain step's measured peak. A peak is how far a step raises the resident
memory of the process, with malloc told to return each freed tensor to the system. A time is the least
processor time of further rounds, in which malloc keeps freed tensors as it usually does, and the two
models take turns. Both run on one thread.
"""

import argparse
import multiprocessing
import os
import re
import sys
import time
from pathlib import Path

# oneDNN keeps buffers between steps, which would hide them from the peak.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import grapnel  # noqa: E402
import keras  # noqa: E402
import tensorflow as tf  # noqa: E402
from grapnel.tuning.rates import map_tensors_over  # noqa: E402
from keras import layers  # noqa: E402

LEAST_SAVING = 2.5
MOST_SLOWDOWN = 1.4


def resnet() -> tuple[keras.Model, tf.Tensor]:
    """ResNet-20, as it is trained on CIFAR-10."""

    def convolve(x: keras.KerasTensor, channels: int, size: int = 3, stride: int = 1) -> keras.KerasTensor:
        return layers.BatchNormalization()(layers.Conv2D(channels, size, stride, "same", use_bias=False)(x))

    inputs = keras.Input((32, 32, 3))
    x = layers.ReLU()(convolve(inputs, 16))
    for channels in (16, 16, 16, 32, 32, 32, 64, 64, 64):
        stride = channels // x.shape[-1]
        inner = convolve(layers.ReLU()(convolve(x, channels, 3, stride)), channels)
        x = layers.ReLU()(inner + (x if stride == 1 else convolve(x, channels, 1, stride)))
    model = keras.Model(inputs, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))
    return model, tf.random.normal([128, 32, 32, 3])


def transformer() -> tuple[keras.Model, tf.Tensor]:
    """An encoder of 8 blocks with 4 heads, on 128 positions of 64 channels."""
    inputs = x = keras.Input((128, 64))
    for _ in range(8):
        normal = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(4, 16)(normal, normal)
        x += layers.Dense(64)(layers.Dense(256, "gelu")(layers.LayerNormalization()(x)))
    model = keras.Model(inputs, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))
    return model, tf.random.normal([16, 128, 64])


MODELS = {"resnet": resnet, "transformer": transformer}


def high_water_mark() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


class Training:
    def __init__(self, name: str, limit: int | None = None) -> None:
        keras.utils.set_random_seed(0)
        self.model, batch = MODELS[name]()
        self.model.compile("adam", keras.losses.SparseCategoricalCrossentropy(True), jit_compile=False)
        if limit is not None:
            grapnel.limit_memory(self.model, limit)
        self.data = tf.data.Dataset.from_tensors((batch, tf.range(len(batch)) % 10))
        self.model.fit(self.data, verbose=0, shuffle=False)
        self.losses = list[float]()

    def seconds_of_step(self) -> float:
        began = time.process_time()
        self.losses += self.model.fit(self.data, verbose=0, shuffle=False).history["loss"]
        return time.process_time() - began

    def peak_of_step(self) -> int:
        Path("/proc/self/clear_refs").write_text("5")
        resident = high_water_mark()
        self.seconds_of_step()
        return high_water_mark() - resident


def meets_targets(name: str, rounds: int) -> bool:
    map_tensors_over(64 << 10)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    plain = Training(name)
    before = max(plain.peak_of_step() for _ in range(2))
    limited = Training(name, before // 4)
    after = max(limited.peak_of_step() for _ in range(2))
    map_tensors_over(32 << 20)
    times = [(plain.seconds_of_step(), limited.seconds_of_step()) for _ in range(rounds)]
    fast, slow = map(min, zip(*times, strict=True))
    saving, slowdown = before / after, slow / fast
    gap = max(abs(got / wanted - 1) for got, wanted in zip(limited.losses, plain.losses, strict=True))
    print(
        f"{name}: {before >> 20} -> {after >> 20} MiB ({saving:.2f} times less),"
        f" {fast:.2f} -> {slow:.2f} s ({slowdown:.2f} times), losses {gap:.0e} apart",
        flush=True,
    )
    return saving >= LEAST_SAVING and slowdown <= MOST_SLOWDOWN and gap < 1e-3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="|".join(MODELS))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    # A process for each, since a heap that has grown would hide the next model's peak.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        met = [pool.apply(meets_targets, (name, arguments.rounds)) for name in arguments.models]
    sys.exit(not all(met))
