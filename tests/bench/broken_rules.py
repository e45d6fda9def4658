"""Whether the check of values names a bundled pass in which one rule has been broken on purpose.

    python3 tests/bench/broken_rules.py

Each pass is compiled with one change and put in a copy of the build, where `optimize --check all` runs it
over the graphs of its own text cases. Their expected results play no part.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("GRAPNEL", ROOT / "build/release/bin/grapnel")).parents[1]

# What is broken: the file under plugins/passes, a text in it, and what takes its place.
BREAKS = {
    "a + (-b) becomes b - a": ("*/arithmetic_simplification/signs.cc", '"Sub", {a, b}', '"Sub", {b, a}'),
    "a factor is not negated": ("*/arithmetic_simplification/signs.cc", "Const(negated)", "Const(factor)"),
    "a lossy cast is skipped": (
        "*/arithmetic_simplification/casts.cc",
        "if (!HoldsAllOf(middle, first)) return false;",
        "",
    ),
    "Relu6 goes after Relu": ("*/arithmetic_simplification/rectifiers.cc", ': "Relu6")', ': "Relu Relu6")'),
    "permutations compose backwards": (
        "*/arithmetic_simplification/transposes.cc",
        "Compose(inner, node);\n  if (!permutation) return",
        "Compose(node, inner);\n  if (!permutation) return",
    ),
    "a slice starts at 0": (
        "*/arithmetic_simplification/slices.cc",
        "push_back(-margins[at])",
        "push_back(0)",
    ),
    "the mean is added": ("*/fold_batch_norms/affine.cc", "(*beta)[i] - (*mean)", "(*beta)[i] + (*mean)"),
    "a shift is not scaled": ("*/fold_batch_norms/affine.cc", "shift[i] * next.scale[i] +", "shift[i] +"),
    "siblings swap their biases": (
        "*/horizontal_fusion/siblings.cc",
        "biases.push_back(",
        "biases.insert(biases.begin(), ",
    ),
    "the padding is on the wrong side": (
        "*/turn_filters/turn_filters.cc",
        "before, after, 0",
        "after, before, 0",
    ),
    "softmax sums the wrong axis": (
        "*/narrow_softmax/narrow_softmax.cc",
        "build.Ints({0})",
        "build.Ints({1})",
    ),
}


def install_broken(pattern: str, text: str, replacement: str, prefix: Path) -> str:
    (original,) = ROOT.glob(f"plugins/passes/{pattern}")
    name = original.parent.name
    folder = shutil.copytree(original.parent, prefix / name)
    assert text in original.read_text(), f"{original} has no {text}"
    (folder / original.name).write_text(original.read_text().replace(text, replacement))
    (prefix / "all.cc").write_text("".join(f'#include "{file}"\n' for file in sorted(folder.glob("*.cc"))))
    flags = (
        f"$(PKG_CONFIG_PATH={shlex.quote(str(BUILD))}/lib/pkgconfig pkg-config --cflags --libs grapnel-sdk)"
    )
    command = f"c++ -std=c++20 -shared -fPIC all.cc {flags} -o lib/grapnel/plugins/{name}.so"
    subprocess.run(command, shell=True, check=True, cwd=prefix)
    return name


def cases_that_name(name: str, prefix: Path) -> list[str]:
    found = []
    for case in sorted(ROOT.glob(f"tests/passes/{name}/*.graph")):
        flags = shlex.split(" ".join(re.findall(r"^# flags:(.*)", case.read_text(), re.MULTILINE)))
        words = ["optimize", case, "-o", "out.pb", *flags, "--check=all", "--reproducer=saved"]
        done = subprocess.run([prefix / "bin/grapnel", *words], capture_output=True, text=True, cwd=prefix)
        if re.search(f'pass "{name}".*: (changed a value|broke the graph)', done.stderr):
            found.append(case.stem)
    return found


def main() -> int:
    missed = 0
    for title, change in BREAKS.items():
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch)
            for part in ("bin", "lib", "share"):
                shutil.copytree(BUILD / part, prefix / part)
            cases = cases_that_name(install_broken(*change, prefix), prefix)
        print(f"{title}: {'named on ' + ', '.join(cases) if cases else 'MISSED'}", flush=True)
        missed += not cases
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
