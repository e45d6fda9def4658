"""Plugins that are built outside grapnel's build, with any compiler and against old headers."""

import json
import re
import subprocess

import pytest
from conftest import BINARY, ROOT

INCLUDE = ROOT / "plugin_api/include"
EXAMPLES = ROOT / "plugin_api/examples"
ABI = ROOT / "tests/abi"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def run(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(compiler, source, folder, include=INCLUDE):
    """One compiler call, which drops the plugin into `folder`."""
    folder.mkdir()
    library = folder / f"{source.stem}.so"
    run(*compiler.split(), "-shared", "-fPIC", "-I", include, *WARNINGS, source, "-o", library)
    return library


def assert_stands_alone(library):
    imports = run("nm", "--dynamic", "--undefined-only", "--demangle", library)
    assert imports and not re.search("grapnel|protobuf|absl", imports), imports
    needed = re.findall(r"\(NEEDED\).*\[(.*?)\.so", run("readelf", "--dynamic", library))
    runtimes = {"libc", "libm", "libgcc_s", "libstdc++", "libc++", "libc++abi", "libunwind"}
    assert {name for name in needed if not name.startswith("ld-linux")} <= runtimes


@pytest.mark.toolchain
@pytest.mark.parametrize("compiler", ["g++ -std=c++20", "clang++ -std=c++20 -stdlib=libc++"])
def test_a_small_pass_is_dropped_in_and_run_from_a_config(compiler, grapnel, write, tmp_path):
    assert_stands_alone(build(compiler, EXAMPLES / "double_negation/double_negation.cc", tmp_path / "ours"))
    config = (ROOT / "configs/pipelines/default.json").read_text()
    write("edited.json", config.replace('"passes": [', '"passes": ["acme.double_negation",', 1))
    grapnel(
        *("optimize", EXAMPLES / "double_negation/cases/pair.graph", "-o", "out.pb", "--fetch", "out"),
        *("--plugins", "ours", "--pipeline", "edited.json", "--report", "report.json"),
    )
    step = json.loads((tmp_path / "report.json").read_text())["steps"][0]
    assert (step["pass"], step["nodes_before"], step["nodes_after"]) == ("acme.double_negation", 4, 2)
    assert "out = Relu(x)" in grapnel("inspect", "out.pb", "--listing").stdout


@pytest.mark.toolchain
@pytest.mark.parametrize(
    "compiler, source",
    [
        ("gcc -std=c99 -pedantic", "prefer_less/prefer_less.c"),
        ("clang++ -std=c++20 -stdlib=libc++", "crelu/crelu.cc"),
    ],
)
def test_an_example_passes_its_cases_under_another_compiler(compiler, source, grapnel, tmp_path):
    library = build(compiler, EXAMPLES / source, tmp_path / "ours")
    assert_stands_alone(library)
    grapnel("plugin", "test", (EXAMPLES / source).parent / "cases", "--plugins", library)


@pytest.mark.toolchain
def test_a_cost_handler_overrides_only_when_a_config_lists_it(grapnel, classifier, write, tmp_path):
    grapnel("plugin", "new", "our-kernels")
    project = tmp_path / "our-kernels"
    run("cmake", "-S", project, "-B", tmp_path / "ours", f"-Dgrapnel_ROOT={BINARY.parents[1]}")
    run("cmake", "--build", tmp_path / "ours")
    exports = run("nm", "--dynamic", "--defined-only", "--just-symbols", tmp_path / "ours/our-kernels.so")
    assert exports.split() == ["grapnel_plugin_entry"]

    def softmax(*flags):
        words = ("cost", classifier, "--fetch", "scores", "--shape", "features=8,2,2", "--json")
        (node,) = (n for n in json.loads(grapnel(*words, *flags).stdout)["nodes"] if n["op"] == "Softmax")
        return node["handler"], node["flops"]

    bundled = softmax()
    assert softmax("--plugins", "ours") == bundled
    write("ours.json", '{"cost_handlers": ["our-kernels.softmax"], "passes": []}')
    assert softmax("--plugins", "ours", "--pipeline", "ours.json") == ("our-kernels.softmax", 12 * 8 * 2)
    assert bundled[1] != 12 * 8 * 2


def test_the_scaffold_takes_its_name_and_spares_what_exists(grapnel, refused, tmp_path):
    grapnel("plugin", "new", "acme")
    files = {path: path.read_text() for path in (tmp_path / "acme").rglob("*") if path.is_file()}
    assert tmp_path / "acme/acme.cc" in files
    assert not [path for path, text in files.items() if "my_plugin" in path.name + text]
    assert "exists already" in refused("plugin", "new", "acme")


@pytest.mark.toolchain
@pytest.mark.parametrize("flags", [[], ["--in-process"]])
@pytest.mark.parametrize("frozen", sorted(ABI.glob("1.*")), ids=lambda path: path.name)
def test_a_plugin_built_for_a_released_abi_still_runs(frozen, flags, grapnel, tmp_path):
    library = build("cc -std=c11", frozen / "plugin.c", tmp_path / "old", include=frozen)
    assert "1 passed" in grapnel("plugin", "test", frozen, "--plugins", library, *flags).stdout


def test_an_addition_to_the_abi_raises_its_version():
    def declarations(folder):
        text = "".join(path.read_text() for path in sorted(folder.glob("grapnel/c/*.h")))
        return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL).split()

    version = re.search(r"_CURRENT GRAPNEL_ABI\((\d+), (\d+)\)", (INCLUDE / "grapnel/c/base.h").read_text())
    frozen = ABI / ".".join(version.groups())
    assert not frozen.exists() or declarations(frozen) == declarations(INCLUDE)


@pytest.mark.toolchain
def test_no_offset_or_constant_has_changed():
    run("cc", "-std=c11", "-fsyntax-only", "-I", INCLUDE, *WARNINGS, ABI / "layout.c")


def test_every_field_and_constant_is_pinned():
    headers = "".join(path.read_text() for path in INCLUDE.glob("grapnel/c/*.h"))
    code = re.sub(r"/\*.*?\*/", "", headers, flags=re.DOTALL)
    pins = (ABI / "layout.c").read_text()
    fields = {
        (struct, (re.search(r"\(\*(\w+)\)", member) or re.search(r"(\w+)$", member))[1])
        for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.DOTALL)
        for member in body.split(";")[:-1]
    }
    assert fields == set(re.findall(r"^FIELD\((\w+), (\w+),", pins, re.MULTILINE))
    constants = {name for name in re.findall(r"\bGRAPNEL_\w+", code) if not name.endswith("_H_")}
    # The version is meant to change, and C cannot compare strings while it compiles.
    constants -= {"GRAPNEL_ABI_CURRENT", "GRAPNEL_PROTECTED_ATTR"}
    assert constants == set(re.findall(r"^CONSTANT\((\w+)", pins, re.MULTILINE))
    assert '#define GRAPNEL_PROTECTED_ATTR "_grapnel_protected"' in code


@pytest.mark.parametrize("name", ["shorter", "longer"])
def test_structs_of_other_sizes_are_taken(name, grapnel, write, test_plugins):
    write("in.graph", "x = Placeholder() {dtype: float, shape: <2>}\ny = Relu(x)")
    step = {"pass": name, "options": {"n": 7}}
    write("p.json", json.dumps({"cost_handlers": ["shorter"], "passes": [step]}))
    flags = ["--pipeline", "p.json", "--plugins", test_plugins / "struct_sizes"]
    grapnel("optimize", "in.graph", "-o", "out.pb", *flags)


@pytest.mark.parametrize(
    "line",
    ["# flag: --passes prune", "#flags: --fetch x", "# Flags: --fetch x", "# flags --fetch x"]
    + ["# falgs: --fetch x", "  # flags: --fetch x", "## flags : --fetch x"]
    + ["# shows: shapes", "# show costs", "# expects-failure: x"],
)
def test_a_near_miss_of_a_directive_is_an_error(line, grapnel, write):
    case = write("case.graph", f"{line}\nx = Placeholder() {{dtype: float}}")
    assert "is no directive; did you mean" in grapnel("plugin", "test", case, status=1).stdout


@pytest.mark.parametrize(
    "line",
    ["# flags are not needed", "# slow: it has two loops", "# Shows shapes of x", "# how: by hand", "#"],
)
def test_other_comments_stay_comments(line, grapnel, write):
    grapnel("plugin", "test", write("case.graph", f"{line}\nx = Placeholder() {{dtype: float}}"))


@pytest.mark.toolchain
def test_a_folder_of_the_host_cannot_include_one_below_it(write):
    commands = json.loads((BINARY.parents[1] / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in commands if "host_graph.dir" in entry["command"])
    flags = [word for word in command.split() if word.startswith("-I")]
    for header, is_allowed in (("values/symbol.h", True), ("formats/extension.h", False)):
        source = write("wrong.cc", f'#include "host/{header}"')
        done = subprocess.run(["c++", "-E", *flags, source], capture_output=True, text=True)
        assert (done.returncode == 0) == is_allowed
    assert "only from host/formats" in done.stderr
