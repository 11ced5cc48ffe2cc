"""A second machine without the tool and its libraries."""

import pytest
from servers import roce
from simulator import BARE, ENTER


@pytest.mark.parametrize("command", ["transfer", pytest.param("nccl", marks=pytest.mark.full)])
def test_a_bare_machine_takes_part_with_its_own_cuda_and_nccl(simulate, command):
    lab = simulate(roce(1, 1), roce(1, 2))
    options = ["--rsh", f"{BARE} {ENTER}", "--push", "--duration=0.02", "--size=1M", "--json"]
    result = lab.run(command, "node1", *options)
    assert (result.status, result.outcome) == (0, ["gpudirect"])


def test_a_device_that_the_remote_machine_lacks_names_that_machine(simulate):
    lab = simulate(roce(1, 1), roce(1, 2))
    lab.transfer("--far-gpu", "5").refused("on node1, there is no GPU '5'")
    lab.transfer("--far-nic", "mlx5_9").refused("on node1, there is no ")
