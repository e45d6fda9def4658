"""Versions of a plugin side by side, what a pipeline requires of them, and what a report records."""

import hashlib
import json
import shutil
import subprocess

import jsonschema
import pytest
from conftest import ROOT

SCHEMA = json.loads((ROOT / "configs/pipeline.schema.json").read_text())


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def install(test_plugins, tmp_path):
    def copy(folder, *names):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name in names:
            shutil.copy(test_plugins / name / f"{name}.so", tmp_path / folder)

    return copy


@pytest.fixture
def words(write, classifier):
    def make(requires, passes=("acme.pass",), folders=("drop",)):
        write("ours.json", json.dumps({"requires": requires, "passes": passes}))
        places = [word for folder in folders for word in ("--plugins", folder)]
        return [
            "optimize",
            classifier,
            "-o",
            "out.pb",
            "--fetch",
            "scores",
            "--pipeline",
            "ours.json",
            *places,
        ]

    return make


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
@pytest.mark.parametrize(
    ("wanted", "version"),
    [
        (None, "2.0"),
        ("<2", "1.10"),
        ("< 1.10", "1.2"),
        (">1.2, <=1.10", "1.10"),
        ({"version": "==1.2.0"}, "1.2"),
    ],
)
def test_the_highest_allowed_version_runs(grapnel, install, words, tmp_path, wanted, version, flags):
    install("drop", "acme-1.2", "acme-1.10", "acme-2.0")
    done = grapnel(*words({"acme": wanted} if wanted else {}), *flags)
    assert f"acme {version} ran" in done.stdout
    assert done.stderr.count("passed over acme") == 2 and f"passed over acme {version} " not in done.stderr
    jsonschema.validate(json.loads((tmp_path / "ours.json").read_text()), SCHEMA)


def test_the_first_folder_wins_over_a_higher_version(grapnel, install, words):
    install("first", "acme-1.2")
    install("second", "acme-1.2", "acme-2.0")
    done = grapnel(*words({}, folders=["first", "second"]))
    assert "acme 1.2 ran" in done.stdout and done.stderr.count("is found first") == 2
    assert "acme 2.0 ran" in grapnel(*words({"acme": ">=2"}, folders=["first", "second"])).stdout
    listed = json.loads(grapnel("plugins", "--plugins", "second", "--json").stdout)
    assert [entry["version"] for entry in listed["passed_over"]] == ["1.2"]


def test_the_requirements_of_all_configs_hold_together(grapnel, refused, install, words, write):
    install("drop", "acme-1.2", "acme-1.10", "acme-2.0")
    write("theirs.json", '{"requires": {"acme": "<2"}, "passes": ["acme.pass"]}')
    assert "acme 1.10 ran" in grapnel(*words({"acme": ">1"}, [{"pipeline": "theirs.json"}])).stdout
    line = refused(*words({"acme": ">=2"}, [{"pipeline": "theirs.json"}]), status=2)
    assert "theirs.json: requires: needs acme <2" in line and "but ours.json needs acme >=2" in line
    assert "which is passed over" in refused(*words({}, ["acme.only_in_1.2"]), status=2)


def test_each_case_gets_the_version_that_it_requires(grapnel, install, write):
    install("drop", "acme-1.2", "acme-2.0")
    for number, version in enumerate(["1.2", "2.0", "1.2"]):
        write(
            f"{number}.json",
            json.dumps({"requires": {"acme": f"=={version}"}, "passes": ["prune", "acme.pass"]}),
        )
        head = f"# flags: --pipeline {number}.json\n# expect-remark: acme {version} ran\n"
        write(f"{number}.graph", head + "x = Placeholder() {dtype: float}")
    assert "3 passed" in grapnel("plugin", "test", ".", "--plugins", "drop").stdout


def test_a_clash_matters_only_to_a_pipeline_that_uses_the_name(grapnel, refused, install, words):
    install("drop", "acme-1.2", "rival")
    done = grapnel(*words({}, ["prune", "rival.only_in_1.0", "acme.only_in_1.2"]))
    assert "rival 1.0 ran" in done.stdout and "acme 1.2 ran" in done.stdout
    assert done.stderr.count('warning: the pass "acme.pass" is in both') == 1
    line = refused(*words({}))
    assert "acme-1.2.so" in line and "rival.so" in line


def test_two_files_of_one_version_in_one_folder_clash(refused, install, words, tmp_path):
    install("drop", "acme-1.2")
    shutil.copy(tmp_path / "drop/acme-1.2.so", tmp_path / "drop/copy.so")
    assert "is in both" in refused(*words({}))


def test_a_pinned_hash_picks_its_file_or_nothing_runs(grapnel, refused, install, words, tmp_path):
    install("drop", "acme-1.2", "acme-2.0")
    library = tmp_path / "drop/acme-1.2.so"
    pin = sha256(library)
    assert "acme 1.2 ran" in grapnel(*words({"acme": {"sha256": pin.upper()}})).stdout
    (tmp_path / "out.pb").unlink()
    library.write_bytes(library.read_bytes() + b"\0")
    line = refused(*words({"acme": {"version": "<2", "sha256": pin}}), "--bisect", 9, status=2)
    assert pin in line and sha256(library) in line and not (tmp_path / "out.pb").exists()


@pytest.mark.parametrize(
    ("requires", "message"),
    [
        ({"acme": ">=1.10"}, "requires: needs acme >=1.10, but found 1.2 in "),
        ({"grapnel": ">=99"}, "requires: needs grapnel >=99, but this is grapnel "),
        ({"prune": "<1"}, "needs prune <1, but found 1.0 in "),
        ({"acne": ">=1"}, 'requires: no plugin "acne"; did you mean "acme"?'),
        ({"acme": "1.2"}, 'requires: acme: "1.2": expected <, <=, ==, >= or > before the version'),
        ({"acme": "=>1.2"}, 'did you mean ">=1.2"?'),
        ({"acme": ">=1.x"}, 'requires: acme: ">=1.x" is no bound'),
        ({"acme": ">=1,"}, '"" is no bound'),
        ({"acme": 1.2}, "requires: acme: expected a range"),
        ({"acme": {"sha": "0"}}, 'requires: acme: no key "sha" belongs here; did you mean "sha256"?'),
        ({"acme": {"sha256": "abc"}}, "requires: acme: sha256: expected the 64 digits"),
        (["acme"], "requires: expected an object"),
    ],
)
def test_a_requirement_that_is_wrong_or_unmet(refused, install, words, requires, message):
    install("drop", "acme-1.2")
    line = refused(*words(requires), status=2)
    assert line.startswith("grapnel: ours.json: ") and message in line


def test_the_report_says_what_made_the_model(grapnel, install, words, write, classifier, tmp_path):
    install("drop", "acme-1.2", "acme-2.0", "probes")
    grapnel(*words({"acme": "<2"}, [{"pipeline": "default"}, "acme.pass"]), "--report", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert f"grapnel {report['grapnel']} " in grapnel("--version").stdout
    assert (report["input_sha256"], report["output_sha256"]) == (
        sha256(classifier),
        sha256(tmp_path / "out.pb"),
    )
    plugins = {plugin["name"]: plugin for plugin in report["plugins"]}
    assert (plugins["acme"]["version"], plugins["acme"]["sha256"]) == (
        "1.2",
        sha256(tmp_path / "drop/acme-1.2.so"),
    )
    assert {"prune", "evaluators"} <= set(plugins) and not {"probe", "strip_debug"} & set(plugins)

    # Its pipeline, with every plugin pinned, makes the same bytes again.
    pins = {name: {"sha256": plugin["sha256"]} for name, plugin in plugins.items()}
    write("again.json", json.dumps({**report["pipeline"], "requires": pins}))
    flags = ["--fetch", "scores", "--pipeline", "again.json", "--plugins", "drop"]
    grapnel("optimize", classifier, "-o", "again.pb", *flags)
    assert sha256(tmp_path / "again.pb") == report["output_sha256"]


def test_in_place_the_report_has_the_hash_from_before(grapnel, classifier, tmp_path):
    grapnel("convert", classifier, "-o", "model.pb")
    before = sha256(tmp_path / "model.pb")
    grapnel("optimize", "model.pb", "-o", "model.pb", "--fetch", "scores", "--report", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["input_sha256"] == before != report["output_sha256"] == sha256(tmp_path / "model.pb")


def test_a_saved_model_is_hashed_as_sha256sum_lists_it(grapnel, write, saved_model, tmp_path):
    write("model/assets/words.txt", "a\nb\n")
    write("model/notes.txt", "no part of it")
    grapnel("optimize", saved_model, "-o", "out", "--report", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    for side, folder in (("input", "model"), ("output", "out")):
        files = report[f"{side}_files"]
        assert list(files) == ["assets/words.txt", "saved_model.pbtxt"]
        listing = subprocess.check_output(["sha256sum", *files], cwd=tmp_path / folder)
        assert report[f"{side}_sha256"] == hashlib.sha256(listing).hexdigest()


def test_what_a_pass_gives_up_is_said_if_it_changed_the_model(grapnel, write, tmp_path):
    write("checked.graph", 'x = Placeholder() {dtype: float}\nout = CheckNumerics(x) {message: ""}')
    write("plain.graph", "x = Placeholder() {dtype: float}\nout = Neg(x)")
    for name, is_said in (("checked.graph", True), ("plain.graph", False)):
        reports = ["--report", "report.json", "--report", "report.html"]
        done = grapnel(
            "optimize", name, "-o", "out.pb", "--fetch", "out", "--passes", "strip_debug", *reports
        )
        gives_up = json.loads((tmp_path / "report.json").read_text())["gives_up"]
        assert [entry["pass"] for entry in gives_up if "effects" in entry["parts"]] == [
            "strip_debug"
        ] * is_said
        for text in (done.stdout, (tmp_path / "report.html").read_text()):
            assert ("strip_debug gives up" in text) == is_said


def test_files_of_one_name_with_nothing_in_common_are_all_loaded(grapnel, install, words):
    install("drop", "acme-1.2", "acme-part")
    done = grapnel(*words({}, ["acme.pass", "acme.other"]))
    assert "acme 1.2 ran" in done.stdout and "acme 3.0 ran" in done.stdout and done.stderr == ""
