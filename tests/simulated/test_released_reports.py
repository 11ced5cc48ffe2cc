"""The JSON keys and the gauges that 0.2.0 gave on these simulated servers are all still there."""

import pytest
from promises import SECOND_INTERFACE, gauges_of, keys_of
from servers import behaving, roce


def faulty(host):
    return behaving(roce(1, host), "mlx5_0", corrupts=1)


def check(simulate, form):
    return simulate(faulty(1)).run("--format", form)


def transfer(simulate, form):
    return simulate(roce(1, 1), roce(1, 2)).transfer("--path", "dma-buf", form=form)


def nccl(simulate, form):
    return simulate(roce(1, 1), roce(1, 2)).nccl(form=form)


def cluster(simulate, form):
    return simulate(roce(1, 1), roce(1, 2), faulty(3)).cluster(form=form)


@pytest.mark.parametrize("command", [check, transfer, nccl, cluster])
def test_keys_and_gauges(simulate, command):
    name = command.__name__
    assert set(SECOND_INTERFACE["json"][name]) - keys_of(command(simulate, "json").report) == set()
    gauges = gauges_of(command(simulate, "prometheus").output)
    assert set(SECOND_INTERFACE["gauges"][name]) - gauges == set()
