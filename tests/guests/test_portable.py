"""The portable build on the oldest glibc that it promises, and on arm64."""

import pytest
from lab import arm64, host, portable, scenarios
from steps import guest_of, in_guest

pytestmark = pytest.mark.full

ROOT = portable.OLD_ROOT
ENTER = f"""for directory in proc sys dev; do mkdir -p {ROOT}/$directory; mount --rbind /$directory {ROOT}/$directory; done
    mkdir -p {ROOT}{ROOT}; ln -s /verbs {ROOT}{ROOT}/verbs"""


def test_a_transfer_on_glibc_2_28():
    machine = guest_of(scenarios.healthy("6.12"))
    machine.trees = [portable.old_root().files, *machine.trees]
    steps = in_guest(
        machine,
        prepare=f"modprobe peermem; {ENTER}",
        glibc=f"chroot {ROOT} /lib64/libc.so.6",
        check=f"LD_LIBRARY_PATH=/verbs/lib chroot {ROOT} /tool/peermem-check --require peer-memory --json",
    )
    assert "stable release version 2.28" in steps["glibc"].succeeded()
    assert steps["check"].outcome[:2] == [0, "gpudirect"]


def test_the_cross_built_one_proves_the_path_on_arm64():
    tarball = portable.built_for_arm64().find(portable.TARBALL)
    with host.scratch_folder() as folder:
        host.execute("tar", "-xf", tarball, "-C", folder, "--strip-components=1")
        machine = arm64.machine(arm64.with_module("4k"))
        machine.shares = [folder]
        steps = in_guest(
            machine, check=f"{folder}/peermem-check --require peer-memory,dma-buf --json"
        )
    assert steps["check"].outcome[:2] == [0, "gpudirect"]
