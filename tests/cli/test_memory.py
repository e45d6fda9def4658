"""The memory passes through the command line: limits, reports, and properties on random graphs."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

BINARY = os.environ.get("GRAPNEL", Path(__file__).parents[2] / "build/release/bin/grapnel")
MIB = 1 << 20
# One of these takes 1 MiB.
INPUT = "x = Placeholder() {dtype: float, shape: <512,512>}"
COPIES = ("Identity", "_CopyFrom")
PIPELINE = ("--pipeline", "memory")


def call(*words):
    done = subprocess.run([BINARY, *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


class Graph:
    """A file, with the flags that say how to run it."""

    def __init__(self, path, flags):
        self.path, self.flags = path, flags

    @staticmethod
    def write(folder, lines, fetches, *flags):
        path = folder / "in.graph"
        path.write_text("\n".join(lines) + "\n")
        return Graph(path, ["--fetch", ",".join(fetches), *flags])

    def cost(self):
        return json.loads(call("cost", self.path, "--json", *self.flags).stdout)

    def peak(self):
        """Of the GPU, if the graph runs on one."""
        return self.cost()["devices"][-1]["peak_bytes"]

    def optimize(self, *flags):
        out = Graph(self.path.with_name(self.path.stem + "_out.pb"), self.flags)
        report = self.path.with_name("report.json")
        out.messages = call(
            "optimize", self.path, "-o", out.path, "--report", report, *self.flags, *flags
        ).stderr
        out.report = json.loads(report.read_text())
        out.changed = {step["pass"] for step in out.report["steps"] if step["changed"]}
        return out

    def nodes(self):
        """For each name, the op and the inputs."""
        listing = call("inspect", self.path, "--listing").stdout
        found = re.findall(r"^(\S+) = (\w+)\((.*?)\)", listing, re.MULTILINE)
        return {name: (op, inputs.split(", ") if inputs else []) for name, op, inputs in found}


def gpu(folder, **keys):
    path = folder / "gpu.json"
    rates = {"operations_per_second": 1e11, "bytes_per_second": 1e10, "link_bytes_per_second": 1e10}
    path.write_text(json.dumps({"kind": "gpu", **rates, **keys}))
    return "--device", path


def training(layers):
    lines = [INPUT, "h0 = Tanh(x)"]
    lines += [f"h{i} = Tanh(h{i - 1})" for i in range(1, layers + 1)]
    lines += [f"g{layers} = Neg(h{layers})"]
    lines += [f"m{i} = MatMul(g{i + 1}, x)\ng{i} = TanhGrad(h{i}, m{i})" for i in reversed(range(layers))]
    return lines, ["g0"]


def random_graph(seed):
    """Long and short edges, views, sums, random numbers, branches and loops."""
    rng = random.Random(seed)
    lines = [
        INPUT,
        "p = Placeholder() {dtype: bool, shape: <>}",
        "dims = Const() {value: int32<2>[512, 512]}",
    ]
    tensors, unread = ["x"], set()

    def pick():
        tensor = tensors[-1] if rng.random() < 0.55 else rng.choice(tensors)
        unread.discard(tensor)
        return tensor

    for i in range(rng.randrange(20, 70)):
        n = f"n{i}"
        kind = rng.choices(
            ["unary", "binary", "view", "pair", "sum", "random", "branch", "loop"], [8, 8, 2, 1, 1, 1, 1, 1]
        )
        match kind[0]:
            case "unary":
                wait = f", ^{rng.choice(tensors)}" if rng.random() < 0.1 else ""
                lines.append(f"{n} = {rng.choice(['Tanh', 'Relu', 'Exp'])}({pick()}{wait})")
            case "binary":
                lines.append(f"{n} = {rng.choice(['Mul', 'Sub', 'MatMul'])}({pick()}, {pick()})")
            case "view":
                lines.append(f"{n} = Reshape({pick()}, dims)")
            case "pair":
                lines.append(f"{n}_both = IdentityN({pick()}, {pick()})\n{n} = Sub({n}_both, {n}_both:1)")
            case "sum":
                lines.append(f"{n} = AddN({', '.join(pick() for _ in range(5))})")
            case "random":
                lines.append(f"{n} = RandomUniform(dims) {{dtype: float}}")
            case "branch":
                lines.append(f"{n}_s = Switch({pick()}, p)\n{n}_a = Exp({n}_s)\n{n}_b = Neg({n}_s:1)")
                lines.append(f"{n} = Merge({n}_a, {n}_b)")
            case "loop":
                frame = f'frame_name: "{n}"'
                lines.append(f"{n}_e = Enter({pick()}) {{{frame}}}")
                lines.append(f"{n}_k = Enter({pick()}) {{{frame}, is_constant: true}}")
                lines.append(f"{n}_p = Enter(p) {{{frame}, is_constant: true}}\n{n}_c = LoopCond({n}_p)")
                lines.append(f"{n}_m = Merge({n}_e, {n}_n) {{T: float}}\n{n}_s = Switch({n}_m, {n}_c)")
                lines.append(f"{n}_b = Mul({n}_s:1, {n}_k)\n{n}_n = NextIteration({n}_b)\n{n} = Exit({n}_s)")
        tensors.append(n)
        unread.add(n)
    return lines, sorted(unread)


def meanings(nodes, numbers):
    """For each tensor a number that equal computations share, whatever copies and views they use."""
    known = {}

    def terms(tensor):
        name, _, port = tensor.partition(":")
        op, inputs = nodes[name]
        if op.startswith(COPIES):
            return terms(inputs[int(port or 0)])
        return (
            [term for i in inputs if i[0] != "^" for term in terms(i)] if op == "AddN" else [meaning(tensor)]
        )

    def meaning(tensor):
        if tensor not in known:
            name, _, port = tensor.partition(":")
            op, inputs = nodes[name]
            data = [i for i in inputs if i[0] != "^"]
            if op.startswith(COPIES):
                return meaning(data[int(port or 0)])
            if op in ("Placeholder", "Const", "RandomUniform", "NextIteration"):
                key = (name,)
            else:
                key = (op, port, *(sorted(terms(tensor)) if op == "AddN" else map(meaning, data)))
            known[tensor] = numbers.setdefault(key, len(numbers))
        return known[tensor]

    return {name: meaning(name) for name in nodes}


def reaches_itself(nodes):
    """Whether some node waits for itself, other than by going round its own loop."""
    sources = {}
    for name, (op, inputs) in nodes.items():
        sources[name] = {i.lstrip("^").partition(":")[0] for i in inputs} - {
            name[:-1] + "n" if op == "Merge" else ""
        }
        if op == "Exit":
            sources[name].add(name + "_n")
    while ready := {name for name, waits in sources.items() if not waits}:
        sources = {name: waits - ready for name, waits in sources.items() if waits}
    return bool(sources)


@pytest.mark.parametrize("passes", ["memory_scheduling", "recomputation", "memory_swapping", None])
def test_random_graphs_keep_their_meaning_and_never_get_a_cycle_or_a_higher_peak(tmp_path, passes):
    lowered = 0
    seeds = range(int(os.environ.get("GRAPNEL_SEEDS", 25)))
    for seed in seeds:
        device = gpu(tmp_path) if passes == "memory_swapping" or seed % 2 else ()
        graph = Graph.write(tmp_path, *random_graph(seed), *device)
        before = graph.peak()
        flags = [
            *(("--passes", passes) if passes else PIPELINE),
            "--memory-limit",
            before * (3 + seed % 6) // 10,
        ]
        out = graph.optimize(*flags)
        after = out.peak()
        assert after < before if out.changed else after == before, seed
        lowered += after < before
        old, new, numbers = graph.nodes(), out.nodes(), {}
        assert not reaches_itself(new), seed
        assert meanings(old, numbers).items() <= meanings(new, numbers).items(), seed
        for name, (_, inputs) in new.items():
            endpoints = [end for i in inputs if i[0] == "^" for end in (name, i)]
            assert not any(re.fullmatch(r"\^?n\d+_[a-z]", end) for end in endpoints), (
                f"{seed}: an edge of a loop or branch"
            )
        assert not out.optimize(*flags).changed, seed
    assert lowered >= len(seeds) // 5


def test_a_limit_is_met_and_the_report_gives_peaks_and_time(tmp_path):
    graph = Graph.write(tmp_path, *training(40))
    out = graph.optimize(*PIPELINE, "--memory-limit", "14MiB")
    assert out.peak() <= 14 * MIB
    assert re.search(r"falls from 4\d MiB to 1\d MiB, adding [\d.]+ ms", json.dumps(out.report))
    assert "over the limit" not in out.messages


def test_a_graph_that_fits_is_left_alone(tmp_path):
    graph = Graph.write(tmp_path, *training(40))
    assert not graph.optimize(*PIPELINE, "--memory-limit", graph.peak()).changed


def test_a_looser_limit_costs_less_time(tmp_path):
    graph = Graph.write(tmp_path, *training(40))
    seconds = [
        graph.optimize(*PIPELINE, "--memory-limit", mib * MIB).cost()["seconds"] for mib in (36, 24, 12)
    ]
    assert graph.cost()["seconds"] < seconds[0] < seconds[1] < seconds[2]


def test_a_limit_out_of_reach_gives_the_best_graph_and_one_warning(tmp_path):
    out = Graph.write(tmp_path, *training(40)).optimize(*PIPELINE, "--memory-limit", "1MiB")
    assert out.peak() < 12 * MIB
    assert len(re.findall(r"MiB over the limit of 1 MiB; at \S+ it holds \S+:0 \(1 MiB\)", out.messages)) == 1


def test_max_slowdown_bounds_the_time(tmp_path):
    graph = Graph.write(tmp_path, *training(40))
    out = graph.optimize(*PIPELINE, "--memory-limit", "4MiB", "--set", "recomputation.max_slowdown=1.02")
    assert 1 < out.cost()["seconds"] / graph.cost()["seconds"] <= 1.02


@pytest.mark.parametrize(("link", "winner"), [(1e11, "memory_swapping"), (1e6, "recomputation")])
def test_the_pipeline_takes_the_quicker_of_swapping_and_recomputing(tmp_path, link, winner):
    graph = Graph.write(
        tmp_path, *training(40), *gpu(tmp_path, link_bytes_per_second=link, memory_bytes=21 * MIB)
    )
    out = graph.optimize(*PIPELINE)
    assert out.changed == {winner}
    # The input takes the last MiB.
    assert out.peak() <= 20 * MIB


def test_a_quick_link_hides_every_transfer(tmp_path):
    graph = Graph.write(tmp_path, *training(40), *gpu(tmp_path))
    out = graph.optimize("--passes", "memory_swapping", "--memory-limit", "20MiB")
    assert out.cost()["seconds"] == pytest.approx(graph.cost()["seconds"])


def test_fitness_ranks_rightly_when_times_are_minutes(tmp_path):
    """Each node takes a minute, so the squares of nanoseconds are far beyond 64 bits."""
    # Minutes from its making to the peak, from the peak to its next use, uses left; so its fitness.
    tensors = {"far": (3, 12, 1), "old": (10, 2, 1), "shared": (2, 14, 2), "near": (4, 4, 1)}
    ranking = ["far", "old", "shared", "near"]  # 153, 104, 53, 32
    made = {20 - age: name for name, (age, _, _) in tensors.items()}
    read = {20 + wait + use: name for name, (_, wait, uses) in tensors.items() for use in range(uses)}
    lines, last = [INPUT, "wide = Placeholder() {dtype: float, shape: <4096,512>}"], "x"
    for minute in range(1, 37):
        name = made.get(minute, f"t{minute}")
        if minute in made or minute == 20:
            lines.append(f"{name} = Exp({'wide' if minute == 20 else 'x'}, ^{last})")
        else:
            lines.append(f"{name} = L2Loss({read.get(minute, 'x')}, ^{last})")
        last = name
    slow = gpu(tmp_path, seconds_per_node=60)
    graph = Graph.write(tmp_path, lines, [last], *slow)
    for count in range(1, 5):
        out = graph.optimize("--passes", "memory_swapping", "--memory-limit", (12 - count) * MIB)
        swapped = [inputs[0] for op, inputs in out.nodes().values() if op == "_CopyFromGpuToHost"]
        assert sorted(swapped) == sorted(ranking[:count])


def test_a_function_is_fitted_in_what_its_caller_leaves(tmp_path):
    body, _ = training(40)
    lines = [
        INPUT,
        "held = Exp(x)",
        "call = PartitionedCall(held) {f: @step, Tout: [float]}",
        "y = Mul(call, held)",
    ]
    lines += ["function step {_input_shapes: [<512,512>]} {", "x = _Arg() {T: float, index: 0}", *body[1:]]
    lines += ["r = _Retval(g0) {index: 0}", "}"]
    out = Graph.write(tmp_path, lines, ["y"]).optimize(*PIPELINE, "--memory-limit", "14MiB")
    assert out.peak() <= 14 * MIB
