"""Models as people have them: in versions, behind links, in pipes, and in other formats."""

import os
import shutil
import subprocess

import pytest
from conftest import BINARY


@pytest.fixture
def model(write, classifier):
    graph = f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {classifier.read_text()} }} }}'
    write("model/assets/words.txt", "words")
    return write("model/saved_model.pbtxt", graph).parent


def test_the_highest_version_is_the_model(grapnel, refused, model, write, tmp_path):
    shutil.copytree(model, tmp_path / "served/10")
    write("served/9/saved_model.pb", "")
    write("served/99", "no folder")
    grapnel("optimize", "served", "-o", "served/11")
    assert (tmp_path / "served/11/assets/words.txt").read_text() == "words"
    assert "name a numbered folder" in refused("optimize", "served", "-o", "served")
    (tmp_path / "served/012").mkdir()
    assert "served/012: the folder holds no saved_model" in refused("inspect", "served")


def test_the_parents_of_out_are_made(grapnel, model, classifier, tmp_path):
    grapnel("optimize", model, "-o", "new/11", "--report", "new/11/report.json")
    grapnel("convert", classifier, "-o", "a/b/c.pb")
    assert {path.name for path in (tmp_path / "new/11").iterdir()} == {
        "assets",
        "report.json",
        "saved_model.pbtxt",
    }
    assert (tmp_path / "a/b/c.pb").exists()


def test_only_what_proves_to_be_a_checkpoint_is_read_through_a_link(grapnel, model, write, tmp_path):
    secret = write("elsewhere/secret", "secret")
    (model / "variables").mkdir()
    names = ["variables/variables.index", "variables/variables.data-00000-of-00001", "keras_metadata.pb"]
    for name in names:
        (model / name).symlink_to(secret)
    assert grapnel("convert", model, "-o", "out").stderr.count("stays a link") == 3
    assert all((tmp_path / "out" / name).readlink() == secret for name in names)


def test_links_are_followed_on_request(grapnel, model, write, tmp_path):
    write("elsewhere/more/names.txt", "names")
    (tmp_path / "elsewhere/more/loop").symlink_to("..")
    (model / "assets/folder").symlink_to("../../elsewhere")
    warning = grapnel("convert", model, "-o", "out", "--follow-links").stderr
    assert "more/loop: is a link" in warning and len(warning.splitlines()) == 1
    shutil.rmtree(tmp_path / "elsewhere")
    assert (tmp_path / "out/assets/folder/more/names.txt").read_text() == "names"


@pytest.mark.parametrize(("source", "out"), [("-", "-"), ("/dev/stdin", "/dev/stdout")])
def test_a_model_goes_through_pipes(grapnel, classifier, tmp_path, source, out):
    grapnel("optimize", classifier, "-o", "file.pb", "--fetch=scores")
    words = [BINARY, "optimize", source, "-o", out, "--fetch=scores"]
    done = subprocess.run(words, input=classifier.read_bytes(), capture_output=True, cwd=tmp_path, check=True)
    assert done.stdout == (tmp_path / "file.pb").read_bytes() and b" nodes in " in done.stderr


def test_a_pipe_in_a_models_folder_is_not_waited_for(refused, model, tmp_path):
    os.mkfifo(model / "assets/pipe")
    assert "assets/pipe" in refused("convert", model, "-o", "out")
    os.mkfifo(model / "saved_model.pb")
    assert "not a regular file" in refused("inspect", model)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"PK\x03\x04\x14\0\0\0", "Keras archive; export a SavedModel"),
        (b"\x89HDF\r\n\x1a\n\0", "Keras HDF5 file; export a SavedModel"),
        (b"\x1c\0\0\0TFL3\x14\0", "TFLite model"),
        (b"\x08\x08\x12\x01p\x3a\x03\x12\x01g", "ONNX model"),
        (b"\x1f\x8b\x08\0", "unpack it"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 1\r\n", "git lfs pull"),
    ],
)
def test_another_format_is_called_what_it_is(refused, write, content, words):
    assert words in refused("inspect", write("folder/saved_model.pb", content).parent)


@pytest.mark.parametrize("name", ["a.tflite", "a.ONNX", "a.keras", "a.h5"])
def test_an_out_that_promises_another_format_gets_a_warning(grapnel, classifier, name):
    assert "whatever its name says" in grapnel("optimize", classifier, "-o", name, "-q").stderr
