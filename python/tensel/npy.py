"""NumPy's .npy files."""

from tensel import _C
from tensel._C import Tensor
from tensel._files import Path, existing


def load(path: Path) -> Tensor:
    """Reads a file in either byte order, and in C or Fortran order."""
    return _C.load_npy(existing(path))


def save(tensor: Tensor, path: Path) -> None:
    """Replaces the file atomically. The format has every dtype but bfloat16."""
    _C.save_npy(tensor, path)
