"""What is drawn: rewrites and time on the page, and graphs for Graphviz."""

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

Program = Callable[..., Any]
SVG = "{http://www.w3.org/2000/svg}"
# Each with how it is shown.
NAMES = {
    b'a"]; evil [label="x': 'a"]; evil [label="x',
    b"\\N\\G\\l\\": "\\N\\G\\l\\",
    b"</text><script>&amp;": "</text><script>&amp;",
    b"line\nfeed\x1b": "line\\x0afeed\\x1b",
    b"caf\xc3\xa9 \xff": "caf\u00e9 \ufffd",
}
INPUT = "x = Placeholder() {dtype: float, shape: <64,64>}\n"
LAYERS = INPUT + "net/big/product = MatMul(x, x)\nnet/big/act = Relu(net/big/product)\n"
LAYERS += "net/copy = Identity(net/big/act)\nnet/small/product = MatMul(net/copy, column)\n"
LAYERS += "column = Placeholder() {dtype: float, shape: <64,16>}\n"


def quoted(name: bytes) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in name) + '"'


def boxes(html: str, edit: str) -> list[str]:
    return re.findall(rf"<g class={edit}><title>(.*?)</title>", html)


def laid_out(dot: str) -> tuple[dict[str, dict[str, Any]], set[tuple[str, str, str, str]]]:
    """The nodes by name, and the edges with their styles and colours, as Graphviz reads them."""
    done = subprocess.run(["dot", "-Tjson0"], input=dot, capture_output=True, text=True, check=True)
    graph = json.loads(done.stdout)
    nodes = {item["_gvid"]: item for item in graph["objects"] if "fillcolor" in item}
    names = {key: node["label"].split("\\n")[1] for key, node in nodes.items()}
    edges = {(names[e["tail"]], names[e["head"]], e["style"], e["color"]) for e in graph.get("edges", [])}
    return {names[key]: node for key, node in nodes.items()}, edges


@pytest.fixture
def page(grapnel: Program, tmp_path: Path) -> Callable[..., str]:
    def optimize(model: Any, *flags: Any, **options: Any) -> str:
        grapnel("optimize", model, "-o", "out.pb", "--report", "page.html", *flags, **options)
        return (tmp_path / "page.html").read_text()

    return optimize


def test_each_pass_that_edits_has_one_rewrite_drawn(
    page: Program, grapnel: Program, classifier: Path, tmp_path: Path
) -> None:
    html = page(classifier, "--fetch", "scores", "--report", "report.json")
    steps = json.loads((tmp_path / "report.json").read_text())["steps"]
    figures = dict(re.findall(r"<figure><figcaption><b>(.*?)</b>(.*?)</figure>", html, re.S))
    assert list(figures) == list(dict.fromkeys(step["pass"] for step in steps if step["changed"]))
    before, after = figures["fold_batch_norms"].split("<small>After</small>")
    assert boxes(before, "removed") and not boxes(before, "added")
    assert boxes(after, "added") and not boxes(after, "removed")
    grapnel("optimize", classifier, "-o", "plain.pb", "--fetch", "scores")
    assert (tmp_path / "plain.pb").read_bytes() == (tmp_path / "out.pb").read_bytes()


def test_a_large_rewrite_is_drawn_in_part(page: Program, write: Program) -> None:
    chain = "".join(f"n{i + 1} = Neg(n{i})\n" for i in range(3000))
    html = page(write("in.graph", INPUT + "n0 = Neg(x)\n" + chain), "--fetch", "x", "--passes", "prune")
    assert "16 of 3001 nodes shown" in html
    assert html.count("<rect") <= 2 * 21 and len(html) < 50_000


def test_a_step_that_was_undone_is_not_drawn(page: Program, write: Program) -> None:
    step = {"pass": "prune", "keep_if": "faster"}
    model = write("in.graph", LAYERS + "dead = Neg(x)")
    flags = ["--fetch", "net/small/product"]
    assert boxes(page(model, *flags, "--passes", "prune"), "removed") == ["dead"]
    config = write("undone.json", json.dumps({"version": 1, "passes": [step]}))
    assert "<figure>" not in page(model, *flags, "--pipeline", config)


@pytest.mark.parametrize(
    ("script", "reason"),
    [(None, "is not on the PATH"), ("exit 3", "dot failed"), ("echo 'node 99 <b>'", "gave no layout")],
)
def test_the_page_says_why_nothing_is_drawn(
    page: Program, write: Program, tmp_path: Path, script: str | None, reason: str
) -> None:
    if script:
        write("bin/dot", f"#!/bin/sh\n{script}\n").chmod(0o755)
    html = page(write("in.graph", LAYERS), env={"PATH": tmp_path / "bin"})
    assert reason in html and "<figure>" not in html and "class=icicle" in html


def test_the_icicle_has_the_times_that_cost_gives(grapnel: Program, write: Program, tmp_path: Path) -> None:
    nodes = json.loads(grapnel("cost", write("in.graph", LAYERS), "--json", "--report", "c.html").stdout)
    seconds = {node["name"]: node["seconds"] for node in nodes["nodes"]}
    pattern = r'--level:(\d);top:(.*?)%;height:(.*?)%" title="(.*?)\n'
    cells = {cell[3]: cell[:3] for cell in re.findall(pattern, (tmp_path / "c.html").read_text())}
    big = 100 * (seconds["net/big/product"] + seconds["net/big/act"]) / sum(seconds.values())
    assert float(cells["net/big/"][2]) == pytest.approx(big, abs=0.01)
    assert int(cells["net/big/act"][0]) == int(cells["net/big/"][0]) + 1
    assert float(cells["net/small/product"][1]) == pytest.approx(big, abs=0.01)


def test_wrong_flags_are_refused(refused: Program, classifier: Path) -> None:
    assert "must end in .html" in refused("cost", classifier, "--report", "cost.json", status=2)
    assert "--dot" in refused("inspect", classifier, "--max-nodes", 3, status=2)
    assert "--max-nodes" in refused("inspect", classifier, "--dot", "--max-nodes", 0, status=2)


def test_inspect_colours_by_time_and_keeps_the_costliest(grapnel: Program, write: Program) -> None:
    model = write("in.graph", LAYERS)
    nodes, edges = laid_out(grapnel("inspect", model, "--dot").stdout)
    saturation = [float(nodes[f"net/{name}/product"]["fillcolor"].split()[1]) for name in ("big", "small")]
    assert saturation[0] > saturation[1] and len(nodes) == 6 and len(edges) == 5
    dot = grapnel("inspect", model, "--dot", "--max-nodes", 2).stdout
    assert "The 2 costliest of 6 nodes" in dot
    assert [edge[:3] for edge in laid_out(dot)[1]] == [("net/big/product", "net/small/product", "dotted")]


def test_diff_colours_by_change(grapnel: Program, write: Program) -> None:
    tail = "y = Relu(b)\nz = Neg(y)\nfar = Neg(z)\n"
    models = (
        write("a.graph", INPUT + "old = Neg(x)\nb = Exp(old)\n" + tail),
        write("b.graph", INPUT + "new = Abs(x)\nb = Log(new)\n" + tail),
    )
    nodes, edges = laid_out(grapnel("diff", *models, "--dot").stdout)
    colours = {name: node["color"] for name, node in nodes.items()}
    assert set(nodes) == {"x", "old", "new", "b", "y"} and len(set(colours.values())) == 4
    assert {("old", "b", "solid", colours["old"]), ("new", "b", "solid", colours["new"])} < edges
    dot = grapnel("diff", *models, "--dot", "--max-nodes", 2).stdout
    assert "The first 2 of 3" in dot and len(laid_out(dot)[0]) == 2


def test_names_stay_text_for_graphviz(grapnel: Program, write: Program) -> None:
    model = write("in.graph", INPUT + "".join(f"{quoted(name)} = Neg(x)\n" for name in NAMES))
    for words in (["inspect", model], ["diff", write("bare.graph", INPUT), model]):
        dot = grapnel(*words, "--dot").stdout
        done = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
        picture = ElementTree.fromstring(done.stdout)
        assert set(NAMES.values()) <= {text.text for text in picture.iter(f"{SVG}text")}
        assert len(picture.findall(f".//{SVG}g[@class='node']")) == len(NAMES) + 1
