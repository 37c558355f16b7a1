"""Functions that fill a tensor in place with initial values, record nothing, and return it."""

from tensel._C.init import *  # noqa: F403
