"""File systems that lack something, signals, and files that change. A preloaded mock plays each."""

import os
import signal

import pytest

META_GRAPH = 'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {} }} }}'


@pytest.fixture
def mock(test_plugins):
    def environment(**settings):
        own = {f"MOCK_{name.upper()}": value for name, value in settings.items()}
        library = test_plugins / "file_system/file_system.so"
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return {**own, "LD_PRELOAD": library, "ASAN_OPTIONS": sanitizer}

    return environment


@pytest.fixture
def model(write, classifier):
    write("model/assets/words.txt", "new")
    return write("model/saved_model.pbtxt", META_GRAPH.format(classifier.read_text())).parent


@pytest.fixture
def out(write):
    for name in ("saved_model.pb", "assets/words.txt", "variables/variables.index", "notes/mine"):
        write(f"out/{name}", "old")
    return write("out/README", "old").parent


def contents(folder):
    """Hidden files and empty folders too."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def assert_replaced(out):
    now = contents(out)
    assert "Sigmoid" in now.pop("saved_model.pbtxt")
    assert now == {
        "assets": False,
        "assets/words.txt": "new",
        "notes": False,
        "notes/mine": "old",
        "README": "old",
    }
    assert {path.name for path in out.parent.iterdir()} == {"model", "out"}


def test_a_folder_is_replaced_without_an_exchange(grapnel, mock, model, out):
    grapnel("optimize", model, "-o", out, env=mock(no_exchange=1))
    assert_replaced(out)


@pytest.mark.parametrize("mount", ["", "notes"])
def test_out_may_be_or_hold_a_mount_point(grapnel, mock, model, out, mount):
    before = [path.stat().st_ino for path in (out, out / "notes/mine")]
    grapnel("optimize", model, "-o", out, env=mock(mount=out / mount))
    assert_replaced(out)
    assert [path.stat().st_ino for path in (out, out / "notes/mine")] == before


def test_a_new_file_system_counts_as_empty(grapnel, mock, model, tmp_path):
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    grapnel("optimize", model, "-o", "disk", env=mock(mount=tmp_path / "disk"))
    assert set(contents(tmp_path / "disk")) == {"lost+found", *contents(model)}


def test_a_mount_point_within_the_old_model_is_not_emptied(refused, mock, model, out):
    before = contents(out)
    line = refused("optimize", model, "-o", out, "-q", env=mock(mount=out / "variables"))
    assert "variables: is a mount point" in line and contents(out) == before


def test_a_file_may_be_a_mount_point(grapnel, mock, classifier, write, tmp_path):
    out = write("out.pbtxt", "old")
    grapnel("convert", classifier, "-o", out, env=mock(mount=out))
    assert "Softmax" in out.read_text() and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("name", ["/variables", "/out/saved_model.pbtxt"])
def test_a_swap_that_fails_halfway_is_undone(refused, mock, model, out, tmp_path, name):
    before = contents(tmp_path)
    assert "Input/output" in refused("convert", model, "-o", out, env=mock(no_exchange=1, failing_name=name))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("target", ["out", "new/folder/frozen.pb"])
def test_an_interrupt_leaves_no_draft(grapnel, mock, model, out, tmp_path, number, target):
    before = contents(tmp_path)
    options = {"env": mock(signal=int(number)), "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    grapnel("optimize", model, "-o", target, "--fetch=scores", status=-number, **options)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("when", ["cut", "cut_late"])
def test_a_file_that_is_cut_short_while_mapped_is_named(grapnel, refused, mock, classifier, tmp_path, when):
    grapnel("convert", classifier, "-o", "model.pb")
    line = refused("optimize", "model.pb", "-o", "out.pb", "-q", env=mock(**{when: "model.pb"}))
    assert "model.pb was cut short" in line
    assert [path.name for path in tmp_path.iterdir()] == ["model.pb"]
