"""The oldest and the newest kernel, and arm64."""

import dataclasses

import pytest
from lab import arm64, debian, guest, host, kernel, product, scenarios, standins
from steps import all_succeed, guest_of, in_guest

pytestmark = pytest.mark.full

DATA_TESTS = {
    "persistent": "mr-test data; mr-test races; rmmod nvidia_peermem",
    "revocable": "modprobe peermem persistent_api_support=0; mr-test data; mr-test races",
}


def linux_5_10(root, release):
    debian.add_suite(root, "bullseye")
    root.write("/lab/release", kernel.install_image(root, "linux-image-amd64/bullseye"))


def test_linux_5_10_builds():
    layer = scenarios.changed(kernel.installed("6.1"), linux_5_10)
    release = kernel.release_of(layer)
    assert release.startswith("5.10.")
    with layer.scratch() as root:
        root.copy_in(standins.SOURCES, standins.BUILT)
        standins.replace(root, release, "gpu", "nvidia.ko")
        standins.replace(root, release, "provider", "ib_peer_core.ko")
        root.install(*product.stage(root, "peermem-check", "peermem-dkms"))
        root.run("peermem-check", "symbols", "--kernel", release)
        product.build_strictly(root, release)


def test_the_newest_kernel_builds_and_runs():
    layer = scenarios.healthy("7.x")
    release = kernel.release_of(layer)
    assert int(release.split(".")[0]) >= 7
    with layer.scratch() as root:
        product.build_strictly(root, release)
    all_succeed(
        in_guest(guest_of(layer), check="peermem-check --require peer-memory,dma-buf", **DATA_TESTS)
    )


@pytest.mark.parametrize("pages", arm64.METAPACKAGES)
def test_arm64_builds_and_runs(pages):
    steps = in_guest(
        arm64.machine(arm64.with_module(pages)),
        page="grep -m1 KernelPageSize /proc/self/smaps",
        check="dpkg-deb --extract /peermem-check.deb /opt; /opt/usr/bin/peermem-check --require peer-memory,dma-buf",
        **DATA_TESTS,
    )
    all_succeed(steps)
    assert steps["page"].output.split()[1] == pages.removesuffix("k")


def test_arm64_packages_from_a_clone_install_and_prove_the_path():
    with host.scratch_folder() as debs:
        with arm64.toolchain().scratch() as root:
            product.clone_sources(root, "/tmp/peermem")
            for deb in arm64.build_packages(root).iterdir():
                (debs / deb.name).write_bytes(deb.read_bytes())
        machine = dataclasses.replace(
            arm64.machine(arm64.with_headers()),
            shares=[debs],
            checks=guest.MemoryChecks.NONE,
            memory_mib=2048,
            timeout=3600,
        )
        steps = in_guest(
            machine,
            install=f"dpkg --install {debs}/*.deb",
            check="peermem-check --require peer-memory --json",
            purge="dpkg --purge peermem-dkms peermem-check; ! modinfo peermem",
        )
    all_succeed(steps)
    assert "module installed" in steps["install"].output
    assert steps["check"].outcome[:2] == [0, "gpudirect"]
