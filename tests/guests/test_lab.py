"""The lab is fair to NVIDIA's module, sharp with ours, and honest about its guests."""

import io

import pytest
from lab import guest, host, scenarios, vendor
from steps import CLIENT_IS_LOADED, connectx_guest, guest_of, in_guest, lab_run

# Each is a file, a piece of it, and what replaces that piece.
PLANTED = {
    "page_order": (
        "region.c",
        "addresses = region->mapping->dma_addresses;",
        """addresses = region->mapping->dma_addresses;
        if (region->mapping->entries > 3)
            swap(region->mapping->dma_addresses[1], region->mapping->dma_addresses[2]);""",
    ),
    "physical_addresses": (
        "region.c",
        "addresses = region->mapping->dma_addresses;",
        """addresses = region->mapping->dma_addresses;
        for (count = 0; count < region->pages->entries; count++)
            region->mapping->dma_addresses[count] = *(u64 *)region->pages->pages[count];""",
    ),
    "missing_unpin": (
        "persistent.c",
        "peermem_gpu_unpin(&region->range, region->pages, true)",
        "0",
    ),
    "no_invalidation": ("revocable.c", "peermem_client_invalidate(region->core_context);", ""),
    "no_wait_in_release": ("revocable.c", "wait_for_completion(&region->invalidated)", "(void)0"),
    "no_drain": ("main.c", "peermem_revocable_drain();", ""),
    "untrimmed_table": ("range.c", "(kernel_page - 1)", "(PEERMEM_GPU_PAGE - 1)"),
}


def planted_faults(root, release):
    for name, (file, right, wrong) in PLANTED.items():
        folder = f"/lab/planted/{name}"
        root.copy_in(next((root / "usr/src").glob("peermem-*")), folder)
        source = root / f"{folder}/kmod/{file}"
        assert right in source.read_text()
        source.write_text(source.read_text().replace(right, wrong))
        root.run("make", "-j2", "-C", f"{folder}/kmod", f"KVER={release}")


def with_fault(name, test="data", options=""):
    module = f"/lab/planted/{name}/kmod/nvidia_peermem.ko"
    return f"rmmod nvidia_peermem || :; insmod {module} {options}; mr-test {test}"


@pytest.mark.full
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_the_vendors_module_passes_and_is_left_alone(kernel):
    steps = in_guest(
        guest_of(scenarios.changed(scenarios.healthy(kernel), vendor.with_vendor_module)),
        check="peermem-check --json",
        data="mr-test data",
        unload="peermem-check unload --json",
        remove="modprobe -r peermem",
        loaded=CLIENT_IS_LOADED,
        real_stub=f"""rmmod nvidia_peermem
            cp {vendor.BUILT}/stub/*.ko /lib/modules/$(uname -r)/updates/dkms/nvidia-*
            peermem-check --json""",
        our_data="mr-test data; mr-test libcuda",
    )
    assert steps["check"].outcome == [0, "gpudirect", "info vendor-module"]
    assert not steps["check"].report["module"]["ours"]
    steps["data"].succeeded()
    assert steps["unload"].findings == ["info vendor-module"]
    steps["loaded"].succeeded()
    assert steps["real_stub"].outcome == [0, "gpudirect", "info peermem-stub"]
    assert steps["real_stub"].report["module"]["ours"]
    steps["our_data"].succeeded()


@pytest.mark.full
@pytest.mark.parametrize(
    "guest_with, physical_address_gives",
    [
        (guest_of, "registered is 0, not 1 (errno 5)"),
        (connectx_guest, "transfer(IBV_WR_RDMA_READ, host_mr, gpu_mr) is 11, not 0"),
    ],
    ids=["soft-roce", "connectx"],
)
def test_planted_faults_are_caught(guest_with, physical_address_gives):
    machine = guest_with(scenarios.changed(scenarios.healthy("6.12"), planted_faults))
    steps = in_guest(
        machine,
        page_order=with_fault("page_order"),
        page_order_check="peermem-check --json",
        physical=with_fault("physical_addresses"),
        invalidation=with_fault("no_invalidation", "races", "persistent_api_support=0"),
        drain=with_fault("no_drain", "lifetimes", "persistent_api_support=0"),
        unpin=with_fault("missing_unpin"),
    )
    assert "memcmp(host, expected + offset, size) is" in steps["page_order"].output
    assert steps["page_order_check"].outcome == [1, "faulty", "error data-mismatch"]
    assert physical_address_gives in steps["physical"].output
    assert "transfer(IBV_WR_RDMA_WRITE, host_mr, mr) is 0, not 10" in steps["invalidation"].output
    assert "waited_for_callback is 0" in steps["drain"].output
    assert 'control_get("gpu/live_pins") is 2, not 0' in steps["unpin"].output

    with pytest.raises(guest.GuestFailed, match="contract breach: the table covers") as failure:
        in_guest(machine, untrimmed=with_fault("untrimmed_table"))
    assert "memcmp(host, expected + offset, size) is" in str(failure.value)


@pytest.mark.full
def test_a_release_that_overtakes_an_invalidation_crashes_the_kernel():
    """OFED's real code crashes if a client does not wait in release()."""
    machine = guest_of(scenarios.changed(scenarios.healthy("6.12"), planted_faults))
    with pytest.raises(guest.GuestFailed, match=r"(?s)NULL pointer dereference.*umem_invalidate"):
        in_guest(
            machine, races=with_fault("no_wait_in_release", "races", "persistent_api_support=0")
        )


@pytest.mark.full
def test_run_passes_on_arguments_streams_and_status(tmp_path):
    (tmp_path / "a file").write_text("shared\n")
    script = 'hostname; cat "$0"; echo "$1" >/dev/stderr; sleep 999 & exit 7'
    result = lab_run(
        "--share", tmp_path, "--", "sh", "-c", script, tmp_path / "a file", "two\nlines"
    )
    assert (result.returncode, result.stdout, result.stderr) == (
        7,
        "node0\nshared\n",
        "two\nlines\n",
    )


@pytest.mark.parametrize(
    "trouble", ["echo c >/proc/sysrq-trigger", "echo '<4>WARNING: planted' >/dev/kmsg"]
)
def test_run_fails_when_the_kernel_does(trouble):
    assert lab_run("--", "sh", "-c", trouble).returncode == 125


def test_a_guest_that_hangs_fails():
    machine = guest_of(scenarios.healthy("6.12"), timeout=1)
    with pytest.raises(host.LabError, match="did not finish within 1 s"):
        guest.run(machine, ["sleep", "999"], io.BytesIO(), io.BytesIO())
