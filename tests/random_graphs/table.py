"""The graphs that tests/op_graphs draws from the op table, as cases."""

import base64
import json
import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

import tensorflow as tf
from reference import BINARY, v1
from tensorflow.core.framework.tensor_pb2 import TensorProto

from .generator import Case

PROGRAM = BINARY.parents[1] / "fuzz/op_graphs"


@dataclass(frozen=True)
class TableCase(Case):
    # How far other rounding may move each fetch.
    slack: dict[str, float]


def tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def draw(seeds: range) -> Iterator[TableCase]:
    words = [str(PROGRAM), "--print", f"--first_seed={seeds.start}", f"--graphs={len(seeds)}"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout
        for seed, line in zip(seeds, map(json.loads, process.stdout), strict=True):
            feeds = {
                tensor_name(name): tf.make_ndarray(TensorProto.FromString(base64.b64decode(text)))
                for name, text in line["feeds"].items()
            }
            fetches = {tensor_name(name): fetch for name, fetch in line["fetches"].items()}
            yield TableCase(
                v1.GraphDef.FromString(base64.b64decode(line["graph"])),
                feeds,
                {name: fetch["exact"] for name, fetch in fetches.items()},
                seed,
                {name: math.inf if f["slack"] is None else f["slack"] for name, f in fetches.items()},
            )
