"""The library that this worker process times, which BENCH_ENGINE names."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

ENGINE = os.environ["BENCH_ENGINE"]
LIBRARY = ENGINE.removesuffix("-compile")

# These two peers would report their use over the network: OpenVINO when it imports its converter.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
lib = import_module(LIBRARY)


@dataclass
class Case:
    # Makes so many calls, and returns the seconds that they took.
    time_calls: Callable[[int], float]
    values: list[float]
    warm_up: float = 0


def from_numpy(array: np.ndarray) -> Any:
    """A copy in the library's own memory."""
    if LIBRARY == "jax":
        return lib.numpy.array(array)
    return array.copy() if LIBRARY == "numpy" else lib.tensor(array)
