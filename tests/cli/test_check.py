"""`grapnel check`: findings, budgets, and that it writes nothing."""

import json

import pytest

PRODUCT = """x = Placeholder() {dtype: float, shape: <8,100>}
w = Const() {value: float<100,10>[0.5, 1.5]}
product = MatMul(x, w)
unneeded = MatMul(x, w)
finite = CheckNumerics(product) {message: ""}
out = Neg(finite)
"""


@pytest.fixture
def check(grapnel, write, test_plugins):
    def run(*flags, status=0, graph=PRODUCT):
        write("in.graph", graph)
        words = ["check", "in.graph", "--fetch", "out", "--plugins", test_plugins / "shipping", *flags]
        done = grapnel(*words, status=status)
        return json.loads(done.stdout) if "--json" in flags else done

    return run


def test_its_figures_are_those_of_what_optimize_writes(grapnel, check, tmp_path):
    report = check("--json", "--pipeline", "debug_stripper")
    assert [path.name for path in tmp_path.iterdir()] == ["in.graph"]
    grapnel("optimize", "in.graph", "-o", "out.pb", "--fetch", "out", "--pipeline", "debug_stripper")
    cost = json.loads(grapnel("cost", "out.pb", "--fetch", "out", "--json").stdout)
    assert report["passed"] and report["size_bytes"] == (tmp_path / "out.pb").stat().st_size
    for key in ("flops", "peak_bytes", "seconds"):
        assert report[key] == pytest.approx(cost[key]) and cost[key] > 0


def test_small_is_measured_as_in_optimize(grapnel, check, tmp_path):
    weights = ", ".join(str(index * 37 % 101 / 101) for index in range(4000))
    graph = PRODUCT.replace("<100,10>[0.5, 1.5]", f"<100,40>[{weights}]")
    flags = ("--pipeline", "small", "--max-error", "0.002")
    report = check("--json", *flags, graph=graph)
    grapnel("optimize", "in.graph", "-o", "out.pb", "--fetch", "out", *flags)
    assert report["size_bytes"] == (tmp_path / "out.pb").stat().st_size < 16000 and not report["warnings"]


def test_a_shape_that_cannot_run_is_refused(check):
    assert (
        '"product"' in check("--shape", "x=8,7", graph=PRODUCT.replace("<8,100>", "<?,?>"), status=1).stderr
    )


def test_a_saved_model_counts_with_its_assets(grapnel, write, saved_model, tmp_path):
    write("model/assets/words.txt", "word\n" * 1000)
    report = json.loads(grapnel("check", saved_model, "--json").stdout)
    grapnel("optimize", saved_model, "-o", "out/saved_model.pb")
    assert report["size_bytes"] == sum(file.stat().st_size for file in tmp_path.glob("out/**/*.*"))
    assert report["flops"] == json.loads(grapnel("cost", "out", "--json").stdout)["flops"] > 0


@pytest.mark.parametrize(
    ("flag", "key"),
    [
        ("--max-flops", "flops"),
        ("--max-size", "size_bytes"),
        ("--max-memory", "peak_bytes"),
        ("--max-seconds", "seconds"),
    ],
)
def test_a_budget_allows_its_limit_and_no_more(check, flag, key):
    value = check("--json")[key]
    assert check("--json", flag, value)["budgets"] == [
        {"flag": flag, "limit": value, "value": value, "passed": True}
    ]
    less = value - 1 if isinstance(value, int) else value * 0.999
    assert flag in check(flag, less, status=1).stderr
    report = check("--json", flag, less, status=1)
    assert not report["passed"] and not report["budgets"][0]["passed"]
    assert (report["findings"][0]["severity"], report["findings"][0]["rule"]) == ("error", flag[2:])


@pytest.mark.parametrize(
    "flags", [["--max-flops", "nan"], ["--max-seconds=-1"], ["--max-size", "big"], ["--fail-on", "all"]]
)
def test_a_budget_that_is_no_number_is_a_usage_error(check, flags):
    assert flags[0].split("=")[0] in check(*flags, status=2).stderr


def test_a_budget_that_is_met_by_a_guess_is_a_warning(check):
    flags = ["--max-flops", "1e9", "--without", "deployment_lint", "--fail-on", "warning"]
    open_batch = PRODUCT.replace("<8,", "<?,")
    assert "met only by a guess" in check(*flags, graph=open_batch, status=1).stdout
    check(*flags, "--shape", "x=8,100", graph=open_batch)


def test_the_lint_sees_the_result_of_any_pipeline(check):
    [finding] = check("--json")["findings"]
    assert (finding["severity"], finding["source"], finding["rule"]) == (
        "warning",
        "deployment_lint",
        "assertion",
    )
    assert "warning: finite: CheckNumerics" in check("--pipeline", "cpu").stdout
    check("--fail-on", "warning", status=1)
    check("--fail-on", "warning", "--passes", "strip_debug")
    check("--set", "deployment_lint.errors=assertion", status=1)


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
@pytest.mark.parametrize(("severity", "name"), [(1, "note"), (2, "warning"), (3, "error")])
def test_only_an_error_fails(check, severity, name, flags):
    flags = [*flags, "--passes", "complain,complain,strip_debug", "--set", f"complain.severity={severity}"]
    [finding] = check("--json", *flags, status=int(name == "error"))["findings"]
    place = {"function": "", "node": "out", "text": "it is negative"}
    assert finding == {"severity": name, "source": "complain", "rule": "negative", **place}


def test_no_number_of_notes_hides_an_error(check):
    flags = ["--passes", "complain", "--set", "complain.severity=3", "--set", "complain.notes=5000"]
    findings = check("--json", *flags, status=1)["findings"]
    assert findings[0]["rule"] == "negative" and len(findings) < 1010
    assert "the rest are dropped" in findings[-1]["text"]


def test_a_pass_that_fails_fails_the_check_and_leaves_nothing(check, tmp_path):
    report = check("--json", "--passes", "complain", "--set", "complain.severity=7", status=1)
    assert not report["passed"] and "unknown severity 7" in report["error"] and "flops" not in report
    assert [path.name for path in tmp_path.iterdir()] == ["in.graph"]


def test_an_error_stops_optimize_too(grapnel, write, test_plugins, tmp_path):
    write("in.graph", PRODUCT)
    words = [
        "optimize",
        "in.graph",
        "-o",
        "out.pb",
        "--plugins",
        test_plugins / "shipping",
        "--passes",
        "complain",
    ]
    done = grapnel(*words, "--set", "complain.severity=3", "--report", "report.json", status=1)
    assert (
        "error: out: it is negative [complain/negative]" in done.stderr and not (tmp_path / "out.pb").exists()
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert len(report["findings"]) == 1 and report["output_sha256"] is None
    assert "warning: out: it is negative" in grapnel(*words, "-q").stderr


def test_cost_says_that_it_runs_no_passes(grapnel, classifier):
    plain, piped = (grapnel("cost", classifier, *flags) for flags in ([], ["--pipeline", "cpu"]))
    assert plain.stdout == piped.stdout and "grapnel check" in piped.stderr and "check" not in plain.stderr


def test_findings_on_a_graph_that_was_undone_are_dropped(check, write):
    steps = [{"passes": ["attach", "complain"], "keep_if": "faster"}]
    write("ours.json", json.dumps({"passes": steps}))
    assert check("--json", "--pipeline", "ours.json", "--without", "deployment_lint")["findings"] == []
