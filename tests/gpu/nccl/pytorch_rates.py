"""Usage: pytorch_rates.py RANK PORT BYTES CALLS. One of two ranks.

The first prints each collective's bus bandwidth, and the microseconds of an all-reduce of 8 KiB.
"""

import json
import sys
import time

import torch
import torch.distributed as dist

rank, port, size, calls = map(int, sys.argv[1:])
dist.init_process_group("nccl", f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
sent = torch.ones(size // 8, dtype=torch.int64, device="cuda")
received = torch.empty_like(sent)
COLLECTIVES = {
    "all-reduce": (1, lambda: dist.all_reduce(sent)),
    "all-gather": (0.5, lambda: dist.all_gather_into_tensor(received, sent[: size // 16])),
    "all-to-all": (0.5, lambda: dist.all_to_all_single(received, sent)),
}
SMALL_CALLS = 32


def seconds_of(call, count):
    call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


rates = {
    name: factor * size / seconds_of(call, calls) / 1e9
    for name, (factor, call) in COLLECTIVES.items()
}
small = sent[:1024]
rates["8 KiB"] = 1e6 * seconds_of(lambda: dist.all_reduce(small), SMALL_CALLS)
if rank == 0:
    print(json.dumps(rates))
dist.destroy_process_group()
