"""The module against every provider and driver generation, hostile timing and failure."""

import json

import pytest
from lab import debug_kernel, product, scenarios, standins, vendor
from lab.guest import MemoryChecks
from steps import all_succeed, connectx_guest, guest_of, in_guest

PERSONALITIES = ["ofed-5.5", "ubuntu-old", "ofed-5.4", "ofed-5.2", "ofed-5.1", "ofed-4.9"]
MODES = {"persistent": "persistent_api_support=1", "revocable": "persistent_api_support=0"}
CLIENTS = "cat /sys/kernel/debug/provider/clients"
DEFAULT_CLIENTS = ["nv_mem persistent plain", "nv_mem_revocable revocable extended"]
both_modes = pytest.mark.parametrize("mode", MODES)


def reload(options="", personality="ofed-5.5"):
    return f"""rmmod nvidia_peermem 2>/dev/null || :
        echo {personality} >/sys/module/ib_peer_core/parameters/personality
        modprobe peermem {options}
    """


def against_every_provider(mode):
    steps = {}
    for personality in PERSONALITIES:
        options = MODES[mode] + (" peerdirect_support=1" if personality == "ofed-4.9" else "")
        tests = "mr-test data; mr-test races; mr-test faults; mr-test lifetimes"
        steps[personality] = reload(options, personality) + tests
    return steps


@pytest.mark.full
@both_modes
def test_every_provider_generation(mode):
    steps = in_guest(
        guest_of(scenarios.healthy("6.12"), checks=MemoryChecks.THOROUGH),
        **against_every_provider(mode),
        unmerged="cat /sys/kernel/debug/provider/mergeable_entries",
        log="dmesg",
    )
    all_succeed(steps)
    assert steps["unmerged"].output == "0\n"
    assert "peermem: unknown GPU page table version 0x00030000" in steps["log"].output


@both_modes
def test_short_stress(mode):
    machine = guest_of(scenarios.healthy("6.12"), checks=MemoryChecks.THOROUGH)
    all_succeed(
        in_guest(machine, stress=reload(MODES[mode]) + f"mr-test stress 3000 1 {MODES[mode]}")
    )


@pytest.mark.full
@pytest.mark.parametrize("guest_with", [guest_of, connectx_guest], ids=["soft-roce", "connectx"])
def test_races_and_stress_on_two_cpus_in_parallel(guest_with):
    machine = guest_with(
        scenarios.healthy("6.12"),
        checks=MemoryChecks.THOROUGH,
        cpus=2,
        cpus_in_parallel=True,
        timeout=3600,
    )
    # The last one ends by unloading the module.
    tests = "mr-test races; mr-test stress 10000 3 {}; mr-test lifetimes"
    steps = in_guest(
        machine,
        cpus="nproc",
        **{mode: reload(options) + tests.format(options) for mode, options in MODES.items()},
    )
    all_succeed(steps)
    assert steps["cpus"].output == "2\n"


def test_parameters_and_refusals():
    refuse = "rmmod nvidia_peermem || :; echo {} >/sys/kernel/debug/provider/refuse_registration"
    steps = in_guest(
        guest_of(scenarios.healthy("6.12")),
        default=reload() + CLIENTS,
        fallback="mr-test fallback",
        both_majors="echo $((0x10002)) >/sys/kernel/debug/gpu/table_version; mr-test data",
        old_provider=reload(personality="ofed-4.9") + "mr-test data",
        revocable=reload("persistent_api_support=0") + CLIENTS,
        legacy=reload("persistent_api_support=0 peerdirect_support=1") + CLIENTS,
        bad_value=reload("persistent_api_support=2"),
        counter=reload("live_regions=5"),
        first_refused=refuse.format(1) + "; modprobe peermem",
        second_refused=refuse.format(2) + "; modprobe peermem",
        left=CLIENTS,
        log="dmesg",
    )
    assert steps["default"].output.splitlines() == DEFAULT_CLIENTS
    assert steps["revocable"].output == "nv_mem revocable extended\nnv_mem_nc persistent plain\n"
    assert steps["legacy"].output == "nv_mem revocable plain\nnv_mem_nc persistent plain\n"
    all_succeed({name: steps[name] for name in ("fallback", "both_majors", "old_provider")})
    for name, reason in {
        "bad_value": "persistent_api_support=2 is invalid",
        "counter": "live_regions is a counter",
        "first_refused": "the RDMA stack refused the client nv_mem;",
        "second_refused": "the RDMA stack refused the client nv_mem_revocable;",
    }.items():
        assert steps[name].status == 1
        assert f"peermem: {reason}" in steps["log"].output
    assert steps["left"].succeeded() == ""


def replace_driver(root, release, version):
    standins.replace(root, release, "gpu", "nvidia.ko", f"DRIVER={version}", "EXPORT=EXPORT_SYMBOL")
    root.run("peermem-check", "sync")


def driver_470(root, release):
    replace_driver(root, release, "470.256.02")


def driver_520(root, release):
    replace_driver(root, release, "520.61.05")


def driver_with_real_header(root, release):
    tree = vendor.fetch_source(root)
    root.copy_in(
        root / f"{tree}/nvidia/nv-p2p.h", f"/usr/src/{tree.split('/')[-1]}/nvidia/nv-p2p.h"
    )
    replace_driver(root, release, tree.rpartition("-")[2])
    root.run("peermem-check", "symbols", f"--kernel={release}", "--write-build-inputs=/tmp/inputs")
    assert (root / "tmp/inputs/nv-p2p.h").exists()


@pytest.mark.parametrize(
    "driver, clients",
    [
        (driver_470, ["nv_mem revocable extended"]),
        (driver_520, DEFAULT_CLIENTS),
        (driver_with_real_header, DEFAULT_CLIENTS),
    ],
    ids=["470", "520", "real-header"],
)
@pytest.mark.full
def test_every_driver_generation(driver, clients):
    steps = in_guest(
        guest_of(scenarios.changed(scenarios.healthy("6.1"), driver)),
        check="peermem-check",
        clients=CLIENTS,
        tests="mr-test data; mr-test races; mr-test faults; mr-test lifetimes",
    )
    all_succeed(steps)
    assert steps["clients"].output.splitlines() == clients


def test_a_range_is_pinned_once_and_each_run_is_one_entry():
    steps = in_guest(
        guest_of(scenarios.healthy("6.12")),
        **{
            name: f"modprobe peermem; mr-test cost {layout} {2 << 20}"
            for layout, name in enumerate(["mixed", "whole"])
        },
    )
    mixed, whole = (json.loads(step.succeeded().splitlines()[0]) for step in steps.values())
    assert (whole["pages"], whole["entries"]) == (32 + 1, 1)
    # Eight runs, of which neighbours may happen to be adjacent too.
    assert 1 < mixed["entries"] <= 8


def on_the_debug_kernel(steps, then=":", cpus=2, **settings):
    """`then` runs after DMA debugging has been seen to be on, since failed allocations stop it."""
    layer = product.installed(standins.providers(debug_kernel.installed()))
    # KASAN does the work of slab debugging.
    machine = guest_of(
        layer,
        checks=MemoryChecks.NONE,
        memory_mib=2048,
        cpus=cpus,
        timeout=4 * 3600,
        **settings,
    )
    leaks = "/sys/kernel/debug/kmemleak"
    results = in_guest(
        machine,
        **steps,
        dma_debug_is_on="grep N /sys/kernel/debug/dma-api/disabled",
        then=then,
        unload="rdma link delete rxe0; rmmod nvidia_peermem nvidia",
        # kmemleak reports only what is 5 s old, and what the scan before also saw.
        leaks=f"sleep 6; for pass in 1 2 3; do echo scan >{leaks}; done; cat {leaks}",
        lockdep_is_on="grep -E 'debug_locks: +1' /proc/lockdep_stats",
    )
    all_succeed(results)
    assert results["leaks"].output == ""
    return results


@pytest.mark.full
@both_modes
def test_races_and_failures_on_the_debug_kernel(mode):
    allocations = reload(MODES[mode]) + "mr-test allocations"
    print(on_the_debug_kernel(against_every_provider(mode), allocations)["then"].output)


@pytest.mark.full
@pytest.mark.longest
@both_modes
def test_long_stress_on_the_debug_kernel(mode):
    stress = reload(MODES[mode]) + f"mr-test stress 100000 2 {MODES[mode]}"
    # Emulated CPUs only take turns anyway, and this kernel preempts; one of them is much faster.
    print(on_the_debug_kernel({"stress": stress}, cpus=1, counted_time=True)["stress"].output)
