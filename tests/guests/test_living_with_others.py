"""Existing modprobe lines, the vendor's module, signatures, and the next kernel."""

import pytest
from lab import scenarios, vendor
from steps import guest_of, in_guest, in_scenario

FOLDER = "/lib/modules/$(uname -r)"
WHOSE = "cat /sys/module/nvidia_peermem/version; rmmod nvidia_peermem"
# Ahead of the real one on the path. Upstream's 2.8.7 ends an installation with such a modprobe.
DKMS = "/usr/local/sbin/dkms"
DEBIAN_RULE = "install nvidia-peermem modprobe nvidia; modprobe -i nvidia-current-open-peermem"

# It sorts after our own rules.
SITE = "/etc/modprobe.d/no-peermem.conf"
UNLOADED = "test ! -e /sys/module/nvidia_peermem"


def under(rule, commands):
    return f"echo '{rule}' >{SITE}; trap 'rm {SITE}' EXIT; {commands}"


@pytest.mark.full
def test_modprobe_nvidia_peermem_gets_a_module_that_works():
    parameter = "cat /sys/module/nvidia_peermem/parameters"
    steps = in_guest(
        guest_of(scenarios.changed(scenarios.healthy("6.12"), vendor.with_vendor_module)),
        vendor=f"""echo '{DEBIAN_RULE}' >/etc/modprobe.d/nvidia.conf
            modprobe nvidia-peermem peerdirect_support=1; {parameter}/peerdirect_support; {WHOSE}""",
        install_rule=under(
            "install nvidia_peermem /bin/false",
            f"modprobe nvidia-peermem || echo refused; {UNLOADED}",
        ),
        blacklist=under(
            "blacklist nvidia_peermem",
            f"peermem-check load --hook || :; peermem-check >/dev/null; {UNLOADED}",
        ),
        opted_in=f"echo prefer=ours >/etc/peermem.conf; modprobe nvidia_peermem; {WHOSE}",
        stub=f"""rm /etc/peermem.conf; cp {vendor.BUILT}/stub/*.ko {FOLDER}/updates/dkms/nvidia-*
            echo 'options nvidia-peermem persistent_api_support=0' >/etc/modprobe.d/old.conf
            echo nvidia-peermem >/etc/modules-load.d/old.conf; /lib/systemd/systemd-modules-load 2>/dev/null
            {parameter}/persistent_api_support; {WHOSE}""",
        options_in_a_check=f"peermem-check >/dev/null; {parameter}/persistent_api_support; modprobe -r nvidia-peermem; lsmod",
        softdep=f"""echo 'softdep nvidia post: nvidia-peermem' >/etc/modprobe.d/soft.conf
            timeout 60 peermem-check load >/dev/null; rm /etc/modprobe.d/soft.conf; {WHOSE}""",
        old_dkms=f"""printf '%s\\n' '#!/bin/sh' 'modprobe -a -b -q mlx5_ib' 'touch /tmp/ran' 'exit 1' >{DKMS}; chmod +x {DKMS}
            touch $(echo /usr/src/peermem-*)/changed; peermem-check sync >/dev/null || :; ls /tmp/ran; lsmod""",
        without_our_tool=f"""cp {vendor.BUILT}/working/*.ko {FOLDER}/updates/dkms/nvidia-peermem.ko; depmod
            rm /usr/bin/peermem-check /etc/modprobe.d/old.conf; modprobe nvidia-peermem; {WHOSE}""",
    )
    assert steps["vendor"].succeeded().startswith("1\n535.")
    assert steps["install_rule"].succeeded().endswith("refused")
    assert SITE in steps["blacklist"].succeeded()
    assert steps["opted_in"].succeeded().startswith("peermem-")
    assert steps["stub"].succeeded().startswith("0\npeermem-")
    assert steps["options_in_a_check"].succeeded().startswith("0\n")
    assert "nvidia_peermem" not in steps["options_in_a_check"].output
    assert steps["softdep"].succeeded().startswith("peermem-")
    assert "mlx5" not in steps["old_dkms"].succeeded()
    assert steps["without_our_tool"].succeeded().startswith("535.")


@pytest.mark.full
def test_enforced_signatures_are_diagnosed():
    steps = in_scenario(
        "healthy",
        "6.1",
        lockdown="echo integrity >/sys/kernel/security/lockdown; peermem-check --require peer-memory --json",
        unenrolled="echo 1 >/sys/module/module/parameters/sig_enforce; peermem-check --require peer-memory --json",
        unsigned=f"strip -g {FOLDER}/updates/dkms/peermem.ko; peermem-check load --json",
        key="test -s /var/lib/dkms/mok.pub",
    )
    steps.pop("key").succeeded()
    for name, step in steps.items():
        assert step.outcome == [1, "faulty", "error secure-boot-key"]
        finding = step.report["findings"][0]
        assert finding["summary"].endswith(
            "is unsigned." if name == "unsigned" else "this module's key."
        )
        assert any(
            fix.endswith("sudo mokutil --import /var/lib/dkms/mok.pub") for fix in finding["fix"]
        )


def test_a_forbidden_module_stays_unloaded_and_a_newer_kernel_is_announced():
    unasked = f"peermem-check load --hook || :; modprobe nvidia-peermem || :; {UNLOADED}"
    steps = in_scenario(
        "healthy",
        install_rule=under("install nvidia_peermem /bin/false", unasked),
        blacklist=under("blacklist peermem", unasked),
        unasked_check=under("blacklist peermem", f"peermem-check --json; {UNLOADED}"),
        required=under("blacklist nvidia-peermem", "peermem-check --require peer-memory --json"),
        fix=under("blacklist nvidia-peermem", f"peermem-check fix --yes || :; {UNLOADED}"),
        asked=under("blacklist peermem", "peermem-check load; rmmod nvidia_peermem"),
        check="mkdir /lib/modules/9.0.0; touch /lib/modules/9.0.0/modules.{dep,order}; peermem-check --json",
        symbols="peermem-check symbols --kernel 9.0.0",
    )
    for name in ("install_rule", "blacklist", "fix"):
        assert SITE in steps[name].succeeded()
    assert steps["unasked_check"].outcome == [0, "gpudirect", "warning module-forbidden"]
    assert steps["required"].outcome == [1, "faulty", "error module-forbidden"]
    steps["asked"].succeeded()
    assert steps["check"].outcome == [0, "gpudirect", "warning next-kernel-unready"]
    assert steps["check"].report["findings"][0]["subject"] == "9.0.0"
    assert steps["symbols"].status == 1
