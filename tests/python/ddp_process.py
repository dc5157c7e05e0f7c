"""One of the two processes of the DDP test. It takes a folder that they share, and its rank."""

import os
import sys

import mezzo
import torch
import torch.distributed

folder, rank = sys.argv[1], int(sys.argv[2])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
model = mezzo.prepare(torch.nn.Linear(2, 1))
parallel = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
x = torch.full((1, 2), 2.0**20 * (1 + rank))
for _ in range(2):
    parallel.zero_grad(set_to_none=False)
    with parallel.no_sync():
        parallel(x).backward()
    parallel(x).backward()
    assert model.weight.grad.tolist() == [[3 * 2.0**20] * 2], model.weight.grad
torch.distributed.destroy_process_group()
