"""The real mlx5 drivers over the model of a ConnectX: what works, and what the model refuses."""

import re

import pytest
from lab import clients, scenarios
from steps import all_succeed, connectx_guest, in_guest, lab_run

CHECK = "peermem-check --json"
GPU_KIB = "connectx gpu-kib"
# The model carries far less than the rate that its port reports.
ANY_RATE = "--ignore bandwidth-low"
PERFTEST = """
perftest() {
    $SERVER "$@" -F -n 50 >/tmp/server.log 2>&1 &
    until "$@" -F -n 50 $HOST 2>/tmp/client.log; do kill -0 $! || { cat /tmp/*.log; false; }; sleep 0.5; done
    wait $!
}
"""


def perftest(*commands, server="", host="127.0.0.1"):
    runs = "".join(f"perftest {command}\n" for command in commands)
    return f"SERVER='{server}' HOST={host}\n{PERFTEST}{runs}"


def results_of_perftest(step):
    return re.findall(r"^ \d+ +\d+ +\d+\.\d+", step.succeeded(), re.M)


def verified(step):
    rows = step.report["transfers"]
    assert all(row["status"] == "ok" and row["bytes"] == row["bytes_verified"] > 0 for row in rows)
    return {(row["nic"], row["path"]) for row in rows}


def on_all_paths(*nics):
    return {(nic, path) for nic in nics for path in ("host", "peer-memory", "dma-buf")}


@pytest.mark.parametrize("kernel", [pytest.param("6.1", marks=pytest.mark.full), "6.12"])
def test_infiniband(kernel):
    steps = in_guest(
        connectx_guest(scenarios.healthy(kernel), kernel=kernel),
        check=CHECK,
        gpu_kib=GPU_KIB,
        data="mr-test data",
        revocable="rmmod nvidia_peermem; modprobe peermem persistent_api_support=0; mr-test data; mr-test races",
        perftest=perftest("ib_write_bw", "ib_read_bw", "ib_send_bw"),
        refused="connectx refused-commands",
        strictness="mr-test strictness",
    )
    all_succeed(steps)
    assert steps["check"].outcome == [0, "gpudirect"]
    assert verified(steps["check"]) == on_all_paths("mlx5_0")
    # Each path has moved 8 MiB through the IOMMU to or from the GPU's BAR.
    assert int(steps["gpu_kib"].output) == 2 * 8192
    assert len(results_of_perftest(steps["perftest"])) == 3
    assert int(steps["refused"].output) == 0


@pytest.mark.longest
def test_a_roce_pair():
    transfer = f"peermem-check transfer node1 --json --queues 1 {ANY_RATE}"
    steps = in_guest(
        connectx_guest(scenarios.healthy("6.12"), "connectx-roce", nodes=2),
        load="ssh node1 modprobe peermem & modprobe peermem; wait $!",
        healthy=f"{transfer} --op write,read,send --duration 2s",
        perftest=perftest("ib_write_bw -x 3", server="ssh node1", host="node1"),
        link_lost=f"""ssh node1 'connectx after-gpu-kib 512; connectx link-down 1'
            {transfer} --path dma-buf --duration 30s""",
        nothing_remembered="! ssh node1 test -e /var/lib/peermem/failed-proofs",
    )
    assert steps["healthy"].outcome[:2] == [0, "gpudirect"]
    assert verified(steps["healthy"]) >= on_all_paths("mlx5_0")
    assert len(results_of_perftest(steps["perftest"])) == 1
    assert steps["link_lost"].outcome[:4] == [
        1,
        "faulty",
        "error link-errors",
        "error roce-unreachable",
    ]
    assert "The link went down" in steps["link_lost"].report["findings"][1]["summary"]
    steps["nothing_remembered"].succeeded()


@pytest.mark.full
def test_perftest_with_every_operation_and_late_completions():
    runs = [
        "ib_write_lat",
        "ib_read_lat",
        "ib_send_lat -c UD",
        "ib_send_bw -e",
        "ib_send_bw --use-srq",
    ]
    runs += ["ib_atomic_bw", "ib_atomic_lat -A CMP_AND_SWAP", "ib_write_bw -q 2 -l 10 -Q 10 -s 64"]
    steps = in_guest(
        connectx_guest(scenarios.healthy("6.12")),
        perftest=perftest(*runs),
        late=f"connectx latency-us 200; {CHECK}",
        late_data="mr-test data; mr-test strictness",
    )
    all_succeed(steps)
    assert len(results_of_perftest(steps["perftest"])) == len(runs)
    assert verified(steps["late"]) == on_all_paths("mlx5_0")


@pytest.mark.full
def test_several_adapters_in_several_guests():
    machine = connectx_guest(scenarios.healthy("6.12"), nodes=3, hardware={"adapter_count": 2})
    steps = in_guest(
        machine,
        transfer=f"peermem-check transfer node2 --json --path dma-buf --duration 2s --queues 1 {ANY_RATE}",
        cluster=f"mpirun --host node0,node1,node2 peermem-check cluster --json --duration 1s --queues 1 {ANY_RATE}",
    )
    assert {nic for nic, _ in verified(steps["transfer"])} == {"mlx5_0", "mlx5_1"}
    assert steps["cluster"].outcome[:2] == [0, "gpudirect"]


@pytest.mark.full
def test_data_direct():
    mainline = scenarios.prepare("6.12", scenarios.SCENARIOS["upstream"])
    machine = connectx_guest(mainline, hardware={"has_data_direct": True})
    machine.trees = [clients.new_rdma_core().files, *machine.trees]
    new = f"LD_LIBRARY_PATH={clients.RDMA_CORE}/lib"
    steps = in_guest(
        machine,
        old_library=CHECK,
        unused="connectx data-direct-kib",
        check=f"{new} {CHECK}",
        used="connectx data-direct-kib",
        bridge=f"{new} peermem-check run -- mr-test data",
        used_by_bridge="connectx data-direct-kib",
    )
    assert steps["old_library"].outcome[:2] == [3, "unproven"]
    assert steps["check"].outcome[:2] == [0, "gpudirect"]
    steps["bridge"].succeeded()
    unused, used, more = (int(steps[name].output) for name in ("unused", "used", "used_by_bridge"))
    assert (unused, used) == (0, 8192) and more > used


@pytest.mark.full
@pytest.mark.parametrize(
    "scenario, status, first",
    [
        ("blocked", 1, "p2p-path-blocked"),
        ("corrupt", 1, "data-mismatch"),
        ("gb10", 0, "gpudirect-unsupported"),
    ],
)
def test_run_plays_the_scenarios_on_the_model(scenario, status, first):
    result = lab_run("--adapter", "connectx-roce", "--scenario", scenario, "--", *CHECK.split())
    assert result.returncode == status, result.stdout + result.stderr
    assert re.search(r'"id": ?"([^"]+)"', result.stdout)[1] == first
