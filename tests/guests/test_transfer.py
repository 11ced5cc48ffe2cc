"""`transfer`, in one guest and between two."""

import re

import pytest
from lab import scenarios
from network import LONGER_THAN_4096, SHARE_LOGINS, SLOWLY, on_roce, subjects
from promises import assert_gauges_kept, assert_keys_kept
from steps import CORRUPT, NO_DMA_BUF, guest_of, in_guest, in_scenario

TRANSFER = "peermem-check transfer --json"
TO_NODE1 = f"{TRANSFER} node1"
QUICKLY = "--duration 0.01"


def during_a_soak(action, options="--path host"):
    return f"""rm -f /tmp/progress; {TO_NODE1} {options} --direction out --duration 30 2>/tmp/progress &
        until grep -qs verified /tmp/progress; do kill -0 $!; sleep 0.5; done; {action}; wait $!"""


def proved(step, *keys):
    transfers = step.report["transfers"]
    for transfer in transfers:
        assert transfer["status"] == "ok" and transfer["bytes_verified"] == transfer["bytes"] > 0
    return {tuple(transfer[key] for key in keys) for transfer in transfers}


def direct_paths(step):
    """The GPUDirect paths that were proved, as each end's."""
    passed = [transfer for transfer in step.report["transfers"] if transfer["status"] == "ok"]
    return {
        (t["path"], t["far"]["path"]) for t in passed if t["path"] in ("peer-memory", "dma-buf")
    }


def test_every_path_operation_and_allocation_in_loopback():
    steps = in_scenario(
        "healthy",
        unloaded=f"{TRANSFER} {QUICKLY}",
        required=f"{TRANSFER} {QUICKLY} --path peer-memory",
        everything=f"peermem-check load >/dev/null; {TRANSFER} {QUICKLY} --op write,read,send --alloc plain,vmm",
        sizes=f"{TRANSFER} {QUICKLY} --path dma-buf --op send --size 1,1000,2K:8K,300001 --queues 2 --direction in",
        latency=f"{TRANSFER} --path host --latency --op write,read --duration 1",
        text=f"peermem-check transfer {QUICKLY} --path dma-buf --mtu 512 --sl 3 --tc 106",
        gauges=f"peermem-check transfer {QUICKLY} --path host --format prometheus",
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
    assert_keys_kept("transfer --latency", steps["latency"].report)
    assert_gauges_kept("transfer", steps["gauges"].succeeded())
    text = steps["text"].succeeded()
    assert "GID 1, MTU 512, P_Key 0xffff, SL 3, TC 106" in text and " GB/s" in text
    assert "through copies, because of cuModuleLoadData: CUDA_ERROR_JIT_COMPILER_NOT_FOUND" in text
    assert steps["no_gid"].outcome == [1, "faulty", "error gid-index-wrong"]
    assert steps["no_dma_buf"].outcome == [0, "gpudirect", "info dma-buf-unavailable"]
    assert steps["pins"].succeeded().split() == ["0", "0", "0"]


@pytest.mark.full
def test_two_nodes():
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2, timeout=1200),
        prepare=SHARE_LOGINS,
        healthy=f"{TO_NODE1} {QUICKLY} --op write,read,send",
        corrupt=f"""ssh node1 '{CORRUPT.format(1)}'; trap "ssh node1 '{CORRUPT.format(0)}'" EXIT
            {TO_NODE1} {QUICKLY} --path peer-memory""",
        remembered="ssh node1 peermem-check --passive --json",
        own_paths=f"""ssh node1 '{NO_DMA_BUF}'; peermem-check unload >/dev/null
            trap "ssh node1 '{NO_DMA_BUF.replace("N", "Y")}'; peermem-check load >/dev/null" EXIT
            {TO_NODE1} {QUICKLY}""",
    )
    steps["prepare"].succeeded()
    assert steps["healthy"].outcome == [0, "gpudirect"]
    assert len(proved(steps["healthy"], "path", "op", "direction")) == 4 * 3 * 2
    assert_keys_kept("transfer HOST", steps["healthy"].report)
    assert steps["healthy"].report["far"]["counters"] and steps["healthy"].report["counters"]

    assert steps["corrupt"].outcome == [1, "faulty", "error data-mismatch"]
    assert subjects(steps["corrupt"], "data-mismatch") == ["node1:0000:00:04.0/rxe0"]
    assert steps["remembered"].outcome == [1, "faulty", "error proof-failed"]
    # Passing there also clears what it remembered.
    assert steps["own_paths"].outcome[:2] == [0, "gpudirect"]
    assert direct_paths(steps["own_paths"]) == {("dma-buf", "peer-memory")}


@pytest.mark.full
def test_two_nodes_with_a_bad_link_or_agent():
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2, timeout=1200),
        prepare=SHARE_LOGINS,
        unequal=f"""ssh node1 ip link set rdma0 mtu 1500; trap 'ssh node1 ip link set rdma0 mtu 9000' EXIT
            NCCL_IB_TC=106 {TO_NODE1} {QUICKLY} --path host --rsh 'ssh -T {{}} env' --agent /usr/bin/peermem-check""",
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

    # How fast the free direction is depends on the host's load.
    slow, free = (transfer["gbps"] for transfer in steps["slow"].report["transfers"])
    assert 0 < slow < 0.004 and free > slow
    unequal = [1, "faulty", "error rates-unequal"]
    assert steps["slow"].outcome == (unequal if free >= 8 * slow else [0, "host-memory"])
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
    assert "has not responded for 15 s" in steps["hung"].report["findings"][0]["evidence"][0]


@pytest.mark.full
def test_large_messages_on_a_slow_link_are_no_fault():
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2),
        large=f"{TO_NODE1} --path dma-buf --op read --size 8M",
    )
    assert steps["large"].outcome[:2] == [0, "gpudirect"], steps["large"].output
    assert proved(steps["large"], "path", "size") >= {("dma-buf", 8 << 20)}


@pytest.mark.full
def test_every_mix_of_paths():
    kinds = [set(), {"peer-memory"}, {"dma-buf"}, {"peer-memory", "dma-buf"}]
    mixes = {f"{sorted(near)} to {sorted(far)}": (near, far) for near in kinds for far in kinds}

    def offering(paths):
        switch = NO_DMA_BUF.replace("N", "Y") if "dma-buf" in paths else NO_DMA_BUF
        return f"{switch}; {'modprobe peermem' if 'peer-memory' in paths else 'rmmod nvidia_peermem || :'}"

    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2, timeout=1800),
        prepare=SHARE_LOGINS,
        **{
            name: f"{offering(near)}; ssh node1 '{offering(far)}'; {TO_NODE1} {QUICKLY}"
            for name, (near, far) in mixes.items()
        },
    )
    for name, (near, far) in mixes.items():
        step = steps[name]
        shared = {(path, path) for path in near & far}
        assert direct_paths(step) == (
            shared or {(one, other) for one in near for other in far}
        ), name
        errors = {finding for finding in step.findings if finding.startswith("error")}
        expected = (
            (0, "gpudirect", set()) if near and far else (1, "faulty", {"error peermem-not-loaded"})
        )
        assert (*step.outcome[:2], errors) == expected, name


@pytest.mark.full
def test_two_nodes_without_the_peer_memory_api():
    layer = scenarios.prepare("6.12", scenarios.SCENARIOS["upstream"])
    step = in_guest(guest_of(layer, nodes=2), transfer=f"{TO_NODE1} {QUICKLY}")["transfer"]
    assert step.outcome == [0, "gpudirect", *["warning ib-core-no-peer-api"] * 2]
    assert direct_paths(step) == {("dma-buf", "dma-buf")}


@pytest.mark.full
def test_bad_luck_between_two_nodes():
    worker = "/usr/libexec/peermem/peermem-worker"
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), nodes=2, timeout=1800),
        prepare=SHARE_LOGINS,
        slow_start=f"""ssh node1 "mv {worker} /tmp; printf '#!/bin/sh\\n[ -e /tmp/late ] || sleep 20; touch /tmp/late
            exec /tmp/peermem-worker\\n' >{worker}; chmod +x {worker}"; {TO_NODE1} {QUICKLY} --path peer-memory""",
        chatter=f"""ssh node1 "echo '(for i in \\$(seq 40); do echo tick; printf tock; sleep 0.3; done) &' >.bashrc"
            trap 'ssh node1 rm .bashrc' EXIT; {TO_NODE1} --path host --duration 6 2>/dev/null""",
        flap=during_a_soak("ip link set rdma0 down; sleep 1; ip link set rdma0 up"),
        not_remembered="peermem-check --passive --json",
        itself=on_roce(
            "netem loss 100%", f"peermem-check transfer node0 {QUICKLY} --gpu 0 --far-gpu 0"
        ),
        busy=f"""ssh node1 'setsid -f sleep 600 9</dev/nvidia-uvm </dev/null >/dev/null 2>&1'
            trap 'ssh node1 pkill -f "^sleep.600"' EXIT; {TO_NODE1} {QUICKLY}""",
        sweep=f"{TO_NODE1} --size sweep --duration 8",
    )
    assert steps["slow_start"].outcome == [0, "gpudirect"]
    assert steps["chatter"].outcome[:2] == [0, "host-memory"]
    assert steps["flap"].outcome == [1, "faulty", "error link-errors", "error roce-unreachable"]
    assert steps["not_remembered"].outcome == [0, "unproven"]
    assert "the cable was not tested" in " ".join(steps["itself"].succeeded().split())
    assert "--far-gpu 0000:00:04.0" in steps["busy"].output
    assert len(proved(steps["sweep"], "path", "size", "direction")) == 4 * 23 * 2
    late = re.findall(r"^(\d+) s of about 8:", steps["sweep"].output, re.M)
    assert late and max(map(int, late)) <= 8
