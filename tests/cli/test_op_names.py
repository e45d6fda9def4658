"""Every op that the bundled code names is in the table of signatures, and is named in full."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = [
    path
    for folder in ("host", "plugins", "plugin_api/include", "plugin_api/sdk")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in {".cc", ".h", ".hpp"}
]
TABLE = (ROOT / "host/ops/tensorflow_ops.txt").read_text()
OPS = {line.split("(")[0] for line in TABLE.splitlines()}
ATTRIBUTES = set(re.findall(r"(\w+):", TABLE))

# An op's name has a capital and then a small letter somewhere, unless it is as short as FFT.
LOOKS_LIKE_AN_OP = re.compile(r"_?[A-Z][A-Za-z0-9]*[a-z][A-Za-z0-9]*")
OTHER_WORDS = {
    # Ops that TensorFlow's registry lacks, and the node that stands for a feed.
    *("_CopyFromGpuToHost", "_CopyFromHostToGpu", "_Feed"),
    # Items of `fused_ops`.
    *("GeluApproximate", "GeluExact"),
    # XLA's marks, and words of messages and files.
    *("_XlaCluster", "_XlaInternalScope", "_XlaMustCompile", "_XlaScope", "_XlaSharding"),
    *("_XlaSeparateCompiledGradients", "_XlaCompile", "GraphDef", "MetaGraphDef", "SavedModel", "True"),
    *("KiB", "MiB", "GiB", "TiB", "PiB", "Nodes", "Operations", "Wrote"),
    # Words of the HTML report.
    *("After", "All", "Analysed", "Before", "DejaVu", "Mono", "Optimized", "Sans"),
}


def code_of(path):
    return re.sub(r"^\s*(//|#include).*", "", path.read_text(), flags=re.MULTILINE)


def op_names_in(code):
    """The words of each string that holds nothing but such names."""
    joined = re.sub(r'"\s*\n\s*"', "", code)
    for text in re.findall(r'"((?:[^"\\\n]|\\.)*)"', joined):
        words = text.split()
        if all(re.fullmatch(r"_?[A-Z]\w*", word) for word in words):
            yield from filter(LOOKS_LIKE_AN_OP.fullmatch, words)


def substring_tests_in(code):
    return re.findall(
        r"\bop(?:\(\))?(?:\.view\(\))?\.(?:starts_with|ends_with|r?find|contains)\(.*", code
    ) + (re.findall(r"(?:StrContains|StartsWith|EndsWith)\([\w.>-]*\bop\b.*", code))


def test_the_scans_find_what_they_look_for():
    assert list(op_names_in('n.is("Conv2d", "Add AddV2") // x\nFail("Not an op");')) == [
        "Conv2d",
        "Add",
        "AddV2",
    ]
    assert substring_tests_in('if (node.op().starts_with("Random"))')
    assert substring_tests_in('absl::StrContains(node.op.view(), "Queue")')


def test_no_name_of_an_op_is_misspelt():
    names = {(path.name, name) for path in SOURCES for name in op_names_in(code_of(path))}
    assert len(names) > 1000
    assert {(file, name) for file, name in names if name not in OPS | ATTRIBUTES | OTHER_WORDS} == set()


def test_no_op_is_told_by_a_part_of_its_name():
    assert [(path.name, line) for path in SOURCES for line in substring_tests_in(code_of(path))] == []
