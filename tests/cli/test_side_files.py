"""What a pass makes beside the graph is written with OUT, or not at all."""

import hashlib
import json

import pytest

GRAPH = "x = Placeholder() {dtype: float}\nout = Neg(x)"


@pytest.fixture
def optimize(grapnel, write, test_plugins):
    def run(steps, *flags, source="in.graph", out="out.pb", status=0):
        write("in.graph", GRAPH)
        write("ours.json", json.dumps({"passes": steps}))
        words = [
            "optimize",
            source,
            "-o",
            out,
            "--pipeline",
            "ours.json",
            "--plugins",
            test_plugins / "shipping",
        ]
        return grapnel(*words, "--reproducer", "reproducer", *flags, status=status)

    return run


def attach(**options):
    return {"pass": "attach", "options": options}


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_they_go_beside_a_file(optimize, tmp_path, flags):
    optimize(
        [{"repeat": [attach(content="a\0b")]}, attach(name="empty", content="")], "--report", "r.json", *flags
    )
    assert contents(tmp_path / "out.pb.assets") == {"engine.bin": "a\0b", "empty": ""}
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["side_files"]["engine.bin"] == hashlib.sha256(b"a\0b").hexdigest()
    assert [step["changed"] for step in report["steps"]] == [True, False, True]


def test_a_second_run_replaces_just_its_own(optimize, write, tmp_path):
    write("out.pb.assets/engine.bin", "old")
    write("out.pb.assets/mine", "mine")
    optimize([attach(), attach(name="new")])
    assert contents(tmp_path / "out.pb.assets") == {"engine.bin": "engine", "new": "engine", "mine": "mine"}


def test_they_join_the_assets_of_a_saved_model(optimize, write, saved_model, tmp_path):
    outside = write("outside.txt", "mine")
    write("model/assets/words.txt", "words")
    (tmp_path / "model/assets/engine.bin").symlink_to(outside)
    optimize([attach()], source=saved_model, out="out")
    assert contents(tmp_path / "out/assets") == {"engine.bin": "engine", "words.txt": "words"}
    assert outside.read_text() == "mine"


def test_assets_that_are_a_link_are_not_written_through(optimize, write, saved_model, tmp_path):
    write("shared/words.txt", "words")
    (tmp_path / "model/assets").symlink_to(tmp_path / "shared")
    assert "--follow-links" in optimize([attach()], source=saved_model, out="out", status=1).stderr
    assert contents(tmp_path / "shared") == {"words.txt": "words"} and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "step",
    [attach(keep=False), {**attach(fail=True), "on_error": "skip"}, {**attach(), "keep_if": "faster"}],
)
def test_they_are_undone_with_their_step(optimize, tmp_path, step):
    optimize([step])
    assert (tmp_path / "out.pb").exists() and not (tmp_path / "out.pb.assets").exists()


def test_a_later_failure_leaves_none(optimize, tmp_path):
    optimize([attach(), attach(name="second", fail=True)], status=1)
    assert not list(tmp_path.glob("out.pb*"))


def test_if_one_cannot_be_placed_nothing_changes(optimize, write, tmp_path):
    write("out.pb", "old")
    write("out.pb.assets/a", "old")
    write("out.pb.assets/b/mine", "mine")
    assert "is a folder" in optimize([attach(name="a"), attach(name="b")], status=1).stderr
    for name in ("out.pb", "out.pb.assets/a"):
        assert (tmp_path / name).read_text() == "old"
    assert (tmp_path / "out.pb.assets/b/mine").exists() and not list(tmp_path.glob(".grapnel*"))


def test_a_stream_has_no_place_for_them(optimize):
    done = optimize([attach()], out="-", status=1)
    assert "no place for the side file" in done.stderr and done.stdout == ""


@pytest.mark.parametrize("name", ["../escape", "/absolute", "a/b", "..", ".hidden", ""])
def test_a_name_can_lead_nowhere_else(optimize, name):
    assert "the name of the side file" in optimize([attach(name=name)], status=1).stderr
