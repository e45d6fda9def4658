"""Changing a pipeline without copying it, and seeing what comes of that."""

import json

import jsonschema
import pytest
from conftest import ROOT

SCHEMA = json.loads((ROOT / "configs/pipeline.schema.json").read_text())
INNER = {"passes": ["prune", {"repeat": ["constant_folding", {"pipeline": "innermost.json"}]}]}


def names(steps):
    """The passes of an expanded config, with a list for each repeat or group."""
    return [step.get("pass") or names(step.get("repeat", step.get("passes"))) for step in steps]


@pytest.fixture
def ours(write):
    def save(**patch):
        write("innermost.json", '{"passes": ["prune", "fold_padding"]}')
        write("inner.json", json.dumps(INNER))
        return write("ours.json", json.dumps({"passes": [{"pipeline": "inner.json", **patch}]})).name

    return save


@pytest.fixture
def expanded(grapnel):
    def run(*words):
        config = json.loads(grapnel("pipelines", *words, "--json").stdout)
        jsonschema.validate(config, SCHEMA)
        return config

    return run


@pytest.mark.parametrize(
    ("patch", "wanted"),
    [
        ({"without": ["prune"]}, [["constant_folding", "fold_padding"]]),
        (
            {"before": {"fold_padding": ["strip_debug"]}, "after": {"constant_folding": ["estimate_costs"]}},
            ["prune", ["constant_folding", "estimate_costs", "prune", "strip_debug", "fold_padding"]],
        ),
        # What a patch puts in is not patched in turn.
        (
            {"replace": {"prune": ["fold_padding"], "fold_padding": ["prune", "prune"]}},
            ["fold_padding", ["constant_folding", "fold_padding", "prune", "prune"]],
        ),
        (
            {"without": ["constant_folding"], "after": {"constant_folding": [{"repeat": ["strip_debug"]}]}},
            ["prune", [["strip_debug"], "prune", "fold_padding"]],
        ),
    ],
)
def test_a_patch_reaches_every_depth(ours, expanded, tmp_path, patch, wanted):
    assert names(expanded(ours(**patch))["passes"]) == wanted
    jsonschema.validate(json.loads((tmp_path / "ours.json").read_text()), SCHEMA)


def test_a_patch_spares_the_steps_beside_it(ours, expanded, write):
    ours()
    steps = ["prune", {"pipeline": "innermost.json", "without": ["prune"]}, {"pipeline": "innermost.json"}]
    write("two.json", json.dumps({"passes": steps}))
    assert names(expanded("two.json")["passes"]) == ["prune", "fold_padding", "prune", "fold_padding"]


def test_a_pass_that_is_patched_out_need_not_be_installed(expanded, write):
    write("theirs.json", '{"passes": ["prune", "their.pass"]}')
    assert names(expanded("theirs.json", "--without", "their.pass")["passes"]) == ["prune"]


def test_each_step_says_where_it_came_from(ours, expanded):
    first, repeat = expanded(ours(after={"fold_padding": [{"pipeline": "pruning"}]}))["passes"]
    assert first["origin"] == "inner.json: passes[0]"
    origins = [step["origin"] for step in repeat["repeat"]]
    assert origins[2] == "innermost.json: passes[1]" and origins[3].startswith("bundled:pruning: passes[0]")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_what_is_printed_runs_as_the_original(grapnel, expanded, write, classifier, tmp_path, flags):
    step = {"pass": "recomputation", "options": {"warn": False}, "timeout_seconds": 5}
    steps = [{"pipeline": "cpu", "on_error": "skip", "keep_if": "faster"}, step, {"repeat": []}]
    write(
        "ours.json", json.dumps({"requires": {"grapnel": ">=0.1"}, "memory_limit": "1GiB", "passes": steps})
    )
    write("copy.json", grapnel("pipelines", "ours.json", *flags).stdout)
    for name in ("ours", "copy"):
        grapnel("optimize", classifier, "-o", f"{name}.pb", "--fetch", "scores", "--pipeline", f"{name}.json")
    assert (tmp_path / "ours.pb").read_bytes() == (tmp_path / "copy.pb").read_bytes()

    def without_origins(name):
        strip = lambda pairs: {key: value for key, value in pairs if key != "origin"}  # noqa: E731
        return json.loads(json.dumps(expanded(name)), object_pairs_hook=strip)

    assert without_origins("ours.json") == without_origins("copy.json")
    assert without_origins("copy.json")["passes"][0]["keep_if"] == "faster"


def test_without_on_the_command_line(grapnel, refused, classifier, tmp_path):
    words = ["optimize", classifier, "-o", "out.pb", "--fetch", "scores", "--report", "report.json"]
    grapnel(*words, "--pipeline", "cpu", "--without", "fold_padding,constant_folding")
    ran = {step["pass"] for step in json.loads((tmp_path / "report.json").read_text())["steps"]}
    assert "prune" in ran and not ran & {"fold_padding", "constant_folding"}
    line = refused(*words, "--without", "fold_pading", status=2)
    assert '--without: the pipeline does not run "fold_pading"; did you mean "fold_padding"?' in line


def test_a_team_wraps_the_bundled_default(grapnel, refused, expanded, write, classifier):
    write("team/pipelines/default.json", '{"passes": [{"pipeline": "bundled:default"}, "strip_debug"]}')
    words = ["optimize", classifier, "-o", "out.pb", "--fetch", "scores", "--plugins", "team"]
    done = grapnel(*words)
    assert "strip_debug" in done.stdout
    assert done.stderr.count("team/pipelines/default.json, which hides bundled:default") == 1
    assert grapnel(*words, "--pipeline", "cpu").stderr.count("hides") == 1
    assert grapnel(*words, "--pipeline", "bundled:cpu").stderr == grapnel(*words, "-q").stderr == ""
    assert "strip_debug" not in json.dumps(expanded("bundled:cpu", "--plugins", "team"))

    listed = json.loads(grapnel("pipelines", "--plugins", "team", "--json").stdout)["pipelines"]
    defaults = [(entry["bundled"], entry["hidden"]) for entry in listed if entry["name"] == "default"]
    assert defaults == [(False, False), (True, True)]
    assert "bundled:default" in grapnel("pipelines", "--plugins", "team").stdout

    write("team/pipelines/default.json", '{"passes": [{"pipeline": "default"}]}')
    assert 'includes itself; did you mean "bundled:default"?' in refused(*words, status=2)


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        (
            {"without": ["prun"]},
            'passes[0]: without: the pipeline does not run "prun"; did you mean "prune"?',
        ),
        ({"without": ["strip_debug"]}, "it runs constant_folding, fold_padding, prune"),
        ({"without": "prune"}, "passes[0]: without: expected a list of names"),
        ({"afer": {}}, 'passes[0]: no key "afer" belongs here; did you mean "after"?'),
        ({"before": ["prune"]}, "passes[0]: before: expected an object"),
        (
            {"after": {"fold_pad": []}},
            'after: the pipeline does not run "fold_pad"; did you mean "fold_padding"',
        ),
        ({"after": {"prune": "prune"}}, "passes[0]: after: prune: expected a list of steps"),
        (
            {"replace": {"prune": ["prune", "prone"]}},
            'replace: prune[1]: no pass "prone"; did you mean "prune"',
        ),
        ({"replace": {"prune": []}, "without": ["prune"]}, '"prune" is in "without" too'),
        ({"pipeline": "bundled:defaul"}, 'passes[0]: no pipeline "defaul"; did you mean "default"?'),
        ({"pipeline": "bundled:inner.json"}, 'no bundled pipeline "inner.json"'),
    ],
)
def test_a_wrong_patch_gets_its_place(refused, ours, patch, message):
    line = refused("pipelines", ours(**patch), status=2)
    assert line.startswith("grapnel: ours.json: ") and message in line


def test_patches_cannot_multiply_past_the_limit(refused, write):
    write("0.json", '{"passes": ["prune"]}')
    for level in range(1, 9):
        step = {"pipeline": f"{level - 1}.json", "replace": {"prune": ["prune"] * 50}}
        write(f"{level}.json", json.dumps({"passes": [step]}))
    assert "more than 10000 steps" in refused("pipelines", "8.json", status=2)
