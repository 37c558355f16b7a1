import os
import subprocess
import sys
import textwrap

import pytest

import tensel

# ONNX Runtime would otherwise report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def seeded():
    tensel.manual_seed(0)


@pytest.fixture
def run_python():
    """Runs source in a new interpreter, which must exit cleanly, and returns what it printed."""

    def run(source):
        command = [sys.executable, "-c", textwrap.dedent(source)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.strip()

    return run
