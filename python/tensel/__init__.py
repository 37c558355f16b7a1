"""Tensel trains and runs neural networks on the CPU, under PyTorch's names.

`import tensel as torch` runs ordinary model and training source, and `tensel.compile` turns a
whole training step into one fused plan.
"""

# ruff: noqa: F403, I001

from tensel._types import *
from tensel.errors import (
    CancelledError as CancelledError,
    Error as Error,
    FileError as FileError,
    GradientError as GradientError,
    ShapeError as ShapeError,
    TraceError as TraceError,
)
from tensel._C import (
    Generator as Generator,
    Plan as Plan,
    Setting as Setting,
    Tensor as Tensor,
    version as _version,
)
from tensel._C.ops import *
from tensel._cancel import *
from tensel._compile import *
from tensel._grad_mode import *
from tensel._serialization import *
from tensel._spellings import *
from tensel import (
    autograd as autograd,
    checkpoint as checkpoint,
    cuda as cuda,
    export as export,
    idx as idx,
    nn as nn,
    npy as npy,
    onnx as onnx,
    optim as optim,
    safetensors as safetensors,
    utils as utils,
)

__version__ = _version()
