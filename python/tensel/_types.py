"""Dtypes, devices and shapes. The extension module imports these, so they must not import it."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, overload

from tensel import errors

if TYPE_CHECKING:
    from tensel._C import Tensor

__all__ = [
    "Size", "bfloat16", "bool", "device", "double", "dtype", "finfo", "float", "float16", "float32",
    "float64", "half", "iinfo", "int", "int8", "int16", "int32", "int64", "long", "short", "uint8",
    "uint16", "uint32", "uint64",
]  # fmt: skip

DTYPES: dict[str, dtype] = {}


class dtype:
    """The type of a tensor's elements."""

    __slots__ = ("is_floating_point", "is_signed", "itemsize", "name")
    is_complex = False

    def __init__(self, name: str, itemsize: builtins.int) -> None:
        self.name = name
        self.itemsize = itemsize
        self.is_floating_point = "float" in name
        self.is_signed = self.is_floating_point or name.startswith("int")
        DTYPES.setdefault(name, self)

    def __repr__(self) -> str:
        return f"tensel.{self.name}"

    def __reduce__(self) -> str:
        return self.name


bool = dtype("bool", 1)
uint8 = dtype("uint8", 1)
uint16 = dtype("uint16", 2)
uint32 = dtype("uint32", 4)
uint64 = dtype("uint64", 8)
int8 = dtype("int8", 1)
int16 = short = dtype("int16", 2)
int32 = int = dtype("int32", 4)
int64 = long = dtype("int64", 8)
float16 = half = dtype("float16", 2)
bfloat16 = dtype("bfloat16", 2)
float32 = float = dtype("float32", 4)
float64 = double = dtype("float64", 8)


class device:
    """Where a tensor lies. The only device is "cpu"."""

    __slots__ = ()
    type = "cpu"
    index = None

    def __init__(self, type: str | device) -> None:
        if not isinstance(type, device) and type not in ("cpu", "cpu:0"):
            raise errors.ValueError(f"device: the only device is 'cpu', got {type!r}")

    def __eq__(self, other: object) -> builtins.bool:
        return isinstance(other, device)

    def __hash__(self) -> builtins.int:
        return hash(self.type)

    def __str__(self) -> str:
        return self.type

    def __repr__(self) -> str:
        return f"device(type={self.type!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.type,)


class Size(tuple[builtins.int, ...]):
    """A shape: a tuple of sizes."""

    __slots__ = ()

    def numel(self) -> builtins.int:
        """The product of the sizes."""
        return math.prod(self)

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, key: SupportsIndex, /) -> builtins.int: ...
        @overload
        def __getitem__(self, key: slice, /) -> Size: ...

    def __getitem__(self, key: Any, /) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: tuple[Any, ...], /) -> Size:
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[Any, ...], /) -> Size:
        return Size(tuple.__add__(other, self))

    def __repr__(self) -> str:
        return f"tensel.Size({list(self)})"


class ValuesAndIndices(NamedTuple):
    """What `max`, `min`, `sort` and `topk` return."""

    values: Tensor
    indices: Tensor


_MANTISSA_BITS = {float16: 10, bfloat16: 7, float32: 23, float64: 52}


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype = float32) -> None:
        if type not in _MANTISSA_BITS:
            raise errors.TypeError(f"finfo: needs a floating-point dtype, got {type}")
        mantissa_bits = _MANTISSA_BITS[type]
        self.dtype = type.name
        self.bits = 8 * type.itemsize
        max_exponent = (1 << (self.bits - mantissa_bits - 2)) - 1
        self.eps = math.ldexp(1, -mantissa_bits)
        self.max = math.ldexp(2 - self.eps, max_exponent)
        self.min = -self.max
        self.tiny = self.smallest_normal = math.ldexp(1, 1 - max_exponent)
        self.resolution = 10.0 ** -math.floor(mantissa_bits * math.log10(2))

    def __repr__(self) -> str:
        return f"finfo(min={self.min:g}, max={self.max:g}, eps={self.eps:g}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        if not isinstance(type, dtype) or "int" not in type.name:
            raise errors.TypeError(f"iinfo: needs an integer dtype, got {type}")
        self.dtype = type.name
        self.bits = 8 * type.itemsize
        self.min = -(1 << (self.bits - 1)) if type.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"
