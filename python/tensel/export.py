"""Describes the dynamic sizes of a model for `tensel.onnx.export`."""

from __future__ import annotations

from typing import ClassVar

__all__ = ["Dim"]


class Dim:
    """A size that may vary from `min` to `max`. Dimensions of one name have one size."""

    # The first two are dynamic sizes with no name.
    AUTO: ClassVar[Dim]
    DYNAMIC: ClassVar[Dim]
    STATIC: ClassVar[None] = None

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        self.name = name
        self.min = 0 if min is None else min
        self.max = 2**63 - 1 if max is None else max

    def __repr__(self) -> str:
        return f"Dim({self.name!r}, min={self.min}, max={self.max})"


Dim.AUTO = Dim.DYNAMIC = Dim("")
