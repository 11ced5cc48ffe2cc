"""The oldest and the newest kernel, and arm64."""

import pytest
from lab import arm64, debian, kernel, product, scenarios, standins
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
    all_succeed(in_guest(guest_of(layer), check="peermem-check", **DATA_TESTS))


@pytest.mark.parametrize("pages", arm64.METAPACKAGES)
def test_arm64_builds_and_runs(pages):
    steps = in_guest(
        arm64.machine(pages),
        page="grep -m1 KernelPageSize /proc/self/smaps",
        check="dpkg-deb --extract /peermem-check.deb /opt; /opt/usr/bin/peermem-check",
        **DATA_TESTS,
    )
    all_succeed(steps)
    assert steps["page"].output.split()[1] == pages.removesuffix("k")
