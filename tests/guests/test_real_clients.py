"""Real UCX and NCCL find the route to GPU memory that the tool says they will."""

import re

import pytest
from lab import clients, scenarios
from steps import AS_NOBODY, NO_DMA_BUF, connectx_guest, guest_of, in_guest

pytestmark = pytest.mark.full

LOAD = "modprobe peermem"
# As OFED shows a client on kernels before 6.6.
MEMORY_PEERS = """mount -t tmpfs none /sys/kernel/mm; mkdir -p /sys/kernel/mm/memory_peers/nv_mem
    cp /sys/module/nvidia_peermem/version /sys/kernel/mm/memory_peers/nv_mem"""
# How each is set up, and the route that the newest releases must take there.
MACHINES = {
    "neither": (NO_DMA_BUF, "none"),
    "module": (f"{NO_DMA_BUF}; {LOAD}", "peer-memory"),
    "module-before-6.6": (f"{NO_DMA_BUF}; {LOAD}; {MEMORY_PEERS}", "peer-memory"),
    "dma-buf": (":", "dma-buf"),
    "both": (LOAD, "dma-buf"),
}
COUNTS = """echo counts $(cat /sys/module/nvidia_peermem/parameters/registrations 2>/dev/null || echo 0) \
    $(cat /sys/kernel/debug/gpu/dma_buf_maps)"""


def numbers(release):
    return [int(part) for part in release.split(".")]


def predicted(report, name, release):
    rows = (row for row in report["detection"] if name.startswith(row["library"].lower()))
    return next(row["route"] for row in rows if numbers(row["since"] or "0") <= numbers(release))


def taken(output):
    """By what the kernel has seen, not by what the client says."""
    before, after = (line.split()[1:] for line in output.splitlines() if line.startswith("counts"))
    used = [
        route
        for route, *counts in zip(("peer-memory", "dma-buf"), before, after)
        if len(set(counts)) > 1
    ]
    return " and ".join(used) or "none"


def with_clients(guest_with=guest_of, **settings):
    machine = guest_with(scenarios.healthy("6.12"), memory_mib=2048, timeout=1800, **settings)
    machine.trees = [*clients.built().stack()[:-1], clients.new_rdma_core().files, *machine.trees]
    return machine


@pytest.mark.parametrize("machine", MACHINES)
def test_clients_do_what_is_predicted(machine):
    preparation, best_route = MACHINES[machine]
    steps = in_guest(
        with_clients(),
        check=f"{preparation}; peermem-check --passive --json",
        **{name: f"{COUNTS}; {clients.command(name)}; {COUNTS}" for name in clients.NAMES},
        left="cat /sys/kernel/debug/gpu/live_{pins,mappings}",
    )
    routes = {}
    for name in clients.NAMES:
        output = steps[name].succeeded()
        routes[name] = taken(output)
        assert routes[name] == predicted(
            steps["check"].report, name, clients.release_in(output)
        ), name
        if name.startswith("nccl"):
            assert "via NET/IB/0" in output and ("GDRDMA" in output) == (routes[name] != "none")
    assert routes["ucx-1.20.1"] == routes["nccl-sid"] == best_route
    assert steps["left"].succeeded().split() == ["0", "0"]


def on_mlx5(name, transport="verbs"):
    return clients.command(name, port="mlx5_0:1", transport=transport, interface="lo")


@pytest.mark.parametrize("adapter", ["connectx", "connectx-roce"])
def test_ucx_moves_gpu_memory_through_mlx5(adapter):
    ucx = "ucx-1.20.1"
    runs = {
        "dma-buf by verbs": on_mlx5(ucx),
        "dma-buf by mlx5": on_mlx5(ucx, "mlx5"),
        "peer-memory by verbs": f"{LOAD}; UCX_CUDA_COPY_DMABUF=no {on_mlx5(ucx)}",
        "peer-memory by mlx5": f"UCX_CUDA_COPY_DMABUF=no {on_mlx5(ucx, 'mlx5')}",
    }
    steps = in_guest(
        with_clients(connectx_guest, adapter=adapter),
        **{name: f"{COUNTS}; {run}; {COUNTS}; connectx gpu-kib" for name, run in runs.items()},
        corrupt=f"connectx corrupt 1; {on_mlx5(ucx)}",
    )
    moved = [0]
    for name in runs:
        assert taken(steps[name].succeeded()) == name.split()[0]
        moved.append(int(steps[name].output.split()[-1]))
        assert moved[-1] >= moved[-2] + 1024
    assert steps["corrupt"].status == 1 and "memcmp(sent, received" in steps["corrupt"].output


def test_without_on_demand_paging_clients_have_no_gpudirect_until_the_remedy_is_applied():
    names = ["ucx-1.20.1", "nccl-sid"]
    remedy = "export NCCL_DMABUF_ENABLE=0 UCX_CUDA_COPY_DMABUF=no"
    steps = in_guest(
        with_clients(connectx_guest, hardware={"switches": ["no-on-demand-paging"]}),
        check="peermem-check --json",
        ucx=f"connectx gpu-kib; {on_mlx5(names[0])}; connectx gpu-kib",
        nccl=on_mlx5(names[1]),
        **{f"mended {name}": f"{remedy}; {COUNTS}; {on_mlx5(name)}; {COUNTS}" for name in names},
    )
    assert steps["check"].outcome == [0, "gpudirect", "warning dma-buf-unavailable"]
    assert remedy in steps["check"].report["findings"][0]["fix"][0]
    gpu_kib_before, *_, gpu_kib_after = steps["ucx"].succeeded().splitlines()
    assert gpu_kib_after == gpu_kib_before
    assert steps["nccl"].status == 1 and "ibv_reg_dmabuf_mr failed" in steps["nccl"].output
    for name in names:
        assert taken(steps[f"mended {name}"].succeeded()) == "peer-memory"


def test_ucx_notices_wrong_bytes():
    corrupt = "echo 1 >/sys/module/ib_peer_core/parameters/corrupt"
    steps = in_guest(
        with_clients(), ucx=f"{NO_DMA_BUF}; {LOAD}; {corrupt}; {clients.command('ucx-1.20.1')}"
    )
    assert steps["ucx"].status == 1 and "memcmp(sent, received" in steps["ucx"].output


def test_explain_reads_what_broken_clients_print():
    nccl, ucx = clients.command("nccl-sid"), clients.command("ucx-1.20.1")
    blocked = "echo 1 >/sys/module/ib_peer_core/parameters/blocked"
    # The last stays broken.
    jobs = {
        "healthy": f"{NO_DMA_BUF}; {LOAD}; {nccl}",
        "socket-ifname-wrong": nccl.replace("IFNAME=rdma0", "IFNAME=eth9"),
        "gid-index-wrong": f"NCCL_IB_GID_INDEX=9 {nccl}",
        "memlock": f"ulimit -l 64; {AS_NOBODY} env {nccl}",
        "ucx-selection-wrong": ucx.replace("rxe0:1", "mlx5_9:1"),
        "p2p-path-blocked": f"{blocked}; {ucx}",
    }
    explained = (
        "({}) >/tmp/log 2>&1 || :; tr -d '{{' </tmp/log; peermem-check explain --json /tmp/log"
    )
    steps = in_guest(with_clients(), **{name: explained.format(job) for name, job in jobs.items()})
    healthy = steps.pop("healthy")
    assert "passed with" in healthy.succeeded()
    assert all(finding.startswith("info") for finding in healthy.findings)
    assert {name: step.findings[0] for name, step in steps.items()} == {
        name: f"error {name}" for name in steps
    }


@pytest.mark.parametrize("name", [name for name in clients.NAMES if name.startswith("nccl")])
def test_the_route_that_nccl_reports_is_the_one_in_its_log(name):
    """A collective needs a GPU, so each job ends at its first kernel, with all of its channels connected."""
    tool = f"peermem-check nccl --json --size 1M --log /tmp/log --library {clients.PREFIX}/{name}"
    job = f"{clients.command(name, tool)} {{}} || :; cat /tmp/log"
    steps = in_guest(
        with_clients(),
        tcp=job.format("-x NCCL_IB_DISABLE=1"),
        staged=f"{NO_DMA_BUF}; {job.format('')}",
        direct=f"{LOAD}; {MEMORY_PEERS}; {job.format('')}",
    )
    expected = {
        "tcp": ("Socket", ["rdma0"], "nccl-socket-fallback"),
        "staged": ("IB", ["rxe0"], "nccl-host-staging"),
        "direct": ("IB", ["rxe0"], None),
    }
    for step_name, (network, adapters, fallback) in expected.items():
        step = steps[step_name]
        nccl = step.report["nccl"]
        route = nccl["route"]
        channels = re.findall(rf"NCCL INFO Channel .* via NET/{network}/0(.*)", step.output)
        direct = sum("GDRDMA" in channel for channel in channels)
        assert (route["network"], route["adapters"]) == (network, adapters)
        assert (route["gpudirect_channels"], route["staged_channels"]) == (
            direct,
            len(channels) - direct,
        )
        assert channels and route["gpudirect"] == (fallback is None)
        assert route["bootstrap_interface"] == "rdma0"
        assert f"NCCL version {nccl['nodes'][0]['version']}" in step.output
        names = {finding["id"] for finding in step.report["findings"]}
        assert names & {"nccl-socket-fallback", "nccl-host-staging"} == {fallback} - {None}
        assert (step.report["verdict"], nccl["cure"]) == ("faulty", [])
