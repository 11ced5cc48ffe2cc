"""`transfer` and `cluster`, in one guest and between several."""

import pytest
from lab import fabric, host, scenarios
from steps import NO_DMA_BUF, guest_of, in_guest, in_scenario

TRANSFER = "peermem-check transfer --json"
TO_NODE1 = f"{TRANSFER} node1"
QUICKLY = "--duration 0.01"
CORRUPT = "echo {} >/sys/module/ib_peer_core/parameters/corrupt"
# It also leaves the guests the CPU for a second ssh, which a transfer at full rate does not.
SLOWLY = "tbf rate 3mbit burst 16k limit 2m"
LONGER_THAN_4096 = "match u16 0x1000 0x1000 at 2"
# One connection serves every later ssh, which saves a login each time.
SHARE_LOGINS = """printf 'ControlPath /run/ssh-%%h\\nControlMaster auto\\nControlPersist yes\\n' >>/etc/ssh/ssh_config
    ssh node1 peermem-check load >/dev/null 2>&1; peermem-check load; modprobe -a sch_prio sch_netem sch_tbf cls_u32"""


def on_roce(discipline, command, only=""):
    """Runs a command while the RoCE packets that this node sends, and no others, pass through a queue."""
    return f"""tc qdisc add dev rdma0 root handle 1: prio priomap {'0 ' * 16}
        tc filter add dev rdma0 parent 1: u32 match ip dport 4791 0xffff {only} flowid 1:3
        tc qdisc add dev rdma0 parent 1:3 handle 3: {discipline}
        trap 'tc qdisc del dev rdma0 root' EXIT; {command}"""


def during_a_soak(action, options="--path host"):
    return f"""rm -f /tmp/progress; {TO_NODE1} {options} --direction out --duration 30 2>/tmp/progress &
        until grep -qs verified /tmp/progress; do kill -0 $!; sleep 0.5; done; {action}; wait $!"""


def proved(step, *keys):
    transfers = step.report["transfers"]
    for transfer in transfers:
        assert transfer["status"] == "ok" and transfer["bytes_verified"] == transfer["bytes"] > 0
    return {tuple(transfer[key] for key in keys) for transfer in transfers}


def subjects(step, id):
    return [finding["subject"] for finding in step.report["findings"] if finding["id"] == id]


def test_every_path_operation_and_allocation_in_loopback():
    steps = in_scenario(
        "healthy",
        unloaded=f"{TRANSFER} {QUICKLY}",
        required=f"{TRANSFER} {QUICKLY} --path peer-memory",
        everything=f"peermem-check load >/dev/null; {TRANSFER} {QUICKLY} --op write,read,send --alloc plain,vmm",
        sizes=f"{TRANSFER} {QUICKLY} --path dma-buf --op send --size 1,1000,2K:8K,300001 --queues 2 --direction in",
        latency=f"{TRANSFER} --path host --latency --op write,read --duration 1",
        text=f"peermem-check transfer {QUICKLY} --path dma-buf --mtu 512 --sl 3 --tc 106",
        no_gid=f"{TRANSFER} --path host --gid-index 9",
        no_dma_buf=f"{NO_DMA_BUF}; {TRANSFER} {QUICKLY}",
        pins="cat /sys/kernel/debug/gpu/live_{pins,mappings,buffers}",
    )
    assert steps["unloaded"].outcome == [0, "gpudirect", "warning peermem-not-loaded"]
    assert steps["required"].outcome == [1, "faulty", "error peermem-not-loaded"]
    assert steps["everything"].outcome == [0, "gpudirect"]
    kinds = [(path, alloc) for path in ("peer-memory", "dma-buf") for alloc in ("plain", "vmm")]
    assert proved(steps["everything"], "path", "alloc", "op", "direction") == {
        (*kind, op, direction)
        for kind in [*kinds, ("pinned-host", "plain"), ("host", "plain")]
        for op in ("write", "read", "send")
        for direction in ("in", "out")
    }
    sizes = {size for path, size in proved(steps["sizes"], "path", "size") if path == "dma-buf"}
    assert sizes == {1, 1000, 2048, 4096, 8192, 300001}
    for transfer in steps["latency"].report["transfers"]:
        times = transfer["latency_us"]
        assert 0 < times["p50"] <= times["p99"] <= times["p99.9"] <= times["max"]
    text = steps["text"].succeeded()
    assert "GID 1, MTU 512, P_Key 0xffff, SL 3, TC 106" in text and " GB/s" in text
    assert "through copies, since cuModuleLoadData: CUDA_ERROR_JIT_COMPILER_NOT_FOUND" in text
    assert steps["no_gid"].outcome == [1, "faulty", "error gid-index-wrong"]
    assert steps["no_dma_buf"].outcome == [0, "gpudirect", "info dma-buf-unavailable"]
    assert steps["pins"].succeeded().split() == ["0", "0", "0"]


def test_two_nodes():
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2, timeout=1200),
        prepare=SHARE_LOGINS,
        healthy=f"{TO_NODE1} {QUICKLY} --op write,read,send",
        unequal=f"""ssh node1 ip link set rdma0 mtu 1500; trap 'ssh node1 ip link set rdma0 mtu 9000' EXIT
            NCCL_IB_TC=106 {TO_NODE1} {QUICKLY} --path host --rsh 'ssh -T {{}} env' --agent /usr/bin/peermem-check""",
        corrupt=f"""ssh node1 '{CORRUPT.format(1)}'; trap "ssh node1 '{CORRUPT.format(0)}'" EXIT
            {TO_NODE1} {QUICKLY} --path peer-memory""",
        slow=on_roce(SLOWLY, f"{TO_NODE1} --path host --duration 2"),
        small_switch=on_roce("netem loss 100%", f"{TO_NODE1} --path host", LONGER_THAN_4096),
        cut=on_roce(
            "pfifo",
            during_a_soak(
                "tc qdisc replace dev rdma0 parent 1:3 netem loss 100%", "--path dma-buf"
            ),
        ),
        killed=on_roce(SLOWLY, during_a_soak("ssh node1 pkill -KILL peermem-worker")),
        missing=f"{TO_NODE1} --agent /opt/none",
        orphaned=f"""{during_a_soak("kill -KILL $!")} || :
            ssh node1 'timeout 20 sh -c "while pgrep peermem-worker; do sleep 1; done"'""",
    )
    steps["prepare"].succeeded()
    assert steps["healthy"].outcome == [0, "gpudirect"]
    assert len(proved(steps["healthy"], "path", "op", "direction")) == 4 * 3 * 2
    assert steps["healthy"].report["far"]["counters"] and steps["healthy"].report["counters"]

    unequal = steps["unequal"]
    assert unequal.outcome == [
        0,
        "host-memory",
        "warning mtu-mismatch",
        "warning mtu-small",
        "warning hosts-differ",
    ]
    assert subjects(unequal, "mtu-small") == ["node1:rxe0:1"]
    route = unequal.report["transfers"][0]["route"]
    assert (route["mtu"], route["tc"]) == (1024, 106)

    assert steps["corrupt"].outcome == [1, "faulty", "error data-mismatch"]
    assert subjects(steps["corrupt"], "data-mismatch") == ["node1:0000:00:04.0/rxe0"]
    # How fast the free direction is depends on the host's load.
    slow, free = (transfer["gbps"] for transfer in steps["slow"].report["transfers"])
    assert 0 < slow < 0.004 and free > slow
    assert steps["slow"].outcome == [
        0,
        "host-memory",
        *["warning rates-unequal"] * (free >= 8 * slow),
    ]
    assert steps["small_switch"].outcome == [1, "faulty", "error mtu-mismatch"]
    assert steps["cut"].outcome == [1, "faulty", "error roce-unreachable"]
    for name in ("killed", "missing"):
        assert steps[name].outcome == [1, "faulty", "error peer-unreachable"]
    assert "/opt/none: No such file" in steps["missing"].report["findings"][0]["evidence"][0]
    steps["orphaned"].succeeded()


@pytest.mark.full
def test_a_peer_that_hangs_or_is_gone():
    steps = in_guest(
        guest_of(scenarios.healthy("6.1"), nodes=2),
        hung=on_roce(SLOWLY, during_a_soak("ssh node1 pkill -STOP peermem-worker")),
        gone=during_a_soak("ip link set rdma0 down"),
        dead=f"ip link set rdma0 up; {TRANSFER} 10.0.0.9",
    )
    for step in steps.values():
        assert step.outcome[:3] == [1, "faulty", "error peer-unreachable"]
    assert "said nothing for 15 s" in steps["hung"].report["findings"][0]["evidence"][0]


@pytest.mark.full
def test_large_messages_on_a_slow_link_are_no_fault():
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2),
        large=f"{TO_NODE1} --path dma-buf --op read --size 8M",
    )
    assert steps["large"].outcome[:2] == [0, "gpudirect"], steps["large"].output
    assert proved(steps["large"], "path", "size") >= {("dma-buf", 8 << 20)}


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


def test_our_pmix_declarations_match_the_real_header():
    with fabric.tools().scratch() as root:
        for source in ("userspace/cluster/pmix_abi.hpp", "tests/guests/pmix_abi_check.cc"):
            root.copy_in(host.CHECKOUT / source, f"/tmp/{source.rpartition('/')[2]}")
        flags = root.run("pkg-config", "--cflags", "pmix").split()
        root.run("g++", "-std=c++20", "-fsyntax-only", *flags, "/tmp/pmix_abi_check.cc")
