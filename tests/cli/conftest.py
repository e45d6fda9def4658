"""These tests run the program as a user does. CTest names it in the variable GRAPNEL."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.setdefault("GRAPNEL", str(ROOT / "build/release/bin/grapnel"))).resolve()


@pytest.fixture
def grapnel(tmp_path):
    """Runs the program in the test's own folder, and checks its exit status."""

    def run(*words, status=0, env=None, cwd=None, **options):
        own = {"XDG_DATA_HOME": str(tmp_path / "data"), "TMPDIR": str(tmp_path), "GRAPNEL_PLUGIN_PATH": ""}
        done = subprocess.run(
            [BINARY, *map(str, words)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
            cwd=cwd or tmp_path,
            env={**os.environ, **own, **{key: str(value) for key, value in (env or {}).items()}},
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def refused(grapnel):
    """Runs a command that must fail with one line, and returns that line."""

    def run(*words, status=1, **options):
        lines = grapnel(*words, status=status, **options).stderr.splitlines()
        assert len(lines) == 1, lines
        return lines[0]

    return run


@pytest.fixture
def write(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def classifier():
    return ROOT / "examples/classifier.pbtxt"


@pytest.fixture
def test_plugins():
    """The folder that the plugins of tests/plugins are built into, one to a subfolder."""
    return BINARY.parents[1] / "tests/plugins"


@pytest.fixture
def saved_model(write, classifier):
    """The classifier as the folder `model`, with a signature to serve and one to train."""
    signatures = "".join(
        f'signature_def {{ key: "{key}" value {{ outputs {{ key: "y" value {{ name: "{name}:0" }} }} }} }}'
        for key, name in (("serving_default", "scores"), ("train", "loss"))
    )
    graph = f'meta_info_def {{ tags: "serve" }} graph_def {{ {classifier.read_text()} }} {signatures}'
    return write("model/saved_model.pbtxt", f"saved_model_schema_version: 1 meta_graphs {{ {graph} }}").parent
