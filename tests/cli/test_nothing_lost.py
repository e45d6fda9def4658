"""Whatever happens while a model is written, OUT is either as it was or whole."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess

import pytest
from conftest import BINARY

LARGE = 1 << 28


@pytest.fixture
def large_graph(grapnel, classifier, tmp_path):
    """The classifier, and an unknown field so long that writing it takes a while."""
    grapnel("convert", classifier, "-o", "large.pb")
    with open(tmp_path / "large.pb", "ab") as file:
        file.write(b"\x7a\x80\x80\x80\x80\x01")
        file.truncate(file.tell() + LARGE)
    return tmp_path / "large.pb"


@pytest.fixture
def saved_model(write, classifier):
    graph = f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {classifier.read_text()} }} }}'
    write("model/assets/words.txt", "words")
    return write("model/saved_model.pbtxt", graph).parent


@pytest.fixture
def large_saved_model(saved_model):
    with open(saved_model / "assets/large", "wb") as file:
        file.truncate(LARGE)
    return saved_model


def drafts(folder):
    return list(folder.glob(".grapnel-draft-*/draft"))


@contextlib.contextmanager
def stopped_in_mid_write(source, out):
    """A run that has begun to write, and is stopped. One that ends before it is caught is tried again."""
    before = out.with_name("before")
    subprocess.run(["cp", "-a", out, before], check=True)
    for _ in range(20):
        with subprocess.Popen([BINARY, "optimize", source, "-o", out, "--fetch=scores", "-q"]) as process:
            while process.poll() is None and not drafts(out.parent):
                pass
            process.send_signal(signal.SIGSTOP)
            if process.returncode is None:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            is_caught = subprocess.run(["diff", "-rq", out, before], capture_output=True).returncode == 0
            try:
                if is_caught and drafts(out.parent):
                    yield process
                    return
            finally:
                process.kill()
        subprocess.run(["rm", "-r", out, *out.parent.glob(".grapnel-draft-*")], check=True)
        subprocess.run(["cp", "-a", before, out], check=True)
    pytest.fail("no run was caught writing")


def test_a_kill_in_mid_write_leaves_a_file_as_it_was(grapnel, large_graph, classifier, write, tmp_path):
    out = write("out.pb", "precious")
    with stopped_in_mid_write(large_graph, out) as process:
        process.kill()
    assert out.read_text() == "precious" and drafts(tmp_path)
    grapnel("convert", classifier, "-o", out)
    assert not list(tmp_path.glob(".*")), "the next run removes what the killed one left"


def test_a_kill_in_mid_write_leaves_a_folder_as_it_was(grapnel, large_saved_model, write, tmp_path):
    old = write("out/saved_model.pb", "precious")
    with stopped_in_mid_write(large_saved_model, old.parent) as process:
        process.kill()
    assert list(old.parent.iterdir()) == [old] and old.read_text() == "precious"
    (large_saved_model / "assets/large").unlink()
    grapnel("optimize", large_saved_model, "-o", "out")
    assert not list(tmp_path.glob(".*"))


def test_of_two_runs_at_once_the_last_to_end_wins_whole(grapnel, large_graph, classifier, write, tmp_path):
    out = write("out.pb", "precious")
    with stopped_in_mid_write(large_graph, out) as slow:
        grapnel("optimize", classifier, "-o", out, "--fetch=scores")
        small = out.read_bytes()
        slow.send_signal(signal.SIGCONT)
        assert slow.wait() == 0
    assert out.stat().st_size == len(small) + 6 + LARGE and not list(tmp_path.glob(".*"))
    with open(out, "rb") as file:
        assert file.read(len(small)) == small


def test_a_run_whose_model_is_replaced_under_it_writes_nothing(grapnel, large_saved_model, write):
    old = write("out/saved_model.pb", "precious")
    with stopped_in_mid_write(large_saved_model, old.parent) as slow:
        grapnel("optimize", large_saved_model, "-o", large_saved_model)
        slow.send_signal(signal.SIGCONT)
        assert slow.wait() == 1
    assert old.read_text() == "precious"


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_leaves_a_file_as_it_was(refused, classifier, write, tmp_path):
    out = write("out.pb", "precious")
    line = refused("optimize", classifier, "-o", out, "--fetch", "scores", preexec_fn=limit_files_to(100))
    assert "out.pb" in line
    assert out.read_text() == "precious" and list(tmp_path.iterdir()) == [out]
    assert "No space left" in refused("convert", classifier, "-o", "/dev/full")


def test_a_full_disk_leaves_a_folder_as_it_was(refused, saved_model, tmp_path):
    before = (saved_model / "saved_model.pbtxt").read_text()
    line = refused("optimize", "model", "-o", "model", "--fetch=scores", preexec_fn=limit_files_to(100))
    assert "model" in line and "too large" in line and "draft" not in line
    assert (saved_model / "saved_model.pbtxt").read_text() == before
    assert (saved_model / "assets/words.txt").exists() and list(tmp_path.iterdir()) == [saved_model]


def test_out_may_be_in(grapnel, classifier, tmp_path):
    grapnel("convert", classifier, "-o", "model.pb")
    grapnel("optimize", "model.pb", "-o", "other.pb", "--fetch", "scores")
    grapnel("optimize", "model.pb", "-o", "model.pb", "--fetch", "scores")
    assert (tmp_path / "model.pb").read_bytes() == (tmp_path / "other.pb").read_bytes()


def test_a_private_folder_stays_private(grapnel, saved_model):
    for folder in (saved_model, saved_model / "assets"):
        folder.chmod(0o700)
    grapnel("optimize", "model", "-o", "model")
    assert [folder.stat().st_mode & 0o777 for folder in (saved_model, saved_model / "assets")] == [0o700] * 2


def test_links_that_lead_out_of_a_model_are_not_followed(grapnel, saved_model, write, tmp_path):
    secret = write("elsewhere/secret", "secret")
    links = {"file": "../../elsewhere/secret", "folder": secret.parent, "inner": "words.txt", "loop": ".."}
    for name, target in links.items():
        (saved_model / "assets" / name).symlink_to(target)
    file, folder = grapnel("optimize", "model", "-o", "deep", "--fetch=scores").stderr.splitlines()
    assert "assets/file: is a link" in file and "assets/folder: is a link" in folder
    assets = tmp_path / "deep/assets"
    assert (assets / "file").readlink() == secret and (assets / "folder").readlink() == secret.parent
    shutil.rmtree(saved_model)
    assert (assets / "inner").read_text() == "words" and (assets / "loop").resolve() == assets.parent


def test_the_name_of_an_asset_is_no_path_to_copy(grapnel, saved_model, write, tmp_path):
    write("secret", "secret")
    file = saved_model / "saved_model.pbtxt"
    asset = 'asset_file_def { tensor_info { name: "features:0" } filename: "../../secret" } '
    file.write_text(file.read_text().replace("meta_info_def", asset + "meta_info_def"))
    (tmp_path / "other").mkdir()
    grapnel("optimize", "model", "-o", "other/out")
    written = {path.name for path in (tmp_path / "other").rglob("*") if path.is_file()}
    assert written == {"saved_model.pbtxt", "words.txt"}


def test_paths_with_spaces_and_other_letters(grapnel, saved_model, write, tmp_path):
    source = saved_model.rename(tmp_path / "mödel 模型")
    write("mes réglages/é t.json", '{"passes": [{"pipeline": "à part.json"}]}')
    write("mes réglages/à part.json", '{"passes": ["prune"]}')
    flags = ["--pipeline", "mes réglages/é t.json", "--fetch=scores", "--report", "ré port.json"]
    grapnel("optimize", source / "saved_model.pbtxt", "-o", "вы ход", *flags)
    assert (tmp_path / "вы ход/assets/words.txt").exists()
    assert "вы ход" in (tmp_path / "ré port.json").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["optimize", "convert"])
def test_a_graph_def_does_not_destroy_a_saved_model(refused, write, saved_model, classifier, command):
    index, graph = write("model/variables/variables.index", "values"), saved_model / "saved_model.pbtxt"
    before = graph.read_bytes()
    flags = ["--fetch=scores"] if command == "optimize" else []
    assert "SavedModel" in refused(command, classifier, "-o", saved_model / "saved_model.pb", *flags)
    assert (index.read_text(), graph.read_bytes()) == ("values", before)
