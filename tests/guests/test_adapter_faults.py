"""Faults of the adapter and of its way to the GPU, as the real mlx5 drivers and the IOMMU show them."""

import re

import pytest
from lab import scenarios
from steps import AS_NOBODY, CLIENT_IS_LOADED, FORGET, HOLD, connectx_guest, in_guest

CHECK = "peermem-check --json"
SOAK = "peermem-check transfer --json --path dma-buf --duration 60s"
ADAPTER = "0000:04:00.0"
CORE = "/sys/bus/pci/drivers/mlx5_core"
REBIND = f"echo {ADAPTER} >{CORE}/unbind; echo {ADAPTER} >{CORE}/bind"
AWAIT_PORT = "until grep -sq ACTIVE /sys/class/infiniband/mlx5_0/ports/1/state; do sleep 0.2; done"
REMEMBERED = "cat /var/lib/peermem/failed-proofs"


def with_switches(command, *switches, after_kib=0):
    on, off = ("; ".join(f"connectx {name} {value}" for name in switches) for value in (1, 0))
    return f"{FORGET}; trap '{off}' EXIT; connectx after-gpu-kib {after_kib}; {on}; {command}"


def text_of(step, id):
    found = [finding for finding in step.report["findings"] if finding["id"] == id]
    return " ".join(text for it in found for text in [it["summary"], *it["evidence"], *it["fix"]])


def errors_of(step):
    return {finding for finding in step.findings if finding.startswith("error")}


def test_each_fault_of_the_way_to_the_gpu_is_named():
    steps = in_guest(
        connectx_guest(scenarios.healthy("6.12")),
        reads=with_switches(CHECK, "refuse-gpu-reads"),
        writes=with_switches(CHECK, "lose-gpu-writes"),
        held=f"test -e {HOLD} && ! {CLIENT_IS_LOADED}",
        both=with_switches(CHECK, "refuse-gpu-reads", "lose-gpu-writes"),
        some_writes=with_switches(CHECK, "lose-gpu-writes", after_kib=100),
        iommu=with_switches(CHECK, "iommu-faults"),
        old_iommu_fault=with_switches(CHECK, "refuse-gpu-reads"),
        healthy=CHECK,
    )
    for name in ("reads", "writes", "both", "old_iommu_fault"):
        assert (steps[name].status, errors_of(steps[name])) == (1, {"error p2p-path-blocked"}), name
        assert "ACS" in text_of(steps[name], "p2p-path-blocked")
    assert "can write into GPU memory, but cannot read" in text_of(
        steps["reads"], "p2p-path-blocked"
    )
    assert "never reach GPU memory" in text_of(steps["writes"], "p2p-path-blocked")
    assert "2097152 bytes never arrived" in text_of(steps["writes"], "p2p-path-blocked")
    assert "never arrived, and a READ" in text_of(steps["both"], "p2p-path-blocked")
    steps["held"].succeeded()
    assert "error data-mismatch" in errors_of(steps["some_writes"])
    assert steps["iommu"].outcome[:3] == [1, "faulty", "error iommu-translating"]
    assert "Request device [04:00.0]" in text_of(steps["iommu"], "iommu-translating")
    assert steps["healthy"].outcome == [0, "gpudirect"]


@pytest.mark.longest
def test_an_adapter_that_dies_and_recovers_leaves_no_blame_on_the_gpu():
    steps = in_guest(
        connectx_guest(scenarios.healthy("6.12")),
        crash=f"connectx after-gpu-kib 1024; connectx crash 1; {CHECK}",
        not_left_unproved=f"! {CLIENT_IS_LOADED}",
        recovery=f"until dmesg | grep -q 'health recovery succeeded'; do sleep 0.5; done; {AWAIT_PORT}",
        boot=f"peermem-check load --hook; {CLIENT_IS_LOADED}",
        passive=f"{CHECK} --passive",
        check=CHECK,
        unbound=f"""dmesg -C; before=$(connectx gpu-kib)
            (until (($(connectx gpu-kib) > before)); do sleep 0.2; done; {REBIND}) &
            trap wait EXIT; {SOAK}""",
        after_unbinding=f"{AWAIT_PORT}; {CHECK} --passive",
        link_lost=with_switches(CHECK, "link-down", after_kib=1024),
        remembered=f"! {REMEMBERED} && ! test -e {HOLD}",
    )
    for name in ("crash", "unbound"):
        assert (steps[name].status, errors_of(steps[name])) == (1, {"error adapter-failed"}), name
    assert "Fatal error" in text_of(steps["crash"], "adapter-failed")
    # The transfer can fail a moment before the event comes, and the control then finds the device gone.
    assert re.search("DEVICE_FATAL|ibv_open_device", text_of(steps["unbound"], "adapter-failed"))
    for name in ("not_left_unproved", "boot", "passive", "after_unbinding", "remembered"):
        steps[name].succeeded()
    assert steps["check"].outcome[:3] == [0, "gpudirect", "warning adapter-failed"]
    assert errors_of(steps["link_lost"]) == {"error roce-unreachable"}
    assert "The link went down" in text_of(steps["link_lost"], "roce-unreachable")


@pytest.mark.full
def test_an_adapter_that_stalls_without_a_word_fails_the_control():
    steps = in_guest(
        connectx_guest(scenarios.healthy("6.12")),
        stall=with_switches(CHECK, "stall", after_kib=1024),
        remembered=f"{REMEMBERED}; ! test -e {HOLD}",
        check=CHECK,
    )
    assert (steps["stall"].status, errors_of(steps["stall"])) == (1, {"error adapter-failed"})
    steps["remembered"].succeeded()
    assert [failure["path"] for failure in steps["remembered"].report["failures"]] == ["host"]
    assert steps["check"].outcome == [0, "gpudirect"]


@pytest.mark.full
def test_a_mainline_kernel_is_told_the_true_cause():
    rdma_part = "/sys/bus/auxiliary/drivers/mlx5_ib.rdma"
    steps = in_guest(
        connectx_guest(scenarios.prepare("6.12", scenarios.SCENARIOS["upstream"])),
        healthy=CHECK,
        bridge="peermem-check run -- mr-test data; peermem-check run -- mr-test bridge 10",
        link_down=with_switches(CHECK, "link-down"),
        memlock=f"{AWAIT_PORT}; ulimit -l 64; {AS_NOBODY} {CHECK}",
        rdma_unbound=f"echo mlx5_core.rdma.0 >{rdma_part}/unbind; {CHECK}",
        core_unbound=f"echo {ADAPTER} >{CORE}/unbind; {CHECK}",
        not_loaded=f"rmmod mlx5_ib; connectx no-on-demand-paging 1; echo {ADAPTER} >{CORE}/bind; rmmod mlx5_ib || :; {CHECK}",
        no_paging=f"modprobe mlx5_ib; {AWAIT_PORT}; {CHECK}",
    )
    assert steps["healthy"].outcome == [0, "gpudirect", "warning ib-core-no-peer-api"]
    steps["bridge"].succeeded()
    assert errors_of(steps["link_down"]) == {"error port-down"}
    assert errors_of(steps["memlock"]) == {"error memlock"}
    for name in ("rdma_unbound", "core_unbound"):
        advice = text_of(steps[name], "no-rdma-device")
        assert "modprobe" not in advice and f"{CORE}/bind" in advice, name
    assert "sudo modprobe mlx5_ib" in text_of(steps["not_loaded"], "no-rdma-device")

    no_paging = steps["no_paging"]
    assert errors_of(no_paging) == {"error ib-core-no-peer-api"}
    assert {row["route"] for row in no_paging.report["detection"]} == {"none"}
    advice = text_of(no_paging, "dma-buf-unavailable")
    assert "on-demand paging" in advice and "open kernel driver" not in advice
