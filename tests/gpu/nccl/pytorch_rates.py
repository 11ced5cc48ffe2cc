"""Usage: pytorch_rates.py RANK PORT BYTES. One of two ranks; the first prints each collective's bus bandwidth."""

import json
import sys
import time

import torch
import torch.distributed as dist

rank, port, size = map(int, sys.argv[1:])
dist.init_process_group("nccl", f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
sent = torch.ones(size // 8, dtype=torch.int64, device="cuda")
received = torch.empty_like(sent)
COLLECTIVES = {
    "all-reduce": (1, lambda: dist.all_reduce(sent)),
    "all-gather": (0.5, lambda: dist.all_gather_into_tensor(received, sent[: size // 16])),
    "all-to-all": (0.5, lambda: dist.all_to_all_single(received, sent)),
}
CALLS = 10

rates = {}
for name, (factor, call) in COLLECTIVES.items():
    call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    torch.cuda.synchronize()
    rates[name] = factor * size * CALLS / (time.perf_counter() - start) / 1e9
if rank == 0:
    print(json.dumps(rates))
dist.destroy_process_group()
