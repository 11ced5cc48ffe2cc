"""Holds all but 3 GiB of the GPU until its input ends. Then it prints by how many bytes the rest had dipped."""

import select
import sys

import torch

held = torch.ones(torch.cuda.mem_get_info()[0] - (3 << 30), dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
at_start = lowest = torch.cuda.mem_get_info()[0]
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.002)[0]:
    lowest = min(lowest, torch.cuda.mem_get_info()[0])
assert held[-1].item() == 1
print(at_start - lowest)
