"""`cluster` under Open MPI 4 and 5."""

import pytest
from lab import fabric, guest, host, scenarios
from lost_ranks import assert_names_lost_rank, with_stopped_rank
from network import on_roce, subjects
from promises import assert_keys_kept
from steps import CORRUPT, guest_of, in_guest

QUICKLY = "--duration 0.01"


@pytest.mark.full
def test_mpirun_finds_the_bad_node():
    cluster = f"mpirun -H node0:2,node1,node2 --bind-to none peermem-check cluster {QUICKLY}"
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=3, memory_mib=512, timeout=1200),
        alone="peermem-check cluster",
        healthy=f"{cluster} --path dma-buf",
        planted=f"ssh node1 '{CORRUPT.format(1)}'; {cluster} --json",
    )
    assert steps["alone"].status == 2 and "mpirun" in steps["alone"].output
    text = steps["healthy"].succeeded()
    assert text.count("Verdict: gpudirect") == 1 and "3 nodes, 3 rounds, 6 transfers" in text
    planted = steps["planted"]
    assert_keys_kept("cluster", planted.report)
    assert planted.outcome[:3] == [1, "faulty", "error data-mismatch"]
    assert planted.report["located"] == [
        {"host": "node1", "nic": "rxe0", "direction": None, "symptom": "wrong-bytes"}
    ]
    assert subjects(planted, "data-mismatch") == ["node1", "node1:0000:00:04.0/rxe0"]
    assert [node["rails"][0]["out_gbps"] > 0 for node in planted.report["nodes"]] == [
        True,
        False,
        True,
    ]


@pytest.mark.full
def test_mpirun_ends_soon_after_a_rank_has_stopped():
    cluster = "mpirun -H node0,node1,node2 --bind-to none peermem-check cluster --duration 2 --json"
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=3, memory_mib=512, timeout=1200),
        **{name: with_stopped_rank(name, cluster) for name in ("node2", "node0")},
    )
    for host_name, step in steps.items():
        assert_names_lost_rank(step, host_name)


def test_our_pmix_declarations_match_the_real_header():
    with fabric.tools().scratch() as root:
        for source in ("userspace/cluster/pmix_abi.hpp", "tests/guests/pmix_abi_check.cc"):
            root.copy_in(host.CHECKOUT / source, f"/tmp/{source.rpartition('/')[2]}")
        flags = root.run("pkg-config", "--cflags", "pmix").split()
        root.run("g++", "-std=c++20", "-fsyntax-only", *flags, "/tmp/pmix_abi_check.cc")


@pytest.mark.full
def test_nodes_that_lack_something():
    cluster = f"mpirun -H node0,node1,node2 --bind-to none peermem-check cluster {QUICKLY} --json"
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=3, memory_mib=512, timeout=1800),
        prepare="modprobe -a peermem sch_prio sch_netem cls_u32; ssh node1 modprobe peermem",
        unloaded=f"{cluster} --require peer-memory",
        required=f"ssh node2 modprobe peermem; {cluster} --require peer-memory",
        no_such_nic=f"{cluster} --nic mlx5_9",
        dropped=on_roce("netem loss 100%", cluster),
        corrupt=f"""ssh node1 '{CORRUPT.format(1)}'; {cluster} >/dev/null 2>&1 || :
            ssh node1 '{CORRUPT.format(0)}; peermem-check --passive --json'""",
        no_adapter=f"ssh node2 rdma link delete rxe0; {cluster}",
    )
    assert steps["unloaded"].outcome[:3] == [1, "faulty", "error peermem-not-loaded"]
    assert subjects(steps["unloaded"], "peermem-not-loaded") == ["node2:nvidia_peermem"]
    assert steps["unloaded"].report["located"] == []
    assert steps["required"].outcome == [0, "gpudirect"]
    assert {node["path"] for node in steps["required"].report["nodes"]} == {"peer-memory"}
    assert (
        steps["no_such_nic"].status == 2
        and "no node has the RDMA device" in steps["no_such_nic"].output
    )
    assert steps["dropped"].outcome == [1, "faulty", "error roce-unreachable"]
    assert subjects(steps["dropped"], "roce-unreachable") == ["node0"]
    assert steps["corrupt"].outcome == [1, "faulty", "error proof-failed"]
    assert steps["no_adapter"].outcome[:4] == [
        1,
        "faulty",
        "error no-rdma-device",
        "error hardware-missing",
    ]
    assert subjects(steps["no_adapter"], "hardware-missing") == ["node2"]


@pytest.mark.full
@pytest.mark.longest
def test_twenty_runs_of_eight_ranks_under_open_mpi_5():
    machine = guest_of(
        scenarios.healthy("6.12"),
        nodes=8,
        memory_mib=384,
        checks=guest.MemoryChecks.NONE,
        timeout=7200,
    )
    machine.trees = [fabric.open_mpi_5().files, *machine.trees]
    hosts = ",".join(f"node{node}" for node in range(8))
    run = f"timeout 600 {fabric.MPIRUN_5} -H {hosts} --bind-to none peermem-check cluster --path dma-buf --json"
    steps = in_guest(
        machine,
        version=f"{fabric.MPIRUN_5} --version",
        **{f"run {number}": f"{run} {QUICKLY}" for number in range(20)},
    )
    assert steps.pop("version").succeeded().startswith("mpirun (Open MPI) 5.")
    for step in steps.values():
        assert step.outcome[:2] == [0, "gpudirect"]
        assert (len(step.report["nodes"]), step.report["rounds"] >= 3) == (8, True)
