"""Each scenario gives its finding, verdict and exit code."""

import re

import pytest
from promises import INTERFACE, assert_keys_kept
from steps import CLIENT_IS_LOADED, NO_DMA_BUF, OLDER_KERNEL_IN_FULL, in_scenario

CHECK = "peermem-check --json --require peer-memory"
again_on_6_1_in_full = pytest.mark.parametrize("kernel", OLDER_KERNEL_IN_FULL)


def transfers(step, path):
    return [transfer for transfer in step.report["transfers"] if transfer["path"] == path]


def assert_proved(step, path):
    done = transfers(step, path)
    assert sorted((transfer["op"], transfer["direction"]) for transfer in done) == [
        ("read", "in"),
        ("read", "out"),
        ("write", "in"),
        ("write", "out"),
    ]
    for transfer in done:
        assert (transfer["status"], transfer["bytes_verified"]) == ("ok", 2 << 20)


@again_on_6_1_in_full
def test_healthy(kernel):
    steps = in_scenario(
        "healthy",
        kernel,
        not_yet=CHECK + " --no-load",
        check=CHECK,
        nccl_sees="cat /sys/module/nvidia_peermem/version",
        pins="cat /sys/kernel/debug/gpu/live_pins",
        parameters="ls /sys/module/nvidia_peermem/parameters",
        **{name: f"peermem-check {name} --json" for name in ("symbols", "sync", "load")},
        remove="modprobe -r peermem",
        still_loaded=CLIENT_IS_LOADED,
    )
    assert steps["not_yet"].outcome == [1, "faulty", "error peermem-not-loaded"]
    assert steps["check"].outcome == [0, "gpudirect"]
    for path in ("peer-memory", "dma-buf", "host"):
        assert_proved(steps["check"], path)
    counters = steps["check"].report["module"]["counters"]
    assert (counters["registrations"], counters["live_regions"], counters["failures"]) == (1, 0, 0)
    for name in ("check", "symbols", "sync", "load"):
        assert_keys_kept(name, steps[name].report)
    assert set(INTERFACE["module parameters"]) <= set(steps["parameters"].output.split())
    assert steps["nccl_sees"].output.startswith("peermem-")
    assert steps["pins"].succeeded() == "0"
    assert steps["remove"].succeeded() == ""
    assert steps["still_loaded"].status == 1


@again_on_6_1_in_full
def test_vendor_stub(kernel):
    steps = in_scenario(
        "vendor-stub",
        kernel,
        vendor="modprobe nvidia-peermem",
        check=CHECK,
        load="peermem-check load --json",
    )
    assert "Invalid argument" in steps["vendor"].output
    expected = [1, "faulty", "error peermem-stub", "error peermem-not-built"]
    assert steps["check"].outcome == steps["load"].outcome == expected
    assert [t["status"] for t in transfers(steps["check"], "peer-memory")] == ["unavailable"]


@again_on_6_1_in_full
def test_stale(kernel):
    folder = "/lib/modules/$(uname -r)/updates"
    steps = in_scenario(
        "stale",
        kernel,
        modprobe="modprobe peermem",
        check=CHECK,
        wanted=f"modprobe --show-modversions {folder}/dkms/peermem.ko*",
        offered=f"modprobe --show-exports {folder}/lab/ib_peer_core.ko",
    )
    assert "Invalid argument" in steps["modprobe"].output
    assert steps["check"].outcome == [1, "faulty", "error symbol-version-mismatch"]
    symbol = "ib_register_peer_memory_client"
    wanted, offered = (
        re.search(rf"(\S+)\t{symbol}", steps[side].output)[1] for side in ("wanted", "offered")
    )
    evidence = f"{symbol}: the module expects {wanted}, ib_peer_core exports {offered}"
    assert evidence in steps["check"].report["findings"][0]["evidence"]


@again_on_6_1_in_full
@pytest.mark.full
def test_upstream(kernel):
    steps = in_scenario(
        "upstream",
        kernel,
        check=CHECK,
        container=f"mount -t tmpfs tmpfs /lib/modules; {CHECK}",
        either="peermem-check --json --require gpudirect",
        neither=f"{NO_DMA_BUF}; peermem-check --json",
    )
    for name in ("check", "container", "neither"):
        assert steps[name].outcome == [1, "faulty", "error ib-core-no-peer-api"]
        assert_proved(steps[name], "host")
    assert steps["either"].outcome == [0, "gpudirect", "warning ib-core-no-peer-api"]
    assert_proved(steps["either"], "dma-buf")


@again_on_6_1_in_full
def test_gb10(kernel):
    steps = in_scenario(
        "gb10",
        kernel,
        check="peermem-check --json",
        required=CHECK,
        load="peermem-check load --json",
        sync="peermem-check sync --json",
        symbols="peermem-check symbols --json",
        loaded=CLIENT_IS_LOADED,
    )
    stub = "info peermem-stub"
    assert steps["check"].outcome == [0, "host-memory", "info gpudirect-unsupported", stub]
    assert_proved(steps["check"], "pinned-host")
    assert steps["required"].outcome == [1, "faulty", "error gpudirect-unsupported", stub]
    assert steps["load"].findings == steps["sync"].findings == ["info gpudirect-unsupported"]
    assert steps["sync"].report["kernels"][0]["state"] == "unsupported"
    assert steps["symbols"].findings == ["info gpudirect-unsupported", stub]
    assert steps["loaded"].status == 1


@again_on_6_1_in_full
@pytest.mark.parametrize(
    "scenario, cause", [("blocked", "p2p-path-blocked"), ("corrupt", "data-mismatch")]
)
@pytest.mark.full
def test_a_bad_path_is_named_and_our_load_taken_back(kernel, scenario, cause):
    steps = in_scenario(
        scenario,
        kernel,
        check=CHECK,
        after_our_load=CLIENT_IS_LOADED,
        at_boot="peermem-check load --hook",
        preloaded=f"modprobe peermem; {CHECK}",
        after_anothers_load=CLIENT_IS_LOADED,
        mended=f"echo 0 >/sys/module/ib_peer_core/parameters/{scenario}; {CHECK}",
        next_boot="peermem-check unload; peermem-check load --hook",
    )
    assert steps["check"].outcome == steps["preloaded"].outcome == [1, "faulty", f"error {cause}"]
    assert_proved(steps["check"], "host")
    for path in ("peer-memory", "dma-buf"):
        failed = transfers(steps["check"], path)
        assert [(t["status"], t["bytes_verified"]) for t in failed] == [("failed", 0)]
        assert scenario != "corrupt" or failed[0]["detail"].startswith("4096 wrong bytes")
    assert steps["at_boot"].status == 1 and "until a check passes" in steps["at_boot"].output
    assert (steps["mended"].status, steps["next_boot"].status) == (0, 0)
    assert (steps["after_our_load"].status, steps["after_anothers_load"].status) == (1, 0)
