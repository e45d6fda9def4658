"""Conformance tests hold grapnel against real TensorFlow. `./dev conformance` runs them."""

import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Whether oneDNN is on would depend on the processor. The tests that are about it switch it themselves.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

from reference import BINARY, Grapnel, control_flow  # noqa: E402

# For the Python package, which is imported from its sources.
os.environ.setdefault("GRAPNEL", str(BINARY))


@pytest.fixture
def grapnel(tmp_path):
    return Grapnel(tmp_path)


@pytest.fixture
def switch_and_merge():
    with control_flow(functional=False):
        yield
