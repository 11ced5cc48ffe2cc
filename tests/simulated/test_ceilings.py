"""What a healthy machine is expected to reach."""

import pytest
from servers import behaving, bonded, flat_virtual_machine, pex, roce, with_virtual_functions
from simulator import ENTER
from tool import PROGRAM
from trees import changed, given, server

ONE_DIRECTION = ("--path", "dma-buf", "--direction", "out")


def test_a_bond_is_expected_to_carry_the_sum_and_gets_data_on_every_member(simulate):
    simulation = simulate(bonded(1), bonded(2))
    result = simulation.transfer("--path", "pinned-host", "--queues", "4")
    # Half of the queues of both ends. The control's one queue is on the first member.
    assert simulation.calls["data on member 1"] == 4
    assert result.expected("pinned-host") == {392}
    assert simulation.check("--passive", "--expect", "rate=400").status == 0


@pytest.mark.parametrize(
    "mode, outcome, gbps",
    [
        ("802.3ad 4", ["faulty", "error port-down p1"], 392),
        ("active-backup 1", ["gpudirect", "warning port-down p1"], 196),
    ],
)
def test_a_dead_member_is_found(simulate, mode, outcome, gbps):
    machine = behaving(bonded(second_member="down", mode=mode), "mlx5_0", effective_gbps=200)
    result = simulate(machine).check()
    assert result.outcome == outcome
    assert result.report["pairs"][0]["expected_gbps"] == gbps


def test_a_guest_learns_of_a_bond_from_the_driver(simulate):
    machine = changed(flat_virtual_machine(["0001:00:00.0"], ["0101:00:00.0"]), "mlx5_0", gbps=200)
    result = simulate(behaving(machine, "mlx5_0", effective_gbps=400)).transfer(*ONE_DIRECTION)
    assert result.expected("dma-buf") == {397}


@pytest.mark.parametrize("speed, gbps", [(400000, 392), (40000, 39), (-1, 0)])
def test_a_mode_that_the_rdma_driver_does_not_know(simulate, speed, gbps):
    machine = given(changed(roce(1), "mlx5_0", gbps=40), {"sys/class/net/rail0/speed": speed})
    assert simulate(machine).transfer(*ONE_DIRECTION).expected("dma-buf") == {gbps}


@pytest.mark.parametrize("adapter_beside_the_gpus", [False, True])
def test_the_levels_of_a_pex_chip_are_one_switch(simulate, adapter_beside_the_gpus):
    result = simulate(pex(adapter_beside_the_gpus), pex(adapter_beside_the_gpus)).transfer(
        *ONE_DIRECTION
    )
    assert result.pairs() == {("0000:12:00.0", "mlx5_0"), ("0000:13:00.0", "mlx5_1")}
    assert result.expected("dma-buf") == {199}


def test_switches_of_another_kind_are_not_folded(simulate):
    machines = [pex(), pex()]
    for function in machines[0].functions.values():
        function.subsystem = (0x1000, 0x100B)
    assert simulate(*machines).transfer(*ONE_DIRECTION).expected("dma-buf") == {113}


def test_virtual_functions_share_their_port(simulate):
    simulation = simulate(with_virtual_functions(changed(server(1), "mlx5_0", gbps=200), 8))
    assert simulation.transfer(*ONE_DIRECTION).pairs() == {("0000:19:00.0", "mlx5_0")}
    named = simulation.transfer(*ONE_DIRECTION, "--nic", "mlx5_10,mlx5_17")
    assert (len(named.pairs()), named.expected("dma-buf")) == (2, {99})


def test_a_loopback_of_pinned_memory_crosses_the_uplink_twice(simulate):
    assert simulate(server(1)).transfer("--path", "pinned-host").expected("pinned-host") == {226}
    assert simulate(server(1), server(1)).transfer("--path", "pinned-host").expected(
        "pinned-host"
    ) == {397}


def test_a_loopback_of_gpu_memory_stays_on_the_gpu(simulate):
    simulation = simulate(server(1))
    assert simulation.transfer(*ONE_DIRECTION).outcome == ["gpudirect"]
    assert simulation.calls["register dma-buf mlx5_0"] == 2


@pytest.mark.parametrize("shortage", ["affinity", "quota"])
def test_too_few_cpus_excuse_a_low_rate_and_the_report_says_so(simulate, shortage):
    files = {"sys/fs/cgroup/cpu.max": "100000 100000", "sys/fs/cgroup/cpu/cpu.max": "100000 100000"}
    machine = behaving(server(1), "mlx5_0", gbps_of_a_queue=60)
    simulation = simulate(given(machine, files if shortage == "quota" else {}))
    prefix = ["taskset", "--cpu-list", "0"] if shortage == "affinity" else []
    result = simulation.start(
        *prefix, ENTER, "node0", PROGRAM, "transfer", *ONE_DIRECTION, "--duration", "0.15"
    )
    assert "because this process's CPU affinity" in result.output
    assert "bandwidth-low" not in result.output


def test_a_cluster_with_too_few_cpus_says_so_and_does_not_pass_a_tenth_of_the_rate(simulate):
    def cluster_at(gbps):
        files = {f"sys/fs/cgroup/{part}cpu.max": "100000 100000" for part in ("", "cpu/")}
        machines = [given(behaving(server(1), "mlx5_0", gbps_of_a_queue=gbps), files)] * 2
        return simulate(*machines).cluster("--queues", "2", form="text", duration="0.3")

    excused, slow = cluster_at(50), cluster_at(5)
    assert excused.status == 0 and "(rate not judged)" in excused.output.splitlines()[0]
    assert "Rate not judged  of 2 transfers, because this process's CPU affinity" in excused.output
    assert slow.status == 1 and "too few CPUs" in slow.output.splitlines()[0]
