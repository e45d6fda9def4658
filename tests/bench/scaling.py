"""How time and memory grow on graphs that are extreme in one way: each at full size against a tenth.

    python3 tests/bench/scaling.py [--divide N] [--commands A,B] [CASE...]

Every run is held to 4 GiB of address space and to five minutes. It fails if a command takes more
than 20 times the processor time or the memory on ten times the graph.
"""

import argparse
import math
import os
import re
import resource
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("GRAPNEL", ROOT / "build/release/bin/grapnel")).resolve()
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
    yield "set = AssignVariableOp(v, x)"
    for i in range(size):
        yield f"w{i} = AssignAddVariableOp(v, x, ^set)"
        yield f"n{i} = {('NoOp(', 'Identity(x, ')[i % 2]}^w{i})"
    yield f"all = NoOp({names('^n', range(size))})"
    yield f"read = ReadVariableOp(v, ^all, {names('^w', range(0, size, 2))}) {{dtype: float}}"
    yield "out = Identity(read)"


def waiting_chain(size: int) -> Lines:
    """Each link goes, and has an effect to hand on."""
    yield from (f"n0 = {INPUT}", 'v = VarHandleOp() {dtype: float, shape: <*>, shared_name: "v"}')
    yield "set = AssignVariableOp(v, n0)"
    for i in range(size):
        yield from (f"w{i} = AssignAddVariableOp(v, n0, ^set)", f"n{i + 1} = Identity(n{i}, ^w{i})")
    yield f"out = Abs(n{size})"


def layers(size: int) -> Lines:
    """Residual blocks with channels first, as a converter leaves them. Each has weights of its own."""
    yield "n0 = Placeholder() {dtype: float, shape: <?,16,2,2>}"
    yield from (
        "last = Const() {value: int32<4>[0, 2, 3, 1]}",
        "first = Const() {value: int32<4>[0, 3, 1, 2]}",
    )
    yield "margins = Const() {value: int32<4,2>[0, 0, 1, 1, 1, 1, 0, 0]}"
    for i in range(size):
        weights = ", ".join(f"{math.sin(i + j * j) / size:.3g}" for j in range(16))
        yield f"w{i} = Const() {{value: float<3,3,16,16>[{weights}]}}"
        yield from (
            f"s{i} = Const() {{value: float<16>[{1 + i / size}, 1]}}",
            f"t{i} = Transpose(n{i}, last)",
        )
        yield f"p{i} = Pad(t{i}, margins)"
        yield f'c{i} = Conv2D(p{i}, w{i}) {{strides: [1, 1, 1, 1], padding: "VALID"}}'
        yield f"b{i} = FusedBatchNormV3(c{i}, s{i}, s{i}, s{i}, s{i}) {{is_training: false}}"
        yield from (f"r{i} = Relu(b{i})", f"u{i} = Transpose(r{i}, first)", f"n{i + 1} = AddV2(u{i}, n{i})")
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
    layers: 10_000,
}

OPTIMIZE = "optimize in.pb --fetch=out -o out.pb"
COMMANDS = {
    **{name: f"{OPTIMIZE} --pipeline={name}" for name in ("default", "cpu", "data", "serving", "small")},
    "batch": f"{OPTIMIZE} --passes=prune --batch=2",
    "rename": f"{OPTIMIZE} --passes=prune --rename=out=result",
    "check-all": f"{OPTIMIZE} --check=all",
    "report": f"{OPTIMIZE} --report=report.html",
    "offload": OPTIMIZE + " --plugins={build}/plugin_api/examples/offload.so"
    " --pipeline={root}/plugin_api/examples/offload/offload.json",
    "cost": "cost in.pb --fetch=out",
    "check": "check in.pb --fetch=out",
    "run": "run in.pb --fetch=out --inputs=in.npz -o out.npz",
    "verify": "verify in.pb optimized.pb --fetch=out",
    "dot": "inspect in.pb --fetch=out --dot",
    "diff-dot": "diff in.pb optimized.pb --dot",
}
# These must come as quickly as an answer.
ENDINGS = {"cannot prove": "refused", "cannot evaluate": "undecided", "undecided": "undecided"}


def confine() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))


def measure(command: str, folder: Path) -> tuple[float, int, str]:
    """Processor seconds, peak bytes, and a word if it gave no answer."""
    with (folder / "errors").open("w+") as errors:
        process = subprocess.Popen(
            [BINARY, *(word.format(build=BINARY.parents[1], root=ROOT) for word in command.split())],
            cwd=folder,
            env={**os.environ, "TMPDIR": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=confine,
        )
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        error = errors.read() if status else ""
    ending = next((word for cause, word in ENDINGS.items() if cause in error), "")
    assert status == 0 or (os.WIFEXITED(status) and ending), f"{command}: {error}"
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10, ending


def write_case(lines: Lines, folder: Path) -> None:
    """The graph, what `default` makes of it, and zeros for its inputs."""
    with (folder / "in.graph").open("w") as listing, zipfile.ZipFile(folder / "in.npz", "w") as arrays:
        for line in lines:
            print(line, file=listing)
            if found := re.fullmatch(r"(\w+) = Placeholder\(\) {dtype: (\w+), shape: <(.*)>}", line):
                code, width = {"float": ("<f4", 4), "bool": ("|b1", 1)}[found[2]]
                shape = tuple(int(size) for size in found[3].replace("?", "1").split(",") if size)
                header = repr({"descr": code, "fortran_order": False, "shape": shape}).encode()
                start = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header
                arrays.writestr(f"{found[1]}.npy", start + bytes(width * math.prod(shape)))
    measure("convert in.graph -o in.pb", folder)
    measure("optimize in.pb --fetch=out -o optimized.pb", folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=", ".join(case.__name__ for case in CASES))
    parser.add_argument("--divide", type=int, default=1, help="makes every graph this much smaller")
    parser.add_argument("--commands", default=",".join(COMMANDS), help="some of %(default)s")
    arguments = parser.parse_args()
    worst = 0.0
    with tempfile.TemporaryDirectory() as tenth, tempfile.TemporaryDirectory() as full:
        for case, whole in CASES.items():
            if arguments.cases and case.__name__ not in arguments.cases:
                continue
            size = whole // arguments.divide
            write_case(case(size // 10), Path(tenth))
            write_case(case(size), Path(full))
            for name in arguments.commands.split(","):
                small = measure(COMMANDS[name], Path(tenth))
                seconds, peak, ending = measure(COMMANDS[name], Path(full))
                time, memory = seconds / small[0], peak / small[1]
                print(f"{case.__name__:22}{size:8} {name:10}{seconds:7.2f} s {time:5.1f} times", end="")
                print(f"{peak / 2**20:6.0f} MiB {memory:5.1f} times", ending, flush=True)
                worst = max(worst, time, memory)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
