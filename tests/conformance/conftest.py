"""Conformance tests hold grapnel against real TensorFlow. `./dev conformance` runs them."""

import os
import sys
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
sys.path.insert(0, str(Path(__file__).parent))

from reference import Grapnel  # noqa: E402


@pytest.fixture
def grapnel(tmp_path):
    return Grapnel(tmp_path)
