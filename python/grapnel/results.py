"""What the commands give. Each result has the program's whole output in `json`."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One run of a pass."""

    name: str
    changed: bool
    seconds: float
    nodes_before: int
    nodes_after: int
    counters: Mapping[str, int]

    @staticmethod
    def of(json: Json) -> "Step":
        keys = ("pass", "changed", "seconds", "nodes_before", "nodes_after", "counters")
        return Step(*(json[key] for key in keys))


@dataclass(frozen=True)
class Report:
    """What `optimize` did. In a notebook it shows as its HTML page."""

    nodes_before: int
    nodes_after: int
    warnings: tuple[str, ...]
    steps: tuple[Step, ...] = field(repr=False)
    json: Json = field(repr=False)
    html: str = field(repr=False)
    # The result, if a GraphDef was given and no place to write it.
    graph_def: Any = field(repr=False)

    @staticmethod
    def of(json: Json, page: str, graph_def: Any = None) -> "Report":
        steps = tuple(map(Step.of, json["steps"]))
        warnings = tuple(json["warnings"])
        return Report(json["nodes_before"], json["nodes_after"], warnings, steps, json, page, graph_def)

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style and the notebook's leave each other alone.
        return (
            '<iframe title="grapnel report" sandbox style="width: 100%; height: 40em; border: 0"'
            f' srcdoc="{html.escape(self.html)}"></iframe>'
        )


@dataclass(frozen=True)
class Cost:
    """The prediction for one run. It is `inaccurate` if a shape or an op had to be guessed."""

    flops: float
    seconds: float
    peak_bytes: int
    bytes_moved: float
    inaccurate: bool
    device: str
    json: Json = field(repr=False)

    @staticmethod
    def of(json: Json) -> "Cost":
        figures = {key: json[key] for key in ("flops", "seconds", "peak_bytes", "inaccurate", "device")}
        return Cost(**figures, bytes_moved=json["bytes"], json=json)


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    # None stands for an open size, or for an unknown rank.
    shape: tuple[int | None, ...] | None

    @staticmethod
    def of(json: Json) -> "Tensor":
        sizes = json["shape"]
        shape = None if sizes is None else tuple(size if size >= 0 else None for size in sizes)
        return Tensor(json["name"], json["dtype"], shape)


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]

    @staticmethod
    def of(json: Json) -> "Signature":
        sides = (json["inputs"], json["outputs"])
        return Signature(*({item["key"]: Tensor.of(item) for item in side} for side in sides))


@dataclass(frozen=True)
class Inspection:
    """What a model holds. Of several MetaGraphs it tells of the first, unless `tags` picks another."""

    kind: str
    tags: tuple[str, ...]
    nodes: int
    signatures: Mapping[str, Signature]
    inputs: tuple[Tensor, ...]
    # The nodes that nothing reads.
    outputs: tuple[Tensor, ...]
    unknown_ops: tuple[str, ...]
    ops: Mapping[str, int] = field(repr=False)
    variables: tuple[Tensor, ...] = field(repr=False)
    json: Json = field(repr=False)

    @staticmethod
    def of(json: Json) -> "Inspection":
        graph = json["graphs"][0]
        return Inspection(
            kind=json["kind"],
            tags=tuple(graph["tags"]),
            nodes=graph["nodes"],
            signatures={item["name"]: Signature.of(item) for item in graph["signatures"]},
            inputs=tuple(map(Tensor.of, graph["inputs"])),
            outputs=tuple(map(Tensor.of, graph["outputs"])),
            unknown_ops=tuple(graph["unknown_ops"]),
            ops=graph["ops"],
            variables=tuple(map(Tensor.of, graph["variables"])),
            json=json,
        )


@dataclass(frozen=True)
class Difference:
    """How far one result of two models lies apart. An error is None if it has no finite measure."""

    signature: str
    name: str
    same: bool
    absolute_error: float | None
    relative_error: float | None


@dataclass(frozen=True)
class Comparison:
    """What `verify` found. It is true only if the verdict is "same"."""

    verdict: Literal["same", "different", "undecided"]
    reason: str
    first_node: str | None
    results: tuple[Difference, ...]
    json: Json = field(repr=False)

    @staticmethod
    def of(json: Json) -> "Comparison":
        keys = ("signature", "name", "same", "absolute_error", "relative_error")
        results = tuple(Difference(*(item[key] for key in keys)) for item in json.get("results", ()))
        return Comparison(json["verdict"], json.get("reason", ""), json.get("first_node"), results, json)

    def __bool__(self) -> bool:
        return self.verdict == "same"


@dataclass(frozen=True)
class Finding:
    severity: Literal["note", "warning", "error"]
    source: str
    rule: str
    function: str
    node: str
    text: str

    @staticmethod
    def of(json: Json) -> "Finding":
        return Finding(*(json[key] for key in ("severity", "source", "rule", "function", "node", "text")))


@dataclass(frozen=True)
class Check:
    """What `check` found. It is true only if the model passed."""

    passed: bool
    reason: str
    flops: float
    size_bytes: int
    peak_bytes: int
    seconds: float
    inaccurate: bool
    findings: tuple[Finding, ...]
    json: Json = field(repr=False)

    @staticmethod
    def of(json: Json) -> "Check":
        figures = {key: json[key] for key in ("flops", "size_bytes", "peak_bytes", "seconds", "inaccurate")}
        findings = tuple(map(Finding.of, json["findings"]))
        return Check(json["passed"], json.get("error", ""), **figures, findings=findings, json=json)

    def __bool__(self) -> bool:
        return self.passed
