"""What a new user does with an install that has been moved, and with the packages."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import BINARY, ROOT

pytestmark = pytest.mark.toolchain

BUILD = BINARY.parents[1]


def shell(script, home, prefix=None):
    """Runs a script as a user who has nothing of grapnel's but `prefix`, and returns all it prints."""
    path = os.environ["PATH"] if prefix is None else f"{prefix}/bin:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=home,
        env={"PATH": path, "HOME": str(home), "BUILD": str(BUILD)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    home = tmp_path_factory.mktemp("install")
    shell('cmake --install "$BUILD" --prefix "$HOME/first"', home)
    return Path(shutil.move(home / "first", home / "moved"))


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    shell('cpack --config "$BUILD/CPackConfig.cmake"', folder)
    return folder


@pytest.mark.parametrize("name", ["tutorial", "shipping"])
def test_a_page_does_what_it_shows(name, prefix, tmp_path):
    page = (ROOT / f"docs/{name}.md").read_text()
    steps = re.findall(r"```sh\n(.*?)```\n```text\n(.*?)```", page, re.DOTALL)
    assert len(steps) == page.count("```sh") > 0
    end = "end of step"
    printed = shell("".join(f"{commands}echo {end}\n" for commands, _ in steps), tmp_path, prefix)
    for (_, shown), output in zip(steps, printed.split(end)[:-1], strict=True):
        for line in shown.splitlines():
            assert line in output
    assert "warning" not in printed.lower()


def test_the_install_leads_nowhere_else(prefix, tmp_path):
    files = re.findall(r"^(/\S+\.so) ", shell("grapnel plugins", tmp_path, prefix), re.MULTILINE)
    assert {Path(file).parent for file in files} == {prefix / "lib/grapnel/plugins"}
    for file in [*prefix.glob("lib/cmake/grapnel/*"), *prefix.glob("lib/pkgconfig/*")]:
        for place in (ROOT, BUILD, prefix.parent):
            assert f"{place}/" not in file.read_text()


def test_a_project_in_c_alone_finds_the_package(prefix, write, tmp_path):
    source = prefix / "share/grapnel/plugin_examples/prefer_less/prefer_less.c"
    write(
        "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.25)
        project(plain LANGUAGES C)
        find_package(grapnel 0.1 REQUIRED)
        grapnel_add_plugin(plain {source})
        """,
    )
    output = shell("cmake -B b && cmake --build b && grapnel plugin check b/plain.so", tmp_path, prefix)
    assert "ok    acme.prefer_less" in output


def test_the_example_of_the_sdk_builds_and_runs(prefix, write, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/sdk.md").read_text(), re.DOTALL))
    write("acme.cc", blocks["cpp"])
    write("in.graph", "x = Placeholder() {dtype: float}\nsquare = Mul(x, x)\nout = Tanh(square)\n")
    shell(f"export PKG_CONFIG_PATH={prefix}/lib/pkgconfig\n{blocks['sh']}", tmp_path)
    command = "grapnel optimize in.graph -o out.pb --fetch out --plugins acme.so --passes acme.groups"
    assert "last of 2" in shell(f"{command} --explain out", tmp_path, prefix)


def rebuilt_passes_its_cases(name, library, prefix, home):
    """Runs a bundled pass's cases on a copy of the install in which `library` takes its place."""
    copy = shutil.copytree(prefix, home / "copy")
    shutil.copy(library, copy / f"lib/grapnel/plugins/{name}.so")
    assert " 0 failed" in shell(f"grapnel plugin test {ROOT}/tests/passes/{name}", home, copy)


def test_a_bundled_pass_builds_on_the_sdk_in_one_call(prefix, tmp_path):
    shutil.copytree(ROOT / "plugins/passes/data/shuffle_and_repeat_fusion", tmp_path / "pass")
    flags = f"$(PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --cflags --libs grapnel-sdk)"
    shell(f"c++ -std=c++20 -shared -fPIC pass/*.cc {flags} -Wl,--no-undefined -o ours.so", tmp_path)
    rebuilt_passes_its_cases("shuffle_and_repeat_fusion", tmp_path / "ours.so", prefix, tmp_path)


def test_a_bundled_pass_builds_on_the_sdk_with_cmake(prefix, write, tmp_path):
    shutil.copytree(ROOT / "plugins/passes/simplify/inline_functions", tmp_path / "pass")
    write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.25)
        project(ours LANGUAGES CXX)
        find_package(grapnel REQUIRED)
        grapnel_add_plugin(ours pass/inline_functions.cc)
        target_link_libraries(ours PRIVATE grapnel::sdk)
        """,
    )
    shell("cmake -B b && cmake --build b", tmp_path, prefix)
    rebuilt_passes_its_cases("inline_functions", tmp_path / "b/ours.so", prefix, tmp_path)


def test_the_deb_names_what_it_needs(packages):
    assert re.search(r"libprotobuf.*libstdc\+\+", shell("dpkg-deb --field *.deb Depends", packages))


def test_a_plugin_is_scaffolded_built_and_run_from_the_deb(packages, tmp_path):
    shell(f"dpkg-deb --extract {packages}/*.deb .", tmp_path)
    # The program is not on the PATH, and the name is one that CMake keeps for a target of its own.
    advice = shell("usr/bin/grapnel plugin new test", tmp_path).splitlines()[1:]
    assert "100% tests passed" in shell("\n".join(["cd test", *advice]), tmp_path)
    output = shell(
        """mkdir dropped && cp -r test/build/test.so test/pipelines dropped
        grapnel optimize usr/share/grapnel/examples/classifier.pbtxt -o small.pb --fetch scores \
          --plugins dropped --pipeline test
        grapnel inspect small.pb --listing""",
        tmp_path,
        tmp_path / "usr",
    )
    assert "gated = Square(gate)" in output
    assert "loss" not in output


def test_the_tarball_holds_the_install(packages, prefix):
    (path,) = packages.glob("*.tar.gz")
    with tarfile.open(path) as archive:
        packed = {Path(*Path(member.name).parts[1:]) for member in archive if member.isfile()}
    assert packed == {file.relative_to(prefix) for file in prefix.rglob("*") if file.is_file()}
