"""The GPU, in a build with the CUDA backend."""

from tensel import _C


def is_available() -> bool:
    """Whether tensors can go to "cuda". If not, trying to raises an error that says why."""
    return _C.cuda_is_available()


def device_count() -> int:
    """1 or 0: Tensel uses the first GPU that CUDA_VISIBLE_DEVICES shows."""
    return int(is_available())


def get_device_name() -> str:
    """The model of the GPU."""
    return _C.describe_device("cuda")


def synchronize() -> None:
    """Waits for all work that was started on the GPU."""
    _C.synchronize("cuda")


def empty_cache() -> None:
    """Gives the GPU memory that Tensel holds idle back to the driver."""
    _C.cuda_empty_cache()


def allow_tf32() -> bool:
    """Whether `set_allow_tf32` is on. It is off by default."""
    return _C.allow_tf32()


def set_allow_tf32(allows: bool) -> None:
    """Lets large float32 products and convolutions round their operands to 10 bits of fraction."""
    _C.set_allow_tf32(allows)


def manual_seed_all(seed: int) -> None:
    """Does nothing: the GPU draws from the one generator, which `tensel.manual_seed` seeds."""


manual_seed = manual_seed_all
