"""Lets source that asks for a GPU find that there is none."""


def is_available() -> bool:
    """False: Tensel runs on the CPU."""
    return False


def device_count() -> int:
    """0: Tensel runs on the CPU."""
    return 0


def manual_seed_all(seed: int) -> None:
    """Seeds every GPU, of which there are none."""


manual_seed = manual_seed_all
