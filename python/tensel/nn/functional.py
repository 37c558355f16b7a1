"""The operations of the layers, as functions with no state."""

from tensel._C.functional import *  # noqa: F403
