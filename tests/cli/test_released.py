"""What was written for version 0.1.0 still works. tests/released is frozen, and only ever added to.

Its reports are what that version printed for layer.graph, with the flags that these tests use.
"""

import json
import subprocess

import jsonschema
import pytest
from conftest import ROOT

RELEASED = ROOT / "tests/released"
LAYER = [RELEASED / "layer.graph", "--fetch", "out"]


def stored(name):
    return json.loads((RELEASED / f"reports/{name}.json").read_text())


def fields(value, path=""):
    """The path to every value that is not null, with its JSON type. Counters are named by passes."""
    if isinstance(value, dict) and not path.endswith("counters"):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {(path, list)} | {field for item in value for field in fields(item, f"{path}[]")}
    return set() if value is None else {(path, float if type(value) is int else type(value))}


def assert_fits_schema(path, kind):
    text = "".join(line for line in path.read_text().splitlines() if not line.lstrip().startswith("//"))
    jsonschema.validate(json.loads(text), json.loads((ROOT / f"configs/{kind}.schema.json").read_text()))


@pytest.mark.parametrize("path", sorted(RELEASED.glob("pipelines/*.json")), ids=lambda path: path.stem)
def test_a_pipeline_runs(grapnel, path):
    assert_fits_schema(path, "pipeline")
    grapnel("optimize", *LAYER, "-o", "out.pb", "--pipeline", path, "--memory-limit", "1GiB")
    assert ("Identity" in grapnel("inspect", "out.pb", "--listing").stdout) == (path.stem == "memory")


@pytest.mark.parametrize("path", sorted(RELEASED.glob("devices/*.json")), ids=lambda path: path.stem)
def test_a_device_predicts_what_it_did(grapnel, path):
    assert_fits_schema(path, "device")
    now, then = (
        json.loads(grapnel("cost", *LAYER, "--device", path, "--json").stdout),
        stored(f"cost_{path.stem}"),
    )
    assert fields(then) <= fields(now) and now["seconds"] == pytest.approx(then["seconds"])
    assert [node["device"] for node in now["nodes"]] == [node["device"] for node in then["nodes"]]


def test_a_report_keeps_every_field(grapnel, tmp_path):
    flags = ["--pipeline", RELEASED / "pipelines/every_key.json", "--report", "report.json"]
    grapnel("optimize", *LAYER, "-o", "out.pb", *flags)
    now, then = json.loads((tmp_path / "report.json").read_text()), stored("optimize")
    assert fields(then) <= fields(now) and now["version"] == then["version"]


def test_every_pass_option_and_pipeline_keeps_its_name(grapnel):
    now, then = json.loads(grapnel("plugins", "--json").stdout), stored("names")
    options = {entry["name"]: {o["name"]: o["type"] for o in entry["options"]} for entry in now["passes"]}
    for name, old in then["passes"].items():
        assert old.items() <= options[name].items()
    pipelines = json.loads(grapnel("pipelines", "--json").stdout)["pipelines"]
    assert set(then["pipelines"]) <= {entry["name"] for entry in pipelines}


@pytest.mark.toolchain
def test_a_plugin_still_builds_runs_and_needs_no_newer_host(grapnel, tmp_path):
    flags = ["-std=c++20", "-shared", "-fPIC", "-Wall", "-Werror", "-I", ROOT / "plugin_api/include"]
    subprocess.run(["c++", *flags, RELEASED / "plugin/my_plugin.cc", "-o", tmp_path / "old.so"], check=True)
    assert "4 passed" in grapnel("plugin", "test", RELEASED / "plugin/cases", "--plugins", "old.so").stdout
    plugins = json.loads(grapnel("plugins", "--plugins", "old.so", "--json").stdout)["plugins"]
    assert [plugin["abi"] for plugin in plugins if not plugin["bundled"]] == ["1.0"]
