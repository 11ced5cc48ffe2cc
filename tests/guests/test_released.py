"""The first release itself, beside the current build."""

import pytest
from lab import released, scenarios
from network import SHARE_LOGINS
from promises import INTERFACE, gauges_of, keys_of
from steps import CORRUPT, NO_DMA_BUF, guest_of, in_guest

pytestmark = pytest.mark.full

OLD, NEW = released.TOOL, "/usr/bin/peermem-check"
QUICKLY = "--duration 0.01"


def with_the_release(nodes):
    machine = guest_of(scenarios.healthy("6.12"), nodes=nodes, memory_mib=768, timeout=1800)
    machine.trees = [released.tool().files, *machine.trees]
    return machine


@pytest.mark.parametrize("tool, agent", [(OLD, NEW), (NEW, OLD)], ids=["to-current", "to-released"])
def test_transfers_between_the_two(tool, agent):
    transfer = f"{tool} transfer node1 --agent {agent} --json {QUICKLY}"
    steps = in_guest(
        with_the_release(2),
        prepare=SHARE_LOGINS,
        healthy=f"{transfer} --op write,read,send",
        sizes=f"{transfer} --path dma-buf --size 1,64K,1M",
        one_path=f"ssh node1 '{NO_DMA_BUF}'; {transfer}",
        corrupt=f"ssh node1 '{CORRUPT.format(1)}'; {transfer} --path peer-memory",
    )
    versions = "info hosts-differ"
    assert steps["healthy"].outcome == steps["sizes"].outcome == [0, "gpudirect", versions]
    assert steps["healthy"].report["findings"][-1]["subject"] == "peermem-check"
    assert [t["status"] for t in steps["healthy"].report["transfers"]] == ["ok"] * 4 * 3 * 2
    assert steps["one_path"].outcome == [0, "gpudirect", "info dma-buf-unavailable", versions]
    assert steps["corrupt"].outcome == [1, "faulty", "error data-mismatch", versions]


def test_the_recorded_interface_is_the_releases():
    commands = {
        "check": OLD,
        "symbols": f"{OLD} symbols",
        "sync": f"{OLD} sync --dry-run",
        "load": f"{OLD} load",
        "transfer --latency": f"{OLD} transfer --path host --latency --duration 1",
        "transfer HOST": f"{OLD} transfer node1 --agent {OLD} {QUICKLY}",
        "cluster": f"ssh node1 '{CORRUPT.format(1)}'; mpirun -H node0,node1,node2 {OLD} cluster {QUICKLY}",
    }
    steps = in_guest(
        with_the_release(3),
        prepare=SHARE_LOGINS,
        gauges=f"{OLD} transfer --path host {QUICKLY} --format prometheus",
        **{name: f"{command} --json" for name, command in commands.items()},
        # A snapshot of the current build, with its further keys.
        later_snapshot=f"{NEW} snapshot | {OLD} --from - --json",
    )
    for name in commands:
        assert set(INTERFACE["json"][name]) - keys_of(steps[name].report) == set(), name
    assert set(INTERFACE["gauges"]["transfer"]) == gauges_of(steps["gauges"].output)
    assert steps["later_snapshot"].outcome == [3, "unproven"]
