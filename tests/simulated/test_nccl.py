"""`nccl` over a fake libnccl: what it verifies, what it makes of the route, and how it narrows a failure down."""

import pytest
from servers import behaving, dgx_spark, roce
from simulator import ENTER
from tool import PROGRAM
from trees import ISOLATING, given, server

full = pytest.mark.full
BOTH_HALVES = ["roceP2p1s0f0", "rocep1s0f0"]
COLLECTIVES = ["all-reduce", "all-gather", "all-to-all"]


def sparks(**faults):
    return [behaving(dgx_spark(host), "nccl", lacks_gpudirect=1, **faults) for host in (1, 2)]


def servers(pairs=1, **faults):
    return [behaving(roce(pairs, host), "nccl", **faults) for host in (1, 2)]


def reruns(result):
    return [(rerun["setting"], rerun["outcome"]) for rerun in result.report["nccl"]["reruns"]]


def finding(result, name):
    return next(finding for finding in result.report["findings"] if finding["id"] == name)


def test_four_ranks_on_two_servers(simulate, tmp_path):
    result = simulate(*servers(2)).nccl("--log", tmp_path / "log")
    job = result.report["nccl"]
    assert (result.status, result.outcome, job["ranks"]) == (0, ["gpudirect"], 4)
    assert job["route"]["adapters"] == ["mlx5_0", "mlx5_1"] and job["route"]["gpudirect"]
    assert [node["version"] for node in job["nodes"]] == ["2.28.9"] * 2
    assert (tmp_path / "log").read_text().count("Init COMPLETE") == 4
    assert [row["collective"] for row in job["collectives"]] == COLLECTIVES
    for row, factor in zip(job["collectives"], (1.5, 0.75, 0.75)):
        assert row["algbw"] == pytest.approx((1 << 20) / row["seconds"] / 1e9)
        assert row["busbw"] == pytest.approx(factor * row["algbw"])
    assert [row["bytes"] >> 10 for row in job["small_all_reduces"]] == [8, 32, 128, 512]


def test_without_a_gpu_it_says_only_that(simulate):
    lab = simulate(server(0, others=1))
    result = lab.nccl(form="text")
    assert result.status == lab.nccl("--ignore", "no-gpu").status == 3
    assert "Next step:  Run peermem-check on a machine that has an NVIDIA GPU" in result.output
    assert "Ranks" not in result.output and "Free a GPU" not in result.output


@full
def test_one_gpu_gets_two_ranks(simulate):
    result = simulate(roce(1)).nccl(form="text")
    assert result.status == 0 and "2 on one machine, each as a node of its own" in result.text
    assert "two ranks share one GPU" in result.text


def test_sparks_pass_through_host_memory_on_both_halves(simulate):
    result = simulate(*sparks()).nccl()
    job = result.report["nccl"]
    assert (result.outcome, sorted(job["route"]["adapters"])) == (["host-memory"], BOTH_HALVES)
    # 1 MiB at 24.5 GB/s, and the latency of the ring's two steps.
    assert job["collectives"][0]["ceiling"] == pytest.approx(1048.576 / (42.8 + 48), rel=0.01)


@full
@pytest.mark.parametrize(
    "machines, setting, name",
    [
        (servers, "NCCL_NET=Socket", "nccl-socket-fallback"),
        (servers, "NCCL_NET_GDR_LEVEL=0", "nccl-host-staging"),
        (sparks, "NCCL_IB_HCA=rocep1s0f0", "nccl-rail-unused"),
    ],
)
def test_a_fallback_is_never_a_pass(simulate, machines, setting, name):
    simulation = simulate(*machines())
    result = simulation.nccl("-x", setting)
    assert (result.status, result.report["nccl"]["outcome"][:6]) == (3, "passed")
    assert finding(result, name)["severity"] == "warning"
    assert simulation.nccl("-x", setting, "--ignore", name).status == 3


@full
def test_a_slow_job_is_measured_beside_our_own_transfer(simulate):
    result = simulate(*sparks(milliseconds=260)).nccl()
    assert any(alarm.endswith("error bandwidth-low NCCL") for alarm in result.outcome)
    assert {row["rate"] for row in result.report["nccl"]["collectives"]} == {"low"}
    assert len(result.pairs("pinned-host")) == 2


@full
@pytest.mark.parametrize(
    "collective, element",
    [
        ("all-reduce", "rank 0 on node0 and 1 more: element 131071 is wrong"),
        ("all-gather", "rank 0 on node0 and 1 more: element 131071, from rank 1, is wrong"),
        ("all-to-all", "rank 1 on node1: element 131071, from rank 1, is wrong"),
    ],
)
def test_one_wrong_bit_is_found(simulate, collective, element):
    result = simulate(*servers(culprit=1, culprit_corrupts=collective)).nccl()
    assert result.status == 1
    assert finding(result, "data-mismatch")["evidence"] == [
        f"{element} in the {collective} of 1 MiB"
    ]


def test_a_hang_only_with_gpudirect(simulate):
    """Two H100 nodes stop after Init COMPLETE, because of ACS."""
    machines = servers(gpudirect_hangs=1)
    result = simulate(*machines).nccl("--stall", "1")
    assert reruns(result) == [("nothing changed", "hung"), ("NCCL_NET_GDR_LEVEL=0", "passed")]
    assert result.report["nccl"]["cure"] == ["export NCCL_NET_GDR_LEVEL=0"]
    # The simulated adapters are healthy, so our own transfer speaks against a blocked path.
    assert [alarm for alarm in result.outcome if "error" in alarm] == ["error nccl-failed NCCL"]
    assert "own transfer passes" in finding(result, "nccl-failed")["summary"]

    machines[1]["17:01.0"].acs = machines[1]["17:02.0"].acs = ISOLATING
    result = simulate(machines[0], behaving(machines[1], "mlx5_0", blocks=1)).nccl("--stall", "1")
    assert result.report["findings"][0]["id"] == "acs-redirect"
    assert finding(result, "nccl-failed")["follows"]["id"] == "acs-redirect"
    assert result.report["nccl"]["cure"] == ["export NCCL_NET_GDR_LEVEL=0"]


@pytest.mark.full
def test_an_interface_that_only_the_remote_login_gets_wrong(simulate):
    """Two Sparks report an internal error, and one account's environment differs."""
    local, remote = sparks()
    result = simulate(local, given(remote, NCCL_SOCKET_IFNAME="enp1s0f1np1")).nccl()
    assert result.outcome[1].startswith("error socket-ifname-wrong")
    assert "rank 1 on node1: ncclCommInitRank: internal error" in str(result.report["findings"])
    assert [outcome for _, outcome in reruns(result)] == ["failed", "passed"]
    assert result.report["nccl"]["cure"] == ["export NCCL_SOCKET_IFNAME='=enp1s0f0np0'"]


@full
def test_an_interface_that_does_not_reach_the_peer(simulate):
    result = simulate(*sparks(isolated_interfaces="eno1,enp1s0f0np0")).nccl()
    assert [outcome for _, outcome in reruns(result)] == ["failed", "failed", "passed"]
    assert result.report["nccl"]["cure"] == ["export NCCL_SOCKET_IFNAME='=enP2p1s0f0np0'"]
    assert "error socket-ifname-wrong NCCL_SOCKET_IFNAME" in result.outcome


@full
def test_one_dead_rail_of_three_is_left_out(simulate):
    result = simulate(*servers(3, dead_adapters="mlx5_1")).nccl()
    assert reruns(result)[2:] == [
        ("NCCL_IB_HCA='=mlx5_0'", "passed"),
        ("NCCL_IB_HCA='=mlx5_1'", "failed"),
        ("NCCL_IB_HCA='=mlx5_2'", "passed"),
        ("NCCL_IB_HCA='=mlx5_0,mlx5_2'", "passed"),
    ]
    assert result.report["nccl"]["cure"] == ["export NCCL_IB_HCA='=mlx5_0,mlx5_2'"]
    assert "roce-unreachable" in result.outcome[1]


@full
def test_tcp_is_the_last_resort(simulate):
    result = simulate(*sparks(dead_adapters=",".join(BOTH_HALVES))).nccl()
    assert reruns(result)[-1] == ("NCCL_NET=Socket", "passed, over TCP")
    assert (result.status, len(reruns(result))) == (1, 4)


@full
def test_a_failure_that_does_not_repeat_gets_no_cure(simulate):
    local, remote = servers()
    result = simulate(local, behaving(remote, "nccl", fails_once=1)).nccl()
    assert (reruns(result), result.report["nccl"]["cure"]) == ([("nothing changed", "passed")], [])
    assert result.outcome[:2] == ["faulty", "error rank-crashed rank 1"]


@full
def test_a_library_that_cannot_be_used(simulate):
    local, remote = servers()
    simulation = simulate(local, behaving(remote, "nccl", version=2708))
    for options, words in [
        ([], "rank 1 on node1: it has NCCL 2.7.8, but rank 0 has 2.28.9"),
        (["--library", "/absent/libnccl.so.2"], "No such file"),
        (["--library", simulation.folder / "lib/libnvidia-ml.so.1"], "file too short"),
    ]:
        result = simulation.nccl(*options)
        assert (result.status, reruns(result)) == (3, [])
        assert words in finding(result, "nccl-unavailable")["evidence"][0]


def test_the_python_environment_here_serves_the_remote_login_too(simulate, tmp_path):
    local, remote = servers()
    simulation = simulate(given(local, VIRTUAL_ENV=tmp_path), remote)
    library = tmp_path / "lib/python3.12/site-packages/nvidia/nccl/lib/libnccl.so.2"
    library.parent.mkdir(parents=True)
    library.write_bytes((simulation.folder / "lib/libnccl.so.2").read_bytes())
    nodes = simulation.nccl().report["nccl"]["nodes"]
    assert [node["library"] for node in nodes] == [str(library)] * 2


@pytest.mark.parametrize(
    "faults, outcome",
    [({}, "gpudirect"), pytest.param({"gpudirect_hangs": 1}, "faulty", marks=full)],
)
def test_a_cluster(simulate, faults, outcome):
    machines = [behaving(roce(1, host), "nccl", **faults) for host in (1, 2, 3)]
    result = simulate(*machines).cluster("--nccl", "--nccl-size=1M", "--stall=1")
    job = result.report["nccl"]
    assert (result.outcome[0], job["ranks"], len(result.report["nodes"])) == (outcome, 3, 3)
    assert job["cure"] == ["export NCCL_NET_GDR_LEVEL=0"] * len(faults)
    assert len(job["collectives"]) == (0 if faults else 3)


@full
def test_only_an_agent_that_was_started_for_it_opens_a_library(simulate, tmp_path):
    """As under a forced command in authorized_keys."""
    forced = tmp_path / "forced"
    forced.write_text(f"#!/bin/sh\nexec {PROGRAM} agent\n")
    forced.chmod(0o755)
    result = simulate(*servers()).run(
        "nccl", "node1", "--rsh", ENTER, "--agent", forced, "--size=1M"
    )
    assert result.status == 1 and "this agent was not started with --nccl" in result.text
