"""IDX files, the format of MNIST and its kin."""

from tensel import _C
from tensel._C import Tensor
from tensel._files import Path, existing


def load(path: Path) -> Tensor:
    """Reads a file, which may be gzipped."""
    return _C.load_idx(existing(path))


def save(tensor: Tensor, path: Path) -> None:
    """Replaces the file atomically, and compresses it if `path` ends in ".gz"."""
    _C.save_idx(tensor, path)
