"""`nccl` on machines as sites set them up: plug-ins, NVLink, lazy connection, valid settings and Python's NCCL."""

import os

import pytest
from servers import behaving, gb200, roce
from simulator import FAKES
from test_nccl import BOTH_HALVES, COLLECTIVES, finding, servers, sparks
from trees import given

full = pytest.mark.full
HPC_X = "NCCL RDMA Plugin v10"
DATA_DIRECT = ",".join(f"mlx5_{index}_dma" for index in range(4))


def rack(**faults):
    settings = {
        "version": 22903,
        "has_nvswitch": 1,
        "nvlink_domain": "5f.a3",
        "adapters": DATA_DIRECT,
        **faults,
    }
    return [behaving(gb200(), "nccl", **settings) for _ in range(2)]


@full
def test_nvidias_plugin_names_its_adapters(simulate):
    result = simulate(*sparks(plugin=HPC_X)).nccl()
    assert result.outcome == ["host-memory"]
    assert result.report["nccl"]["route"]["adapters"] == BOTH_HALVES
    result = simulate(*servers(2, adapters="mlx5_0", plugin=HPC_X)).nccl()
    assert result.outcome == ["unproven", "warning nccl-rail-unused NCCL"]


def test_one_slow_call_does_not_stop_the_growth(simulate):
    simulation = simulate(behaving(roce(1), "nccl", ring_connect_milliseconds=260))
    result = simulation.transfer("--size=8M", command="nccl")
    assert {row["bytes"] for row in result.report["nccl"]["collectives"]} == {8 << 20}


@full
def test_connecting_is_progress_and_retrying_is_not(simulate):
    slow = behaving(roce(1), "nccl", peer_connect_steps=30)
    assert simulate(slow).nccl("--stall=1").report["nccl"]["outcome"] == "passed"
    stuck = behaving(slow, "nccl", only_retries=1)
    assert simulate(stuck).nccl("--stall=1").report["nccl"]["outcome"] == "hung"


@full
def test_a_long_ib_timeout_is_waited_for(simulate):
    machine = behaving(roce(1), "nccl", dead_adapters="mlx5_0", retry_milliseconds=50000)
    result = simulate(machine).nccl("-x", "NCCL_IB_TIMEOUT=21")
    assert result.report["nccl"]["outcome"] == "failed" and "status=12" in result.text


@full
def test_nvlink_that_is_turned_off_is_the_cause_of_a_low_rate(simulate):
    assert simulate(*servers(2, has_nvswitch=1)).nccl().outcome == ["gpudirect"]
    simulation = simulate(*servers(2, has_nvswitch=1, milliseconds=260))
    result = simulation.nccl("-x", "NCCL_P2P_DISABLE=1")
    assert result.outcome[:2] == ["faulty", "error nvlink-unused NCCL"]
    assert "NCCL_P2P_DISABLE=1" in finding(result, "nvlink-unused")["evidence"][0]
    assert finding(result, "bandwidth-low")["follows"]["id"] == "nvlink-unused"


@full
def test_a_rack_is_tested_over_the_network_and_over_nvlink(simulate):
    result = simulate(*rack()).nccl()
    job = result.report["nccl"]
    assert (result.outcome, job["mnnvl_outcome"]) == (["gpudirect"], "passed")
    assert job["route"]["data_direct_adapters"] == job["route"]["adapters"] != []
    assert [row["collective"] for row in job["mnnvl_collectives"]] == COLLECTIVES


@full
def test_a_rack_without_imex_fails_unless_nvlink_is_left_out(simulate):
    simulation = simulate(*rack(lacks_imex=1))
    assert simulation.nccl().outcome[:2] == ["faulty", "error nvlink-fabric-unready IMEX"]
    result = simulation.nccl("-x", "NCCL_MNNVL_ENABLE=0", form="text")
    assert result.status == 0 and "NVLink between nodes was turned off" in result.text


@full
def test_a_login_that_turns_mnnvl_off(simulate):
    machines = [given(machine, NCCL_MNNVL_ENABLE=0) for machine in rack()]
    assert simulate(*machines).nccl().outcome == ["unproven", "warning nvlink-unused MNNVL"]


def test_valid_settings_do_not_fail_a_healthy_machine(simulate):
    result = simulate(given(roce(1), NCCL_COMM_BLOCKING=0, NCCL_ALGO="Tree")).nccl()
    assert result.outcome == ["gpudirect", "warning job-misconfigured NCCL"]
    assert finding(result, "job-misconfigured")["evidence"] == ["NCCL_ALGO=Tree"]
    rows = result.report["nccl"]["collectives"]
    assert [row["collective"] for row in rows] == ["all-reduce", "all-to-all"]


@full
def test_separate_rails_do_not_fail_one_machine(simulate):
    result = simulate(behaving(roce(2), "nccl", rails_are_separate=1)).nccl()
    assert result.outcome == ["unproven", "warning path-unproven NCCL"]
    assert result.report["nccl"]["cure"] == []
    assert simulate(behaving(roce(2), "nccl", dead_adapters="mlx5_1")).nccl().status == 1


def install(packages):
    library = packages / "nvidia/nccl/lib/libnccl.so.2"
    library.parent.mkdir(parents=True)
    library.write_bytes(FAKES.read_bytes())
    return str(library)


def interpreter(prefix, name="python3.12"):
    """It cannot be run, and need not be."""
    program = prefix / "bin" / name
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    (program.parent / "python3").symlink_to(name)
    return program


def library_of(result):
    return result.report["nccl"]["nodes"][0]["library"]


def test_the_library_of_the_python3_on_the_path(simulate, tmp_path):
    venv = tmp_path / "venv"
    (venv / "bin").mkdir(parents=True)
    (venv / "bin/python3").symlink_to(interpreter(tmp_path / "usr"))
    (venv / "pyvenv.cfg").write_text("include-system-site-packages = false\n")
    install(tmp_path / "usr/lib/python3.12/site-packages")
    library = install(venv / "lib/python3.12/site-packages")
    machine = given(roce(1), PATH=f"{venv}/bin:{os.environ['PATH']}")
    assert library_of(simulate(machine).nccl()) == library


@full
@pytest.mark.parametrize(
    "packages", ["usr/local/lib/python3.12/dist-packages", ".local/lib/python3.12/site-packages"]
)
def test_the_library_of_a_named_interpreter(simulate, tmp_path, packages):
    program = interpreter(tmp_path / "usr")
    install(tmp_path / ".local/lib/python3.10/site-packages")
    library = install(tmp_path / packages)
    machine = given(roce(1), HOME=tmp_path, PATH=f"{os.environ['PATH']}:{program.parent}")
    simulation = simulate(machine)
    assert library_of(simulation.nccl("--library", program)) == library
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    result = simulation.nccl("--library", program)
    assert "is a script" in finding(result, "nccl-unavailable")["evidence"][0]
    assert not (tmp_path / "ran").exists()


def test_a_wrong_element_is_remembered_until_nccl_passes(simulate):
    simulation = simulate(behaving(roce(1), "nccl", culprit=1, culprit_corrupts="small-all-reduce"))
    result = simulation.nccl()
    assert result.outcome[:2] == ["faulty", "error data-mismatch rank 0"]
    assert "all-reduce of 8 KiB" in finding(result, "data-mismatch")["evidence"][0]
    assert simulation.check("--no-load").outcome == ["faulty", "error proof-failed NCCL"]
    (simulation.folder / "node0/sys/simulated/nccl/culprit").unlink()
    assert simulation.nccl().outcome == ["gpudirect"]
    assert simulation.check("--passive").status == 0


@full
def test_a_wrong_element_between_two_machines_is_held_against_neither(simulate):
    simulation = simulate(*servers(culprit=1, culprit_corrupts="all-reduce"))
    assert (
        "sudo peermem-check nccl --library" in finding(simulation.nccl(), "data-mismatch")["fix"][0]
    )
    assert not list(simulation.folder.glob("node*/var/lib/peermem/failed-proofs"))


@full
def test_a_pass_clears_the_record_of_the_remote_machine(simulate):
    simulation = simulate(*servers(culprit=1, culprit_corrupts="all-reduce"))
    simulation.run("nccl", "--size=1M", "--duration=0.02")
    local, remote = (simulation.folder / f"node{n}/var/lib/peermem/failed-proofs" for n in (0, 1))
    local.rename(remote)
    for culprit in simulation.folder.glob("node*/sys/simulated/nccl/culprit"):
        culprit.unlink()
    assert simulation.nccl().outcome == ["gpudirect"] and not remote.exists()
