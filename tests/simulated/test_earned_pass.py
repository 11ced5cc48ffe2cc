"""A pass claims what was examined, and no more."""

import pytest
from servers import behaving, dgx_spark, gb200, roce
from trees import changed, given, server, with_port_on_the_cpu


def without_subnet_manager(host):
    machine = with_port_on_the_cpu(
        server(2), "mlx5_bond_0", interface="bond0", ip=f"10.0.0.{host}", gbps=100
    )
    return changed(machine, "mlx5_0", "mlx5_1", state="2: INIT")


def throttled(machine, port_gbps, **gbps_by_device):
    for device, gbps in gbps_by_device.items():
        behaving(changed(machine, device, gbps=port_gbps), device, gbps_of_a_queue=gbps)
    return machine


@pytest.mark.parametrize("command", ["check", "transfer", "nccl", "cluster"])
def test_a_management_port_does_not_stand_in_for_a_dead_fabric(simulate, command):
    result = getattr(simulate(*map(without_subnet_manager, (1, 2))), command)()
    assert result.status == 1 and " port-down " in result.outcome[1]
    assert "subnet manager" in result.report["conclusion"]["headline"]
    assert result.report["transfers"] == []


@pytest.mark.parametrize("command", ["transfer", "nccl"])
def test_a_dead_rail_of_the_other_machine_is_an_error(simulate, command):
    servers = simulate(roce(2, 1), changed(roce(2, 2), "mlx5_1", state="1: DOWN"))
    assert getattr(servers, command)().outcome[:2] == ["faulty", "error port-down node1:mlx5_1:1"]
    sparks = [behaving(dgx_spark(host), "nccl", lacks_gpudirect=1) for host in (1, 2)]
    changed(sparks[1], "roceP2p1s0f0", state="1: DOWN")
    assert getattr(simulate(*sparks), command)().outcome[:2] == [
        "faulty",
        "error port-down node1:roceP2p1s0f0:1",
    ]


@pytest.mark.parametrize("option", ["--expect=nics=1", "--nic=mlx5_0"])
def test_uncabled_rails_are_declared_once_for_both_machines(simulate, option):
    machines = [changed(roce(2, host), "mlx5_1", state="1: DOWN") for host in (1, 2)]
    assert simulate(*machines).transfer(option).outcome == ["gpudirect"]


def test_the_first_line_counts_what_was_left_out(simulate):
    machines = simulate(changed(server(2), "mlx5_1", state="1: DOWN"))
    result = machines.check("--expect", "nics=1")
    assert result.status == 0
    assert result.report["conclusion"]["headline"].endswith(
        "Not examined: 1 of 2 rails (left out)."
    )
    assert (
        machines.check("--gpu", "0")
        .report["conclusion"]["headline"]
        .endswith("Not examined: 1 of 2 GPUs (left out) and 1 of 2 rails (left out).")
    )
    assert machines.check("--ignore", "port-down").status == 0
    assert machines.check("--nic", "mlx5_0,mlx5_1").status == 1


def test_the_check_tests_a_gpus_second_rail_too(simulate):
    result = simulate(behaving(gb200(planes=2), "mlx5_1", corrupts=1)).check()
    assert result.outcome[:2] == ["faulty", "error data-mismatch 0009:06:00.0/mlx5_1"]


def test_a_gb200_has_its_rate_for_the_chart_too(simulate):
    assert simulate(gb200()).check("--node", "--expect", "gpus=4,nics=4,rate=800").status == 0


@pytest.mark.parametrize("held", [2, 8])
def test_the_chart_is_quiet_while_pods_hold_the_adapters(simulate, held):
    machine = given(
        roce(8),
        {"sys/module/ib_core/parameters/netns_mode": "N"},
        KUBERNETES_SERVICE_HOST="10.96.0.1",
    )
    for name in list(machine.ports)[:held]:
        machine.ports.pop(name).function.driver = "mlx5_core"
    result = simulate(machine).check("--node", "--expect", "gpus=8,nics=8,rate=400")
    assert (result.status, result.alarms) == (0, [])
    assert f"{held} of 8 rails (held by a pod)" in result.report["conclusion"]["headline"]
    assert sum("pod" in part for part in result.report["not_examined"]) == held


def test_a_rail_under_half_of_its_ceiling_fails_a_cluster(simulate):
    nodes = [throttled(server(1), 10, mlx5_0=4 if node == 2 else 9) for node in range(4)]
    result = simulate(*nodes).cluster("--queues", "1", duration="0.3")
    assert result.status == 1 and "error bandwidth-low node2" in result.outcome
