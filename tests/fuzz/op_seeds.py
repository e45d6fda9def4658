"""Writes the conformance cases of the evaluators and kernels as listings, to seed the `interpreter` target.

./dev python tests/fuzz/op_seeds.py build/fuzz/work/interpreter/corpus
"""

import argparse
import collections
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

sys.path.append(str(Path(__file__).parents[1] / "conformance"))

import kernel_cases
import test_evaluators
from op_cases import Case, add_case

BINARY = Path(__file__).parents[2] / "build/release/bin/grapnel"
CASES_OF_AN_OP = 6
# A longer constant becomes a Placeholder, whose shape is easier to mutate.
LONGEST_FLOATS, LONGEST_OTHERS = 1, 32


def size_of(case: Case) -> int:
    return sum(x.size for each in case.inputs for x in (each if isinstance(each, tuple) else [each]))


def chosen_cases() -> Iterator[Case]:
    """Of each op, small ones that differ in their attributes or ranks."""
    cases = [each for family in kernel_cases.FAMILIES for each in family(kernel_cases.Draw(1))]
    cases += [each for family in test_evaluators.FAMILIES for each in family(np.random.default_rng(1))]
    forms: dict[str, dict[str, Case]] = collections.defaultdict(dict)
    for case in sorted((each for each in cases if not each.declines), key=size_of):
        ranks = [len(each) if isinstance(each, tuple) else each.ndim for each in case.inputs]
        forms[case.op].setdefault(f"{case.attrs} {ranks}", case)
    for each in forms.values():
        yield from list(each.values())[:: -(-len(each) // CASES_OF_AN_OP)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    corpus = parser.parse_args().corpus
    graph = tf.compat.v1.GraphDef()
    for number, case in enumerate(chosen_cases()):
        add_case(graph, f"case{number}/n", case)
    for node in (node for node in graph.node if node.op == "Const"):
        shape = tf.TensorShape(node.attr["value"].tensor.tensor_shape)
        is_float = tf.as_dtype(node.attr["dtype"].type).is_floating
        if shape.num_elements() > (LONGEST_FLOATS if is_float else LONGEST_OTHERS):
            node.op = "Placeholder"
            node.attr["shape"].shape.CopyFrom(shape.as_proto())
            del node.attr["value"]
    with tempfile.NamedTemporaryFile(suffix=".pb") as file:
        Path(file.name).write_bytes(graph.SerializeToString())
        listing = subprocess.check_output([BINARY, "inspect", file.name, "--listing"], text=True)
    listings: dict[str, str] = collections.defaultdict(str)
    for line in listing.splitlines(keepends=True):
        if found := re.match(r"(case\d+)/n(/\d+)? ", line):
            listings[found[1]] += line.replace(f"{found[1]}/", "")
    corpus.mkdir(parents=True, exist_ok=True)
    for name, text in listings.items():
        (corpus / name).write_text(text)
    print(f"{corpus}: {len(listings)} listings")


if __name__ == "__main__":
    main()
