"""What a person reads after a real run of the programs."""

import re
import shlex
import sys

import pytest
from servers import roce
from simulator import ENTER, OF_THE_HOST
from tool import PROGRAM

# The fakes are far slower than the ports that they claim to be.
QUIET = ["--ignore", ",".join([*OF_THE_HOST, "bandwidth-low"])]
ON_TERMINAL = (
    "import os, pty, sys; os.environ.update(COLUMNS='80', NO_COLOR='1'); pty.spawn(sys.argv[1:])"
)


@pytest.mark.full
def test_the_next_step_reaches_the_remote_machine_in_the_same_way(simulate):
    machines = simulate(roce(1, 1), roce(1, 2))
    remote = ["node1", "--rsh", f"env SECRET=4711 {ENTER} {{}}", "--agent", str(PROGRAM)]
    transfer = ["transfer", *remote, "--duration", "0.02", *QUIET]
    step = machines.run(*transfer).output.splitlines()[-1]
    assert shlex.split(step) == ["Next:", "peermem-check", "nccl", *remote]
    report = machines.run(
        *shlex.split(step)[2:], "--size", "1M", "--duration", "0.02", "--json", *QUIET
    ).report
    assert report["nccl"]["outcome"] == "passed" and not report["nccl"]["loopback"]
    assert (
        f"{report['nccl']['collectives'][0]['busbw']:.2f} GB/s" in report["conclusion"]["headline"]
    )
    posted = machines.run(*transfer, "--format", "markdown").output
    assert "nccl peer --rsh ... --agent ..." in posted and "SECRET" not in posted


def test_a_sweep_over_several_rails_and_paths_fits_80_columns(simulate):
    machines = simulate(roce(2, 1), roce(2, 2))
    remote = ["node1", "--rsh", ENTER, "--agent", PROGRAM]
    transfer = [PROGRAM, "transfer", *remote, "--size", "32K:64K", "--duration", "0.05", *QUIET]
    result = machines.start(sys.executable, "-c", ON_TERMINAL, ENTER, "node0", *transfer)
    assert re.search(
        r"PASS: GPUDirect RDMA works at [\d.]+ .*Gb/s .*over 2 rails with messages of 64 KiB",
        result.text,
    )
    assert [
        line for line in result.output.splitlines() if len(line) > 80 and "--rsh" not in line
    ] == []
    assert (
        len(re.findall(r"(?m)^\d+ KiB +0000:\S+ +mlx5_\d:1 +[\d.]+ Gb/s .* Gb/s", result.output))
        >= 4
    )
