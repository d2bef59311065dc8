"""train.py CHECKPOINT: fits a line with DistributedDataParallel, and resumes where it left off.

    oobrun -H node1,node2 -N 2 --rank-env --max-restarts 3 python train.py checkpoint.pt
"""
# mypy: disable-error-code=import
import os
import sys

import torch
import torch.distributed as distributed
from torch.nn.parallel import DistributedDataParallel

STEPS = 2000
WEIGHTS = torch.tensor([[2.0], [-3.0], [0.5]])


def main() -> None:
    checkpoint = sys.argv[1]
    distributed.init_process_group("gloo")
    rank, size = distributed.get_rank(), distributed.get_world_size()

    torch.manual_seed(0)
    model = torch.nn.Linear(3, 1)
    first_step = 0
    if os.path.exists(checkpoint):
        first_step, state = torch.load(checkpoint)
        model.load_state_dict(state)

    parallel = DistributedDataParallel(model)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=0.001)
    if rank == 0:
        attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
        print(f"attempt {attempt}: {size} ranks start at step {first_step}")

    for step in range(first_step, STEPS):
        inputs = torch.randn(64, 3, generator=torch.Generator().manual_seed(step * size + rank))
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(parallel(inputs), inputs @ WEIGHTS).backward()
        optimizer.step()

        # A rename is whole or not at all, so a failure never leaves half a checkpoint.
        if rank == 0:
            torch.save((step + 1, model.state_dict()), checkpoint + ".new")
            os.replace(checkpoint + ".new", checkpoint)

    if rank == 0:
        print("weights:", *(f"{weight:.6f}" for weight in model.weight[0].tolist()))
    distributed.destroy_process_group()


main()
