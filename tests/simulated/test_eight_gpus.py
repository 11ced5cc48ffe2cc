"""The check of a whole server: what it costs, and that it still names the one pair at fault."""

import shutil

import pytest
from servers import behaving, roce
from trees import changed, given, server

THIRD = "0000:39:00.0/mlx5_2"


@pytest.mark.parametrize("machine", [server, roce])
def test_what_a_check_asks_of_the_drivers(simulate, machine):
    simulation = simulate(machine(8))
    result = simulation.check()
    assert result.outcome == ["gpudirect"]
    assert (
        result.pairs()
        == result.pairs("peer-memory")
        == {(f"0000:{n + 1}9:00.0", f"mlx5_{n}") for n in range(8)}
    )
    calls = simulation.calls
    assert (calls["cuInit"], calls["create context"], calls["cuModuleLoadData"]) == (1, 8, 8)
    assert calls["destroy context"] == 8
    assert calls["ibv_query_pkey"] <= 7168 / 10
    assert (calls["ibv_open_device"], calls["_ibv_query_gid_ex"]) == (16, 8 * 16)


@pytest.mark.parametrize(
    "fault, finding",
    [
        ("corrupts", "data-mismatch"),
        ("crashes", "worker-failed"),
        pytest.param("hangs", "peermem-deadlock", marks=pytest.mark.full),
    ],
)
def test_one_bad_pair_is_named_and_the_others_are_proved(simulate, fault, finding):
    result = simulate(behaving(server(4), "mlx5_2", **{fault: 1})).check()
    assert result.outcome == ["faulty", f"error {finding} {THIRD}"]
    statuses = {(it["nic"], it["status"] == "ok") for it in result.transfers("peer-memory")}
    assert statuses == {(f"mlx5_{n}", n != 2) for n in range(4)}


def test_an_adapter_that_crashes_the_worker_does_not_cost_a_measurement_its_other_rails(simulate):
    result = simulate(behaving(server(4), "mlx5_2", crashes=1)).transfer("--path", "peer-memory")
    assert result.outcome == ["faulty", f"error worker-failed {THIRD}"]
    measured = [
        (it["nic"], it["direction"]) for it in result.transfers("peer-memory") if it["gbps"] > 0
    ]
    healthy = [(f"mlx5_{n}", way) for n in (0, 1, 3) for way in ("in", "out")]
    assert sorted(measured) == healthy


def test_nor_does_one_that_crashes_the_remote_worker(simulate):
    machines = roce(3, 1), behaving(roce(3, 2), "mlx5_2", crashes=1)
    result = simulate(*machines).transfer("--path", "peer-memory")
    assert result.outcome == ["faulty", f"error worker-failed node1:{THIRD}"]
    statuses = {(it["nic"], it["status"] == "ok") for it in result.transfers("peer-memory")}
    assert statuses == {(f"mlx5_{n}", n != 2) for n in range(3)}


def test_a_pod_without_devices_judges_the_whole_node(simulate):
    machine = given(changed(server(4), "mlx5_2", gbps=100), KUBERNETES_SERVICE_HOST="10.96.0.1")
    simulation = simulate(machine)
    shutil.rmtree(simulation.folder / "node0/dev/infiniband")
    result = simulation.check("--node")
    assert result.alarms == ["error port-rate-low mlx5_2:1"]
    assert (result.status, len(result.report["pairs"]), simulation.calls) == (1, 4, {})
