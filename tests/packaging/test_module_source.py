"""The module's source passes the kernel's own checkers."""

import pytest
from lab import host, kernel, product, scenarios
from steps import OLDER_KERNEL_IN_FULL


def test_checkpatch():
    with kernel.installed("6.12").scratch() as root:
        root.copy_in(host.CHECKOUT / "kmod", "/tmp/kmod")
        root.write("/lab/linux/scripts/const_structs.checkpatch", "")
        files = [f"/{path.relative_to(root.path)}" for path in (root / "tmp/kmod").rglob("*.[ch]")]
        # The first two arise from the version test that compat.h exists for, and the last from
        # declarations that must be spelled as NVIDIA's are.
        ignored = "--ignore=LINUX_VERSION_CODE,CONSTANT_COMPARISON,PREFER_KERNEL_TYPES"
        root.run(
            "/lab/linux/scripts/checkpatch.pl",
            "--no-tree",
            "--strict",
            "--terse",
            "--show-types",
            ignored,
            "-f",
            *files,
        )


@pytest.mark.parametrize("name", OLDER_KERNEL_IN_FULL)
def test_no_warning_and_no_gpl_only_import(name):
    layer = scenarios.healthy(name)
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        product.build_strictly(root, release)
        symvers = f"/lib/modules/{release}/build/Module.symvers"
        refused = root.attempt(
            "/tmp/peermem/kmod/check-imports", "/lab/standins/gpu/nvidia.ko", symvers
        )
        assert refused.returncode == 1 and "debugfs_create_dir" in refused.stdout
