"""Bad input gets one line that names the file and the cause, and OUT is untouched."""

import shutil

import pytest

NODE = 'node {{ name: "{}" op: "Neg" input: "{}" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}\n'
INPUT = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }\n'
BAD_FILES = {
    "empty": (b"", "empty"),
    "truncated": (b"\x0a\x20\x0a\x01a\x12\x03Ne", "cut short"),
    "not_utf8": (b"\x08\x01\x12\x05\x1a\x03\x0a\x01\xff", "malformed"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "malformed"),
    "prose": (b"Dear reader, this is no model.", "line 1"),
    "only_comments": (b"# nothing\n", "no graph"),
    "missing_input": (NODE.format("a", "nowhere"), '"nowhere", which does not exist'),
    "missing_port": (INPUT + NODE.format("a", "x:2"), "no such output"),
    "duplicate": (INPUT + INPUT, "not the only node"),
    "cycle": (NODE.format("a", "b") + NODE.format("b", "a"), "cycle"),
    "wrong_type": (INPUT.replace("FLOAT", "INT32") + NODE.format("a", "x"), "gives int32"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_model(refused, write, kind):
    content, cause = BAD_FILES[kind]
    write("model.pb", content)
    out = write("out.pb", "precious")
    line = refused("optimize", "model.pb", "-o", out)
    assert "model.pb" in line and cause in line
    assert out.read_text() == "precious"


def test_a_model_that_is_not_there(refused, tmp_path):
    assert "nothing.pb: No such file" in refused("inspect", "nothing.pb")
    assert "holds no saved_model.pb" in refused("inspect", tmp_path)


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--fetch score", 'did you mean "scores"'),
        ("--fetch scores:4", "has 1 outputs"),
        ("--fetc scores", 'did you mean "--fetch"'),
        ("--passes prunes", 'did you mean "prune"'),
        ("--pipeline defualt", 'did you mean "default"'),
        ("--device nvidia-t5", 'did you mean "nvidia-t4"'),
        ("--shape features=1,a", "expected sizes"),
        ("--constant dense=1", "is no Placeholder"),
        ("--memory-limit lots", "is no size"),
        ("--report out.txt", ".json or .html"),
        ("--signature a", "has no tags or signatures"),
    ],
)
def test_a_wrong_command_line(refused, classifier, flags, hint):
    assert hint in refused("optimize", classifier, "-o", "out.pb", *flags.split(), status=2)


def test_libraries_that_are_no_plugins(grapnel, refused, classifier, write, test_plugins):
    write("ours/text.so", "not a library")
    folders = ["ours", test_plugins / "dies_loading", test_plugins / "needs_newer_abi"]
    flags = ["-o", "out.pb", "--fetch", "scores", *(f"--plugins={folder}" for folder in folders)]
    text, dead, future = grapnel("optimize", classifier, *flags).stderr.splitlines()
    assert "warning" in text and "text.so: cannot be loaded" in text
    assert "dies_loading.so: died while loading" in dead
    assert "needs_newer_abi.so: it needs plugin ABI 1.99, and this grapnel has 1.1" in future
    assert "needs_newer_abi.so" in refused(
        "optimize", classifier, *flags, "--passes", "future.pass", status=2
    )
    bridge = test_plugins.parents[1] / "lib/libgrapnel_tensorflow.so"
    assert "does not export grapnel_plugin_entry" in refused("plugin", "check", bridge)


def test_of_two_copies_of_a_plugin_the_first_is_used(grapnel, test_plugins, tmp_path):
    shutil.copytree(test_plugins / "probes", tmp_path / "copy")
    last = grapnel("plugins", "--plugins", test_plugins / "probes", "--plugins", "copy").stdout.splitlines()[
        -2:
    ]
    assert "copy/probes.so" in "".join(last) and "probes/probes.so is found first" in last[-1]


SAVED_FORMS = {
    "a byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
@pytest.mark.parametrize("name", ["model.pbtxt", "MODEL.GRAPH"])
def test_text_as_people_save_it(grapnel, write, form, name):
    listing = "x = Placeholder() {dtype: float}\n# Déjà vu.\na = Neg(x)\n"
    text = INPUT + "# Déjà vu.\n" + NODE.format("a", "x") if name.endswith("pbtxt") else listing
    saved = write(name, SAVED_FORMS[form](text))
    assert grapnel("inspect", saved, "--listing").stdout == listing.replace("# Déjà vu.\n", "")


def test_a_control_character_in_text_is_named(refused, write):
    assert "line 2" in refused("inspect", write("model.pbtxt", INPUT + "\x1b[31m" + INPUT))
