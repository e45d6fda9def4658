"""Reading configs, and what each kind of step does."""

import json
import shutil

import jsonschema
import pytest
from conftest import ROOT

NEGATIONS = "x = Placeholder() {dtype: float, shape: <1024>}\na = Neg(x)\nb = Neg(a)\nout = Relu(b)"


@pytest.fixture
def steps_of(grapnel, write, test_plugins, tmp_path):
    def run(config, *flags):
        write("in.graph", NEGATIONS)
        write("pipeline.json", config if isinstance(config, bytes) else json.dumps({"passes": config}))
        grapnel(
            "optimize",
            "in.graph",
            "-o",
            "out.pb",
            "--fetch",
            "out",
            "--pipeline",
            "pipeline.json",
            "--plugins",
            test_plugins / "probes",
            "--report",
            "report.json",
            *flags,
        )
        return json.loads((tmp_path / "report.json").read_text())["steps"]

    return run


def test_repeat_stops_at_the_first_round_with_no_edit(steps_of):
    one = {"pass": "probe.scale", "options": {"most": 1}}
    assert [step["changed"] for step in steps_of([{"repeat": [one]}])] == [True, True, False]
    assert [step["round"] for step in steps_of([{"repeat": [one], "max_rounds": 2}])] == [1, 2]


def test_set_overrides_the_config(steps_of):
    [step] = steps_of([{"pass": "probe.scale", "options": {"most": 2}}], "--set", "probe.scale.most=1")
    assert step["counters"] == {"scaled": 1}


def test_a_nested_pipeline_is_found_beside_its_parent(steps_of, write):
    write("more/outer.json", '{"passes": [{"pipeline": "inner.json"}]}')
    write("more/inner.json", '{"passes": ["probe.double_negation"]}')
    assert [step["nodes_after"] for step in steps_of([{"pipeline": "more/outer.json"}])] == [2]


def test_keep_if_undoes_what_does_not_pay(steps_of):
    slower, faster = (
        {"pass": name, "keep_if": "faster"} for name in ("probe.scale", "probe.double_negation")
    )
    before, undone, kept, after = steps_of(["estimate_costs", slower, faster, "estimate_costs"])
    assert (undone["changed"], undone["undone_by"], undone["nodes_after"]) == (False, "keep_if", 4)
    assert kept["changed"] and after["cost"]["seconds"] < before["cost"]["seconds"]
    assert not steps_of([{"pass": "probe.double_negation", "keep_if": "less_memory"}])[0]["changed"]


def test_a_config_may_have_a_bom_crlf_and_comments(steps_of):
    config = b'\xef\xbb\xbf// Ours.\r\n{"passes": [ /* just this */ "probe.double_negation"]}\r\n'
    assert [step["changed"] for step in steps_of(config)] == [True]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            '{"passes": ["prune", "constant_fold"]}',
            'passes[1]: no pass "constant_fold"; did you mean "constant_folding"?',
        ),
        ('{"pases": []}', 'did you mean "passes"?'),
        (
            '{"passes": [{"repeat": [{"pass": "prune", "on_eror": "skip"}]}]}',
            'passes[0]: repeat[0]: no key "on_eror"',
        ),
        ('{"passes": [{"pass": "probe.scale", "options": {"facter": 1}}]}', 'did you mean "factor"?'),
        (
            '{"passes": [{"pass": "probe.scale", "options": {"most": 101}}]}',
            "expected an int from 0 up to 100",
        ),
        ('{"passes": [{"pass": "probe.scale", "options": {"keep": "yes"}}]}', "expected a bool"),
        ('{"passes": [{"pass": "prune", "keep_if": "smaller"}]}', '"faster" or "less_memory"'),
        ('{"passes": [{"repeat": [], "max_rounds": 0}]}', "from 1 to 1000"),
        ('{"passes": [{"pipeline": "bad.json"}]}', "includes itself"),
        ('{"passes": [], "passes": ["prune"]}', "given twice"),
        ('{"passes": [], "cost_handlers": ["nope"]}', 'no cost handler "nope"'),
        ('{"passes": [], "version": 2}', "reads version 1"),
        ('{"passes": [\n"prune",]}', "line 2"),
        ("[" * 1000, "nested more than"),
    ],
)
def test_a_wrong_config_is_refused_before_any_pass_runs(
    refused, classifier, write, test_plugins, config, message
):
    write("bad.json", config)
    flags = ["--pipeline", "bad.json", "--plugins", test_plugins / "probes"]
    line = refused("optimize", classifier, "-o", "out.pb", *flags, status=2)
    assert line.startswith("grapnel: bad.json: ") and message in line


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*/*.json")), ids=lambda path: path.stem)
def test_bundled_configs_fit_their_schema_and_load(grapnel, classifier, path):
    kind = path.parent.name.removesuffix("s")
    text = "".join(line for line in path.read_text().splitlines() if not line.lstrip().startswith("//"))
    jsonschema.validate(json.loads(text), json.loads((ROOT / f"configs/{kind}.schema.json").read_text()))
    grapnel("cost", classifier, f"--{kind}", path.stem)


def test_default_runs_no_pass_that_gives_anything_up(grapnel, steps_of):
    passes = json.loads(grapnel("plugins", "--json").stdout)["passes"]
    ran = {step["pass"] for step in steps_of([{"pipeline": "default"}])}
    assert ran and not ran & {entry["name"] for entry in passes if entry["gives_up"]}


def test_where_plugins_are_found(grapnel, test_plugins, tmp_path):
    shutil.copy(test_plugins / "probes/probes.so", tmp_path)
    assert "probe.scale" not in grapnel("plugins", env={"GRAPNEL_PLUGIN_PATH": ":"}).stdout
    assert "probe.scale" in grapnel("plugins", env={"GRAPNEL_PLUGIN_PATH": test_plugins / "probes"}).stdout
    folder = shutil.copytree(test_plugins / "probes", tmp_path / "data/grapnel/plugins")
    folder.chmod(0o777)
    done = grapnel("plugins")
    assert "probe.scale" in done.stdout and "anyone can write" in done.stderr
