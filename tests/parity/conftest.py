import torch
from hypothesis import HealthCheck, settings

# The same examples on every run. `--hypothesis-profile=long` looks further.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=300)
settings.load_profile("seeded")

torch.set_num_threads(1)
