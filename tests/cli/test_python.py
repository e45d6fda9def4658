"""The Python package on files. These tests run in a Python that has no TensorFlow."""

import json
import os
import shutil
import subprocess
import sys

import grapnel as package
import pytest
from conftest import BINARY

SUM = "x = Placeholder() {dtype: float, shape: <?,4>}\nout = AddV2(x, x)\n"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("GRAPNEL_PLUGIN_PATH", raising=False)


def python(*words, path=()):
    """Runs Python on the package of the build tree, which must find the program by itself."""
    environment = {key: value for key, value in os.environ.items() if key != "GRAPNEL"}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [BINARY.parents[1] / "python", *path]))
    return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)


def test_it_lies_ready_in_the_build_tree_and_imports_nothing_heavy(classifier):
    script = """import sys, grapnel
grapnel.cost(sys.argv[1])
print(grapnel.prefix(), {'tensorflow', 'numpy'} & set(sys.modules))"""
    assert python("-c", script, classifier).stdout == f"{BINARY.parents[1]} set()\n"


def test_optimize_reports_what_the_program_did(classifier, tmp_path):
    report = package.optimize(classifier, "small.pb", fetches="scores")
    assert (report.nodes_before, report.nodes_after) == (22, package.inspect("small.pb").nodes)
    assert any(step.name == "prune" and step.changed for step in report.steps)
    assert package.verify(classifier, "small.pb", fetches=["scores"])
    assert package.optimize(classifier, fetches="scores").nodes_after == report.nodes_after
    assert [path.name for path in tmp_path.iterdir()] == ["small.pb"]


def test_a_report_shows_as_a_page_in_a_frame(classifier):
    report = package.optimize(classifier, fetches="scores")
    assert "constant_folding" in report.html
    shown = report._repr_html_()
    assert "constant_folding" in shown
    assert shown.count("<") == 2


def test_a_pipeline_is_a_name_a_file_or_a_dict(classifier, write):
    file = write("ours.json", json.dumps({"passes": ["prune"]}))
    nested = [{"passes": [{"repeat": [{"pipeline": path}]}]} for path in ("ours.json", file)]
    for pipeline in (file, "ours.json", {"passes": ["prune"]}, *nested):
        report = package.optimize(classifier, fetches="scores", pipeline=pipeline)
        assert {step.name for step in report.steps} == {"prune"}
    report = package.optimize(classifier, fetches="scores", pipeline="cpu")
    assert "downsample_early" in {step.name for step in report.steps}


def test_cost_and_inspect_are_typed(write):
    model = write("sum.graph", SUM)
    assert package.inspect(model).inputs[0].shape == (None, 4)
    assert package.cost(model, shapes={"x": [None, 4]}).inaccurate
    cost = package.cost(model, shapes={"x": (8, 4)}, device="nvidia-t4")
    assert (cost.flops, cost.peak_bytes, cost.inaccurate, cost.device) == (32, 128, False, "nvidia-t4")


def test_only_the_same_is_true(write):
    first = write("first.graph", SUM)
    different = package.verify(first, write("second.graph", SUM.replace("AddV2", "Mul")))
    assert (different.verdict, different.first_node, bool(different)) == ("different", "out", False)
    unknown = write("third.graph", SUM.replace("AddV2", "Zeta"))
    undecided = package.verify(first, unknown)
    assert (undecided.verdict, bool(undecided)) == ("undecided", False)
    assert "Zeta" in undecided.reason


def test_a_failure_is_raised_in_the_programs_words(classifier):
    for call in (package.optimize, package.cost, package.inspect, lambda path: package.verify(path, path)):
        with pytest.raises(package.Error, match="^absent.pb: ") as failure:
            call("absent.pb")
        assert failure.value.status == 1
    with pytest.raises(package.Error, match='did you mean "scores"') as failure:
        package.cost(classifier, fetches="score")
    assert failure.value.status == 2
    with pytest.raises(package.Error, match="--memory-limit"):
        package.optimize(classifier, memory_limt="1MiB")


def test_a_warning_becomes_pythons(write):
    model = write("sum.graph", SUM)
    with pytest.warns(package.GrapnelWarning, match="over the limit of 16 B"):
        package.optimize(model, fetches="out", shapes={"x": [8, 4]}, pipeline="memory", memory_limit=16)
    quiet = {"memory_swapping.warn": False}
    assert not package.optimize(model, pipeline="memory", memory_limit=16, options=quiet).warnings


def test_a_path_is_never_a_flag(write, tmp_path):
    write("--help me.graph", SUM)
    package.optimize("--help me.graph", "-", fetches="out")
    assert package.inspect("-").ops == package.inspect(tmp_path / "-").ops != {}


def test_the_module_is_the_program():
    done = python("-m", "grapnel", "inspect", "absent.pb")
    assert (done.returncode, done.stderr.startswith("grapnel: absent.pb")) == (1, True)


def test_an_installed_package_brings_plugins_and_pipelines(write, test_plugins, classifier, tmp_path):
    write("site/acme-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    write("site/acme-1.0.dist-info/entry_points.txt", "[grapnel.plugins]\nacme = acme\nlost = no.such\n")
    write("site/acme/__init__.py", "raise SystemExit('imported')")
    write("site/acme/pipelines/acme.json", json.dumps({"passes": ["prune"]}))
    shutil.copy(test_plugins / "rewrites/rewrites.so", tmp_path / "site/acme")
    listed = python("-m", "grapnel", "plugins", path=[tmp_path / "site"])
    assert "site/acme/rewrites.so" in listed.stdout
    assert 'the entry point "lost" names "no.such"' in listed.stderr
    script = "import sys, grapnel; print(len(grapnel.optimize(sys.argv[1], pipeline='acme').steps))"
    assert python("-c", script, classifier, path=[tmp_path / "site"]).stdout == "1\n"
