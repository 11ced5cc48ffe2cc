"""A guest with systemd and a disk follows changes across reboots, with no manual step."""

import pytest
from lab import fabric, guest, host, kernel, product, scenarios, standins
from steps import CLIENT_IS_LOADED, all_succeed, in_guest

pytestmark = pytest.mark.full

# --no-load, so that it is the boot unit that must have loaded the module.
CHECK = "peermem-check --no-load --require peer-memory --json"
NO_LOGINS = "systemd.mask=getty.target systemd.mask=serial-getty@ttyS0.service"
UPGRADE = "DEBIAN_FRONTEND=noninteractive apt-get install -y /lab/upgrade/*.deb"
REPLACE = "cp /lab/ib_peer_core.ko /lib/modules/$(uname -r)/updates/lab; depmod"
SITE = "/etc/modprobe.d/no-peermem.conf"
PREBUILT = "Package: standin-modules\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: test stand-ins\n"


def with_an_upgrade_at_hand(root, release):
    newer = kernel.installed("6.12")
    for deb in (newer.files / "var/cache/apt/archives").glob("*.deb"):
        folder = "upgrade" if kernel.release_of(newer) in deb.name else "beforehand"
        root.copy_in(deb, f"/lab/{folder}/{deb.name}")
    root.run("sh", "-c", "apt-get install -y /lab/beforehand/*.deb")

    # The providers come precompiled, as Ubuntu's do, since a guest takes half an hour to build them.
    modules = f"lib/modules/{kernel.release_of(newer)}/updates/lab"
    root.copy_in(product.with_providers("6.12").find(f"usr/{modules}"), f"/tmp/prebuilt/{modules}")
    root.write("/tmp/prebuilt/DEBIAN/control", PREBUILT)
    root.run("dpkg-deb", "--build", "-Znone", "/tmp/prebuilt", "/lab/upgrade/standin-modules.deb")

    # It is copied into place in the guest, as an installer outside dpkg would.
    other_abi = scenarios.prepare("6.12", scenarios.SCENARIOS["stale"])
    root.copy_in(
        other_abi.find(f"{standins.BUILT}/provider/ib_peer_core.ko"), "/lab/ib_peer_core.ko"
    )


def test_kernel_upgrade_and_a_provider_replaced_behind_dpkgs_back():
    newer = product.with_providers("6.12").identity
    system = scenarios.changed(scenarios.healthy("6.1"), with_an_upgrade_at_hand, newer)
    with host.scratch_folder() as folder:
        disk = folder / "disk"
        host.execute("mkfs.ext4", "-q", disk, "4G")

        def boot(series, **steps):
            machine = guest.Guest(
                product.with_providers(series),
                fabric.trees(system),
                NO_LOGINS,
                checks=guest.MemoryChecks.NONE,
                memory_mib=2048,
                timeout=3600,
                disks=[disk],
            )
            results = in_guest(machine, check=CHECK, **steps, flush="sync")
            all_succeed(results)
            assert results["check"].outcome == [0, "gpudirect"]
            assert results["check"].report["kernel"].startswith(series + ".")
            return results

        first = boot("6.1", upgrade=UPGRADE, still_fine=CHECK)
        assert first["still_fine"].outcome == [0, "gpudirect"]

        second = boot(
            "6.12",
            journal="journalctl -b -u peermem",
            replace=f"{REPLACE}; peermem-check --passive --json",
        )
        assert "building the module" not in second["journal"].output
        assert "warning reload-needed" in second["replace"].findings

        third = boot("6.12", journal="journalctl -b -u peermem")
        assert "building the module" in third["journal"].output


# Like OFED's, it cannot stop while a module that it does not know holds the RDMA core.
OPENIBD = """[Unit]
DefaultDependencies=false
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/sbin/modprobe rdma_rxe
ExecStop=/bin/sh -c 'rdma link delete rxe0; rmmod rdma_rxe ib_peer_core && echo >>/run/openibd-stopped'
"""


def test_openibd_restarts_with_our_module_loaded():
    # The unit that follows is restarted too, but nothing waits for that.
    settle = "while systemctl list-jobs | grep -q peermem; do sleep 0.2; done"
    restart = f"systemctl restart openibd; {settle}; wc -l </run/openibd-stopped"
    system = scenarios.healthy("6.12")
    with host.scratch_folder() as folder:
        host.execute("mkfs.ext4", "-q", folder / "disk", "1G")
        machine = guest.Guest(
            system,
            fabric.trees(system),
            NO_LOGINS,
            checks=guest.MemoryChecks.NONE,
            disks=[folder / "disk"],
        )
        steps = in_guest(
            machine,
            start=f"""cat >/etc/systemd/system/openibd.service <<'END'\n{OPENIBD}END
                systemctl daemon-reload; systemctl start openibd; {CLIENT_IS_LOADED}""",
            restart=f"{restart}; {CLIENT_IS_LOADED}",
            check=f"rdma link add rxe0 type rxe netdev rdma0; {CHECK}",
            # As after an installation with no reboot since.
            by_hand=f"systemctl stop peermem; {restart}; {CLIENT_IS_LOADED}",
            unloaded=f"peermem-check unload >/dev/null; {restart}; ! {CLIENT_IS_LOADED}",
            forbidden=f"""peermem-check load; echo 'install nvidia_peermem /bin/false' >{SITE}
                {restart}; systemctl restart peermem; rm {SITE}; ! {CLIENT_IS_LOADED}""",
            removal=f"peermem-check load; apt-get remove -y peermem-dkms; {CLIENT_IS_LOADED}",
        )
    all_succeed(steps)
    assert [steps[name].output.strip() for name in ("restart", "by_hand", "unloaded")] == [
        "1",
        "2",
        "3",
    ]
    assert steps["check"].outcome == [0, "gpudirect"]
