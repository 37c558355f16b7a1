"""One file with everything that training needs to go on exactly where it stopped.

A run is a dict of named parts: modules, optimisers, schedules, data loaders, tensors and numbers.
The state of the random generator is saved with them. C++ programs read and write the same files.
"""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from typing import Any

from tensel import _C, _types, errors
from tensel._C import Tensor, ops
from tensel._files import Path, existing


def _as_part(name: str, part: Any) -> _C.Stateful | Tensor:
    if isinstance(part, Tensor):
        return part
    if isinstance(part, int | float):
        return ops.tensor(part, dtype=_types.float64 if isinstance(part, float) else None)
    stateful: _C.Stateful | None = part._stateful() if hasattr(part, "_stateful") else None
    if stateful is None:
        raise errors.TypeError(
            f"checkpoint: {name!r} must be a module, one of Tensel's own optimisers or schedules, "
            f"a DataLoader, a tensor or a number, got {type(part).__name__}; "
            "tensel.save takes any state_dict()"
        )
    return stateful


def save(parts: Mapping[str, Any], path: Path) -> None:
    """Writes the parts and the random state. The file is replaced atomically."""
    _C.save_checkpoint({name: _as_part(name, part) for name, part in parts.items()}, path)


def load(parts: MutableMapping[str, Any], path: Path) -> None:
    """Restores the parts and the random state in place, so compiled steps stay valid.

    Each number in `parts` is replaced by the saved one. On an error nothing has changed.
    """
    loaded = {name: _as_part(name, part) for name, part in parts.items()}
    _C.load_checkpoint(loaded, existing(path))
    for name, part in loaded.items():
        if isinstance(part, Tensor) and not isinstance(parts[name], Tensor):
            parts[name] = part.item()
