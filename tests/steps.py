"""Runs several shell commands in one boot, since booting is what takes the time."""

import io
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from lab import fabric, guest, host, scenarios
from lab.hardware import Adapter, Hardware

CAPTURES = Path(os.environ.get("PEERMEM_CAPTURES", host.CHECKOUT.parent / "shared/captures"))
OLDER_KERNEL_IN_FULL = [pytest.param("6.1", marks=pytest.mark.full), "6.12"]
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
CLIENT_IS_LOADED = "test -e /sys/module/nvidia_peermem"
NO_DMA_BUF = "echo N >/sys/module/rdma_rxe/parameters/dma_buf"
CORRUPT = "echo {} >/sys/module/ib_peer_core/parameters/corrupt"
FORGET = "rm -f /var/lib/peermem/{hold,failed-proofs}"
HOLD = "/var/lib/peermem/hold"
# The stand-in provider has no memory_peers, like every real one from Linux 6.6 on. Debian's Open MPI, which guests
# get when there are several, brings a UCX without CUDA. The virtual IOMMU is always on.
OF_THE_LAB = ("info nccl-cannot-detect", "info ucx-without-cuda", "info iommu-translating")

RUNNER = """
for step; do
    bash -ec "$step" 2>&1
    printf '\\n@@ %d\\n' $?
done
"""


@dataclass
class Step:
    output: str
    status: int

    @property
    def report(self):
        return json.JSONDecoder().raw_decode(self.output, self.output.index("{"))[0]

    @property
    def findings(self):
        named = [f"{finding['severity']} {finding['id']}" for finding in self.report["findings"]]
        return [name for name in named if name not in OF_THE_LAB]

    @property
    def outcome(self):
        return [self.status, self.report["verdict"], *self.findings]

    def succeeded(self):
        assert self.status == 0, self.output
        return self.output.strip()


def command_for(steps):
    return ["bash", "-c", RUNNER, "runner", *steps.values()]


def parse(steps, output):
    results = re.findall(r"(.*?)\n@@ (\d+)\n", output, re.S)
    # pytest shows this if the test fails, so that a rare failure leaves its whole report behind.
    for name, (text, status) in zip(steps, results):
        print(f"==== {name} exited with {status}\n{text}")
    assert len(results) == len(steps), output
    return {name: Step(text, int(status)) for name, (text, status) in zip(steps, results)}


def lab_run(*arguments):
    host.require_x86()
    return subprocess.run([host.LAB / "run", *arguments], capture_output=True, text=True)


def in_scenario(scenario, kernel="6.12", /, **steps):
    result = lab_run("--kernel", kernel, "--scenario", scenario, "--", *command_for(steps))
    assert result.returncode == 0, result.stdout + result.stderr
    return parse(steps, result.stdout)


def in_guest(machine, /, **steps):
    output = io.BytesIO()
    try:
        guest.run(machine, command_for(steps), output, output)
    except guest.GuestFailed as failure:
        raise guest.GuestFailed(f"{output.getvalue().decode()}\n{failure}") from None
    return parse(steps, output.getvalue().decode())


def guest_of(layer, nodes=1, **settings):
    return guest.Guest(layer, fabric.trees(layer, nodes), nodes=nodes, **settings)


def connectx_guest(layer, adapter="connectx", nodes=1, kernel="6.12", hardware={}, **settings):
    described = Hardware(Adapter(adapter), **hardware)
    return guest_of(scenarios.with_mlx5(layer, kernel), nodes, hardware=described, **settings)


def all_succeed(steps):
    for name, step in steps.items():
        assert step.status == 0, f"{name}: {step.output}"
