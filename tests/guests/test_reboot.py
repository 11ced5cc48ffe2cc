"""A guest with systemd and a disk follows changes across reboots, with no manual step."""

import shutil

import pytest
from lab import guest, host, kernel, product, provider_packages, scenarios, standins
from steps import all_succeed, in_guest

pytestmark = pytest.mark.full

# --no-load, so that it is the boot unit that must have loaded the module.
CHECK = "peermem-check --no-load --require peer-memory --json"
# No logins, and none of the slab debugging that would double the time that dpkg and DKMS take.
OPTIONS = (
    "systemd.mask=getty.target systemd.mask=serial-getty@ttyS0.service slub_debug=- page_poison=0"
)
UPGRADE = "DEBIAN_FRONTEND=noninteractive apt-get install -y /lab/upgrade/*.deb"
REPLACE = """xz --check=crc32 </lab/ib_peer_core.ko >/lib/modules/$KERNEL/updates/dkms/ib_peer_core.ko.xz
    depmod $KERNEL"""


def installed_on_6_1(root, release):
    providers = provider_packages.stage(
        root, provider_packages.RDMA_WITH_ADAPTER, provider_packages.GPU
    )
    root.install(*providers, *product.stage(root, "peermem-check", "peermem-dkms"))
    newer = kernel.installed("6.12")
    for deb in (newer.files / "var/cache/apt/archives").glob("*.deb"):
        folder = "upgrade" if kernel.release_of(newer) in deb.name else "beforehand"
        root.copy_in(deb, f"/lab/{folder}/{deb.name}")
    root.run("sh", "-c", "apt-get install -y /lab/beforehand/*.deb")
    root.write(
        "/etc/ccache.conf",
        "cache_dir=/lab/ccache\nsloppiness=include_file_ctime,include_file_mtime\n",
    )
    (root / "usr/local/bin/x86_64-linux-gnu-gcc-12").symlink_to("/usr/bin/ccache")
    # Built here and copied into place in the guest, as an installer outside dpkg would.
    other_abi = scenarios.prepare("6.12", scenarios.SCENARIOS["stale"])
    root.copy_in(
        other_abi.find(f"{standins.BUILT}/provider/ib_peer_core.ko"), "/lab/ib_peer_core.ko"
    )


def rehearse(system, tree):
    """Leaves the compiler's results in `tree`, since compiling takes 17 times as long in a guest."""
    with system.scratch() as root:
        release = kernel.release_of(kernel.installed("6.12"))
        script = f"unset CCACHE_DIR; KERNEL={release}; {UPGRADE}; {REPLACE}; peermem-check sync"
        root.run("sh", "-ec", script)
        shutil.copytree(root / "lab/ccache", tree / "lab/ccache")


def test_kernel_upgrade_and_a_provider_replaced_behind_dpkgs_back():
    depends = [product.packages().identity, provider_packages.built().identity]
    system = scenarios.changed(kernel.installed("6.1"), installed_on_6_1, *depends)
    with host.scratch_folder() as folder:
        disk = folder / "disk"
        host.execute("mkfs.ext4", "-q", disk, "4G")
        rehearse(system, folder / "cache")

        def boot(series, **steps):
            trees = [folder / "cache", standins.programs().files, *system.stack()]
            machine = guest.Guest(
                product.with_providers(series),
                trees,
                OPTIONS,
                memory_mib=2048,
                timeout=3600,
                disk=disk,
            )
            results = in_guest(machine, check=CHECK, **steps, flush="sync")
            all_succeed(results)
            assert results["check"].outcome == [0, "gpudirect"]
            assert results["check"].report["kernel"].startswith(series + ".")
            return results

        first = boot(
            "6.1",
            upgrade=UPGRADE,
            still_fine=CHECK,
        )
        assert first["still_fine"].outcome == [0, "gpudirect"]

        second = boot(
            "6.12",
            journal="journalctl -b -u peermem",
            replace=f"KERNEL=$(uname -r); {REPLACE}; peermem-check --passive --json",
        )
        assert "building the module" not in second["journal"].output
        assert "warning reload-needed" in second["replace"].findings

        third = boot("6.12", journal="journalctl -b -u peermem")
        assert "building the module" in third["journal"].output
