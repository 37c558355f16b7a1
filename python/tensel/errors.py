"""Tensel's exceptions. Each is an `Error`, a `RuntimeError` and the fitting built-in type."""

import builtins


class Error(RuntimeError):
    """The base of everything that Tensel raises."""


class ShapeError(Error, builtins.ValueError):
    """Shapes that do not fit the operation or each other, or a size that overflows."""


class IndexError(Error, builtins.IndexError):
    """An axis or an index out of range."""


class TypeError(Error, builtins.TypeError):
    """An argument or a dtype that the operation does not take."""


class ValueError(Error, builtins.ValueError):
    """Any other argument with an impossible value."""


class KeyError(Error, builtins.KeyError):
    """A name that a module cannot give to an entry."""


class MemoryError(Error, builtins.MemoryError):
    """A tensor's memory could not be allocated."""


class GradientError(Error):
    """A gradient that cannot be computed rightly."""


class TraceError(Error):
    """Something that a compiled function may not do."""


class CancelledError(Error):
    """A call that a `CancelScope` stopped. What it was called on stays usable."""


class FileError(Error, OSError):
    """A file that cannot be read or written, or whose content breaks its format."""


class FileNotFoundError(FileError, builtins.FileNotFoundError):
    """A file to read that does not exist."""
