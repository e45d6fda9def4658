"""How time and memory grow on graphs that are extreme in one way: each at full size against a tenth.

    python3 tests/bench/scaling.py [--divide N] [CASE...]

Every run is held to 4 GiB of address space and to five minutes. It fails if a command takes more
than 20 times the processor time or the memory on ten times the graph.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

BINARY = os.environ.get("GRAPNEL", str(Path(__file__).parents[2] / "build/release/bin/grapnel"))
MOST_GROWTH = 20
Lines = Iterator[str]
INPUT = "Placeholder() {dtype: float, shape: <?,4>}"


def names(stem: str, numbers: Iterable[int]) -> str:
    return ", ".join(f"{stem}{i}" for i in numbers)


def chain(size: int) -> Lines:
    ops = ("Tanh", "Identity", "Neg", "Neg", "Relu")
    yield f"n0 = {INPUT}"
    yield from (f"n{i} = {ops[i % 5]}(n{i - 1})" for i in range(1, size))
    yield f"out = Abs(n{size - 1})"


def readers(size: int) -> Lines:
    """Some merge, some go, and some stay."""
    yield from (f"x = {INPUT}", "shared = Identity(x)")
    for i in range(size):
        yield f"c{i} = Const() {{value: float<>[{i if i % 4 else 1}]}}"
        yield f"n{i} = Mul(shared, c{i})"
    yield from (f"s{i} = AddV2({f's{i - 1}' if i else 'x'}, n{i})" for i in range(size))
    yield f"out = Abs(s{size - 1})"


def inputs(size: int) -> Lines:
    yield "axis = Const() {value: int32<>[1]}"
    for i in range(size):
        yield from (f"x{i} = {INPUT}", f"n{i} = {('Identity', 'Tanh')[i % 2]}(x{i})")
    yield f"joined = ConcatV2({names('n', range(size))}, axis)"
    yield f"sum = AddN({names('n', range(size))})"
    yield "out = ConcatV2(joined, sum, axis)"


def constant_inputs(size: int) -> Lines:
    for i in range(size):
        yield from (f"c{i} = Const() {{value: float<1,4>[{i % 1000}]}}", f"n{i} = Neg(c{i})")
    yield from (f"x = {INPUT}", "axis = Const() {value: int32<>[0]}")
    yield f"out = ConcatV2({names('n', range(size))}, x, axis)"


def outputs(size: int) -> Lines:
    yield f"x = Placeholder() {{dtype: float, shape: <{size},4>}}"
    yield f"parts = Unpack(x) {{num: {size}}}"
    yield from (f"n{i} = {('Identity', 'Tanh')[i % 2]}(parts:{i})" for i in range(size))
    yield f"out = Pack({names('n', range(size))})"


def outputs_to_one_reader(size: int) -> Lines:
    yield f"x = Placeholder() {{dtype: float, shape: <{size},4>}}"
    yield f"parts = Unpack(x) {{num: {size}}}"
    yield f"out = Pack({names('parts:', reversed(range(size)))})"


def control_inputs(size: int) -> Lines:
    yield from (f"x = {INPUT}", 'v = VarHandleOp() {dtype: float, shape: <*>, shared_name: "v"}')
    for i in range(size):
        yield f"w{i} = AssignAddVariableOp(v, x)"
        yield f"n{i} = {('NoOp(', 'Identity(x, ')[i % 2]}^w{i})"
    yield f"all = NoOp({names('^n', range(size))})"
    yield f"read = ReadVariableOp(v, ^all, {names('^w', range(0, size, 2))}) {{dtype: float}}"
    yield "out = Identity(read)"


def waiting_chain(size: int) -> Lines:
    """Each link goes, and has an effect to hand on."""
    yield from (f"n0 = {INPUT}", 'v = VarHandleOp() {dtype: float, shape: <*>, shared_name: "v"}')
    for i in range(size):
        yield from (f"w{i} = AssignAddVariableOp(v, n0)", f"n{i + 1} = Identity(n{i}, ^w{i})")
    yield f"out = Abs(n{size})"


def function(name: str, *body: str, attributes: str = "") -> Lines:
    yield from (f"function {name} {attributes} {{", "a = _Arg() {T: float, index: 0}", *body)
    yield from ("r = _Retval(b) {index: 0}", "}")


def functions(size: int) -> Lines:
    """Side by side. Half are inlined, and some of the others are alike."""
    yield f"n0 = {INPUT}"
    for i in range(size):
        yield f"n{i + 1} = PartitionedCall(n{i}) {{f: @f{i}, Tout: [float]}}"
        body = (f"c = Const() {{value: float<>[{i if i % 3 else 2}]}}", "m = Mul(a, c)", "b = Identity(m)")
        yield from function(f"f{i}", *body, attributes="{_noinline: true}" if i % 2 else "")
    yield f"out = Abs(n{size})"


def nested_functions(size: int) -> Lines:
    yield from (f"x = {INPUT}", "out = PartitionedCall(x) {f: @f0, Tout: [float]}")
    for i in range(size):
        yield from function(f"f{i}", "t = Tanh(a)", f"b = PartitionedCall(t) {{f: @f{i + 1}, Tout: [float]}}")
    yield from function(f"f{size}", "b = Abs(a)")


def branches(size: int) -> Lines:
    yield from (f"n0 = {INPUT}", "p = Placeholder() {dtype: bool, shape: <>}")
    for i in range(size // 2):
        yield f"n{i + 1} = If(p, n{i}) {{then_branch: @t{i}, else_branch: @e{i}, Tout: [float]}}"
        yield from function(f"t{i}", f"c = Const() {{value: float<>[{i}]}}", "b = Mul(a, c)")
        yield from function(f"e{i}", "b = Identity(a)")
    yield f"out = Abs(n{size // 2})"


CASES: dict[Callable[[int], Lines], int] = {
    chain: 1_000_000,
    readers: 200_000,
    **dict.fromkeys(
        (inputs, constant_inputs, outputs, outputs_to_one_reader, control_inputs, waiting_chain), 100_000
    ),
    **dict.fromkeys((functions, nested_functions, branches), 10_000),
}


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))


def measure(*words: object) -> tuple[float, int]:
    """Processor seconds and peak bytes."""
    process = subprocess.Popen([BINARY, *map(str, words)], stdout=subprocess.DEVNULL, preexec_fn=confine)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10


def measure_commands(lines: Lines, folder: Path) -> dict[str, tuple[float, int]]:
    listing, graph, out = folder / "case.graph", folder / "case.pb", folder / "out.pb"
    with listing.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)
    measure("convert", listing, "-o", graph)
    optimize = ("optimize", graph, "-o", out, "--fetch=out", "--pipeline")
    figures = {pipeline: measure(*optimize, pipeline) for pipeline in ("default", "cpu", "data")}
    return figures | {"cost": measure("cost", graph, "--fetch=out")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=", ".join(case.__name__ for case in CASES))
    parser.add_argument("--divide", type=int, default=1, help="makes every graph this much smaller")
    arguments = parser.parse_args()
    worst = 0.0
    with tempfile.TemporaryDirectory() as name:
        for case, whole in CASES.items():
            if arguments.cases and case.__name__ not in arguments.cases:
                continue
            size = whole // arguments.divide
            small, large = (measure_commands(case(count), Path(name)) for count in (size // 10, size))
            for command, (seconds, peak) in large.items():
                time, memory = seconds / small[command][0], peak / small[command][1]
                print(f"{case.__name__:22}{size:8} {command:8}{seconds:7.2f} s {time:5.1f} times", end="")
                print(f"{peak / 2**20:6.0f} MiB {memory:5.1f} times", flush=True)
                worst = max(worst, time, memory)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
