"""Peak memory and time of a step of `model.fit` with `grapnel.limit_memory`, over those without it.

    ./dev python tests/bench/limit_memory.py [resnet] [transformer] [--rounds N]

The limit is a quarter of the plain step's measured peak. A peak is how far a step raises the resident
memory of the process, with malloc told to return each freed tensor to the system. A time is the least
processor time of the rounds, in which the two models take turns. Both run on one thread.
"""

import argparse
import ctypes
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
from keras import layers  # noqa: E402

LEAST_SAVING = 2.5
MOST_SLOWDOWN = 1.4
M_MMAP_THRESHOLD = -3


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
        self.peak, self.seconds, self.losses = 0, float("inf"), list[float]()

    def step(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")
        resident, began = high_water_mark(), time.process_time()
        self.losses += self.model.fit(self.data, verbose=0, shuffle=False).history["loss"]
        self.seconds = min(self.seconds, time.process_time() - began)
        self.peak = max(self.peak, high_water_mark() - resident)


def meets_targets(name: str, rounds: int) -> bool:
    plain = Training(name)
    plain.step()
    limited = Training(name, plain.peak // 4)
    limited.step()
    for _ in range(rounds - 1):
        plain.step()
        limited.step()
    saving, slowdown = plain.peak / limited.peak, limited.seconds / plain.seconds
    gap = max(abs(got / wanted - 1) for got, wanted in zip(limited.losses, plain.losses, strict=True))
    print(
        f"{name}: {plain.peak >> 20} -> {limited.peak >> 20} MiB ({saving:.2f} times less),"
        f" {plain.seconds:.2f} -> {limited.seconds:.2f} s ({slowdown:.2f} times), losses {gap:.0e} apart",
        flush=True,
    )
    return saving >= LEAST_SAVING and slowdown <= MOST_SLOWDOWN and gap < 1e-3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="|".join(MODELS))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 64 << 10)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    sys.exit(not all([meets_targets(name, arguments.rounds) for name in arguments.models]))
