"""What the file formats share."""

from __future__ import annotations

import errno
import os

from tensel import errors

Path = str | os.PathLike[str]


def existing(path: Path) -> Path:
    """`path`, or a FileNotFoundError."""
    try:
        os.stat(os.fspath(path))
    except FileNotFoundError:
        raise errors.FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
    except OSError:
        pass  # Reading it gives the error, with the format's name.
    return path
