"""PyTorch's side of `./dev bench parallel`, started by mpirun with FOLDER STEPS MEETING_FILE.

It prints the median seconds of a step and the loss of the fifth: one line with the batch split
among the ranks, one with a whole batch for each, and one with it split and no gradients exchanged.
A single rank runs the plain step.
"""

import os
import statistics
import sys
import timeit
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from .cases import CHECKED_STEPS
from .models import MODELS


def main(folder: Path, steps: int, meeting_file: str) -> None:
    rank, ranks = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{meeting_file}", rank=rank, world_size=ranks)
    module = MODELS[folder.name]()
    module.load_state_dict({p.stem: torch.tensor(np.load(p)) for p in folder.glob("weights/*")})
    parallel = module
    if ranks > 1:
        parallel = torch.nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)
    adam = torch.optim.Adam(module.parameters(), fused=True)

    def step() -> torch.Tensor:
        adam.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        adam.step()
        return loss.detach()

    batch = [torch.tensor(np.load(folder / name)[0]) for name in ("inputs.npy", "targets.npy")]
    for is_split, model in ((True, parallel), (False, parallel), (True, module)):  # noqa: B007
        x, y = (tensor.chunk(ranks)[rank] if is_split else tensor for tensor in batch)
        loss = [step() for _ in range(CHECKED_STEPS)][-1]
        distributed.all_reduce(loss)
        seconds = statistics.median(timeit.repeat(step, number=1, repeat=steps))
        if rank == 0:
            print(seconds, loss.item() / ranks)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
