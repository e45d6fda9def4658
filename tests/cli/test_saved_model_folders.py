"""What happens to the files around a SavedModel's graph."""

import json

import pytest

META_GRAPH = """
meta_graphs {{
  meta_info_def {{ tags: "{tag}" }}
  graph_def {{ {graph} }}
  signature_def {{ key: "serving_default" value {{
    inputs {{ key: "x" value {{ name: "features:0" dtype: DT_FLOAT }} }}
    outputs {{ key: "y" value {{ name: "scores:0" dtype: DT_FLOAT }} }} }} }}
  signature_def {{ key: "loss" value {{ outputs {{ key: "y" value {{ name: "loss:0" }} }} }} }}
  collection_def {{ key: "ours" value {{ bytes_list {{ value: "\\n\\007scale:0" }} }} }}
}}"""


@pytest.fixture
def model(write, classifier, tmp_path):
    graphs = [META_GRAPH.format(tag=tag, graph=classifier.read_text()) for tag in ("serve", "train")]
    write("model/saved_model.pbtxt", "saved_model_schema_version: 1" + "".join(graphs))
    for name in ("assets/words.txt", "assets.extra/note", "fingerprint.pb"):
        write(f"model/{name}", name)
    return tmp_path / "model"


def files_of(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def graphs_of(grapnel, path):
    return json.loads(grapnel("inspect", path, "--json").stdout)["graphs"]


def test_assets_are_carried_over_and_the_fingerprint_is_not(grapnel, model, tmp_path):
    grapnel("optimize", model / "saved_model.pbtxt", "-o", "out")
    assert files_of(tmp_path / "out") == files_of(model) - {"fingerprint.pb"}
    for graph in graphs_of(grapnel, "out"):
        assert graph["ops"]["Sigmoid"] == 1
        assert graph["ops"]["Rsqrt"] == 1, "a collection names it, inside a serialized message"


def test_tags_and_signatures_choose_what_stays(grapnel, refused, model):
    grapnel(
        "optimize", model, "-o", "out/saved_model.pb", "--tags", "serve", "--signature", "serving_default"
    )
    [graph] = graphs_of(grapnel, "out")
    assert graph["tags"] == ["serve"] and "SquaredDifference" not in graph["ops"]
    assert [signature["name"] for signature in graph["signatures"]] == ["serving_default"]
    assert '"serve" or "train"' in refused("inspect", model, "--tags", "gpu", status=2)
    assert 'did you mean "loss"' in refused("cost", model, "--signature", "los", status=2)


def test_a_model_is_replaced_whole_but_its_owners_files_stay(grapnel, model, write, tmp_path):
    for name in ("saved_model.pb", "assets/stale.txt", "NOTES.md"):
        write(f"out/{name}", "old")
    grapnel("optimize", model, "-o", "out")
    assert files_of(tmp_path / "out") == files_of(model) - {"fingerprint.pb"} | {"NOTES.md"}
    assert {path.name for path in tmp_path.iterdir()} == {"model", "out"}


def test_out_may_be_the_model_itself(grapnel, model):
    before = files_of(model)
    grapnel("optimize", model, "-o", f"{model}/")
    assert files_of(model) == before - {"fingerprint.pb"}
    assert graphs_of(grapnel, model)[0]["ops"]["Sigmoid"] == 1


def test_a_folder_that_is_no_model_is_never_replaced(refused, model, write):
    photo = write("photos/cat.jpg", "precious")
    assert "holds no SavedModel" in refused("optimize", model, "-o", "photos")
    assert files_of(photo.parent) == {"cat.jpg"}


def test_a_binary_model_without_a_schema_version(grapnel, model, tmp_path):
    grapnel("convert", model, "-o", "binary/saved_model.pb")
    file = tmp_path / "binary/saved_model.pb"
    file.write_bytes(file.read_bytes().removeprefix(b"\x08\x01"))
    assert [graph["tags"] for graph in graphs_of(grapnel, "binary")] == [["serve"], ["train"]]


def test_a_lone_message_leaves_the_folder_its_assets(grapnel, model):
    grapnel("convert", model, "-o", "edited.pbtxt")
    grapnel("convert", "edited.pbtxt", "-o", model / "saved_model.pb")
    assert files_of(model) == {"saved_model.pb", "assets/words.txt", "assets.extra/note"}


def test_out_may_lie_inside_the_model(grapnel, model):
    expected = files_of(model) - {"fingerprint.pb"}
    (model / "optimized").mkdir()
    grapnel("optimize", model, "-o", model / "optimized/1")
    assert files_of(model / "optimized/1") == expected


@pytest.mark.parametrize("is_direct", [True, False])
def test_a_link_into_out_is_refused(refused, model, write, tmp_path, is_direct):
    write("next/saved_model.pbtxt", (model / "saved_model.pbtxt").read_text())
    (tmp_path / "between").mkdir()
    (tmp_path / "between/words.txt").symlink_to("../model/assets/words.txt")
    (tmp_path / "next/assets").symlink_to("../model/assets" if is_direct else "../between")
    assert "would delete" in refused("optimize", "next", "-o", "model")
    assert "would delete" in refused("convert", "next", "-o", "model")
    assert (tmp_path / "next/assets/words.txt").read_text() == "assets/words.txt"
