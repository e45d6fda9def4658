"""The wheel that `./dev package` has made, in a new environment that sees TensorFlow and no grapnel.

./dev package && ./dev python -m pytest tests/wheel
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# What the manylinux policy lets a wheel take from the system.
SYSTEM_LIBRARIES = re.compile(r"ld-linux|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so")

# The files and the objects that the README's examples name.
MODELS = """
import keras, tensorflow as tf
v1 = tf.compat.v1
model = keras.Sequential([keras.Input((224, 224, 3), name="x"), keras.layers.Conv2D(2, 3, 8)])
model.compile("sgd", "mse", jit_compile=False)
model.export("saved_model", verbose=False)
with tf.Graph().as_default() as graph:
    x = v1.placeholder(tf.float32, [1, 224, 224, 3], "x")
    tf.gradients(tf.reduce_mean(tf.tanh(x), [1, 2], name="logits"), x)
for name in ("model.pb", "train.pb"):
    tf.io.write_graph(graph, ".", name, as_text=False)
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    (wheel,) = (ROOT / "build/packages").glob("grapnel-*-py3-none-manylinux*.whl")
    folder = tmp_path_factory.mktemp("wheel") / "venv"
    subprocess.run(
        [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder], check=True
    )
    shell(f"python -m pip install --no-index --no-compile {wheel}", folder.parent, folder)
    return folder


def shell(script, home, venv, stdin=""):
    environment = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "HOME": str(home), "TF_CPP_MIN_LOG_LEVEL": "3"}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        input=stdin,
        cwd=home,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_brings_the_libraries_that_it_needs(venv, tmp_path):
    prefix = Path(shell("python -c 'import grapnel; print(grapnel.prefix())'", tmp_path, venv).strip())
    assert venv in prefix.parents
    needed = shell(f"ldd {prefix}/bin/grapnel $(find {prefix} -name '*.so')", tmp_path, venv)
    places = dict(re.findall(r"(\S+) => (.*?)(?: \(0x|$)", needed, re.MULTILINE))
    assert any(name.startswith("libleveldb") for name in places)
    for name, place in places.items():
        assert place.startswith(str(venv)) or SYSTEM_LIBRARIES.search(name), f"{name} is {place}"


def test_the_examples_of_the_readme_run(venv, tmp_path):
    examples = blocks("README.md", "python")
    commands = "".join(block for block in blocks("README.md", "sh") if block.startswith("grapnel "))
    assert examples
    shell("python -", tmp_path, venv, stdin="\n".join([MODELS, *examples]))
    shell(commands, tmp_path, venv)
    assert (tmp_path / "served/saved_model.pb").exists() and (tmp_path / "ours.pb").exists()


def test_a_keras_model_is_deployed_as_the_page_shows(venv, tmp_path):
    for commands, shown in zip(*(blocks("docs/deploying.md", kind) for kind in ("sh", "text")), strict=True):
        printed = shell(commands, tmp_path, venv)
        assert all(line in printed for line in shown.splitlines()), printed


def test_a_plugin_builds_against_it_and_installs_as_a_wheel(venv, tmp_path):
    """By the steps of docs/python.md."""
    shell("grapnel plugin new acme", tmp_path, venv)
    built = shell("cmake -B build && cmake --build build && ctest --test-dir build", tmp_path / "acme", venv)
    assert "100% tests passed" in built
    (tmp_path / "acme/pyproject.toml").write_text(*blocks("docs/python.md", "toml"))
    (steps,) = (block for block in blocks("docs/python.md", "sh") if "acme_grapnel" in block)
    shell(
        steps.replace("pip install", "python -m pip install --no-index --no-build-isolation"),
        tmp_path / "acme",
        venv,
    )
    assert "acme.square" in shell("grapnel plugins", tmp_path, venv)
    example = ROOT / "examples/classifier.pbtxt"
    assert "acme.square" in shell(f"grapnel optimize {example} -o out.pb --pipeline acme", tmp_path, venv)
