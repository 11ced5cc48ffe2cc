"""The portable build on the oldest glibc that it promises, and on arm64."""

import pytest
from lab import arm64, portable, scenarios
from steps import guest_of, in_guest

pytestmark = pytest.mark.full

ROOT = portable.OLD_ROOT


def mount_kernel_files(root):
    return f"for directory in proc sys dev; do mkdir -p {root}/$directory; busybox mount -o rbind /$directory {root}/$directory; done"


def test_a_transfer_on_glibc_2_28():
    machine = guest_of(scenarios.healthy("6.12"))
    machine.trees = [portable.old_root().files, *machine.trees]
    steps = in_guest(
        machine,
        prepare=f"modprobe peermem; {mount_kernel_files(ROOT)}; mkdir -p {ROOT}{ROOT}; ln -s /verbs {ROOT}{ROOT}/verbs",
        glibc=f"chroot {ROOT} /lib64/libc.so.6",
        check=f"LD_LIBRARY_PATH=/verbs/lib chroot {ROOT} /tool/peermem-check --require peer-memory --json",
    )
    assert "stable release version 2.28" in steps["glibc"].succeeded()
    assert steps["check"].outcome[:2] == [0, "gpudirect"]


def test_the_cross_built_tarball_rpm_and_image_prove_the_path_on_arm64():
    machine = arm64.machine(arm64.with_module("4k"))
    machine.trees = [portable.built_for_arm64().files, *machine.trees]
    check = "peermem-check --require peer-memory,dma-buf --json"
    image = f"{portable.UNPACKED}/image/rootfs"
    # Soft-RoCE has dma-buf only through a stand-in library, which the image lacks.
    in_image = f"chroot {image} /opt/peermem/peermem-check --require peer-memory --json"
    libcuda = "usr/lib/aarch64-linux-gnu/libcuda.so.1"
    steps = in_guest(
        machine,
        tarball=f"{portable.UNPACKED}/tarball/{check}",
        rpm=f"{portable.UNPACKED}/rpm/usr/bin/{check}",
        image=f"{mount_kernel_files(image)}; cp /{libcuda} {image}/{libcuda}; {in_image}",
    )
    assert {name: step.outcome[:2] for name, step in steps.items()} == {
        name: [0, "gpudirect"] for name in ("tarball", "rpm", "image")
    }
