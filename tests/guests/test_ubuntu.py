"""Modules as Ubuntu builds them. The kernel is Debian's, so their symbol versions are converted as they load."""

import re

import pytest
from lab import debian, guest, kernel, product, scenarios, standins, ubuntu, vendor
from steps import guest_of, in_guest

CHECK = "peermem-check --json --require peer-memory"
UPDATES = "/lib/modules/$(uname -r)/updates"
TABLE_SIZE = f"""zstd -qdf {UPDATES}/dkms/peermem.ko.zst -o /tmp/ours.ko
    size -A /tmp/ours.ko | awk '$1 == "__versions" {{print $2}}'"""
SYMBOL = "ib_register_peer_memory_client"


def with_other_modules_at_hand(root, release):
    vendor.with_vendor_module(root, release)
    root.run("sh", "-c", "rm /lib/modules/*/updates/dkms/nvidia-*; depmod $0", release)
    root.copy_in(root / f"{standins.BUILT}/provider/Module.symvers", "/lab/first.symvers")
    standins.kbuild(root, release, f"{standins.BUILT}/provider", "ABI_TAG=two")


@pytest.mark.full
def test_ubuntus_symbol_versions():
    layer = product.installed(ubuntu.with_providers())
    layer = scenarios.changed(layer, with_other_modules_at_hand)
    provider = f"{standins.BUILT}/provider"
    steps = in_guest(
        guest.Guest(layer, ubuntu.trees(layer)),
        table=TABLE_SIZE,
        ours=CHECK,
        idle="peermem-check sync --json",
        vendor=f"""peermem-check unload; cp {vendor.BUILT}/working/*.ko {UPDATES}/dkms; depmod
            {CHECK}""",
        stale=f"""rmmod nvidia_peermem; rm {UPDATES}/dkms/nvidia-*
            zstd -qf {provider}/ib_peer_core.ko -o {UPDATES}/lab/ib_peer_core.ko.zst
            peermem-check symbols --json""",
        crcs=f"grep -hw {SYMBOL} /lab/first.symvers {provider}/Module.symvers",
    )
    assert int(steps["table"].succeeded()) % 4 == 1
    assert steps["ours"].outcome == [0, "gpudirect"]
    assert steps["ours"].report["module"]["ours"]
    assert [(k["action"], k["state"]) for k in steps["idle"].report["kernels"]] == [
        ("none", "built")
    ]
    assert steps["vendor"].outcome == [0, "gpudirect", "info vendor-module"]
    assert steps["stale"].outcome == [1, "faulty", "error symbol-version-mismatch"]
    wanted, offered = re.findall(r"0x\w+", steps["crcs"].succeeded())
    evidence = f"{SYMBOL}: the module expects {wanted}, ib_peer_core exports {offered}"
    assert evidence in steps["stale"].report["findings"][0]["evidence"]


@pytest.mark.full
def test_apt_and_dkms_inside_such_a_guest():
    layer = ubuntu.with_providers()
    debs = product.packages().find("/lab/debs")
    machine = guest.Guest(
        layer,
        ubuntu.trees(layer),
        shares=[debs],
        checks=guest.MemoryChecks.NONE,
        memory_mib=2048,
        timeout=3600,
    )
    steps = in_guest(
        machine,
        install=f"DEBIAN_FRONTEND=noninteractive apt-get install -y {debs}/*.deb",
        table=TABLE_SIZE,
        check=CHECK,
    )
    assert "module installed" in steps["install"].succeeded()
    assert int(steps["table"].succeeded()) % 4 == 1
    assert steps["check"].outcome == [0, "gpudirect"]


def with_dkms_2_8(root, release):
    debian.add_suite(root, "bullseye")
    root.install("--allow-downgrades", "dkms/bullseye")
    ubuntu.compress_providers(root, release)


@pytest.mark.full
def test_dkms_2_8_with_zstd_modules():
    layer = product.installed(scenarios.changed(product.with_providers("6.1"), with_dkms_2_8))
    steps = in_guest(guest_of(layer), dkms="dkms --version", file=f"ls {UPDATES}/dkms", check=CHECK)
    assert steps["dkms"].succeeded().startswith("dkms:2.8")
    assert steps["file"].succeeded() == "peermem.ko.zst"
    assert steps["check"].outcome == [0, "gpudirect"]
    with layer.scratch() as root:
        release = kernel.release_of(layer)
        standins.kbuild(root, release, f"{standins.BUILT}/provider", "ABI_TAG=two")
        standins.place(root, release, f"{standins.BUILT}/provider/ib_peer_core.ko")
        ubuntu.compress_providers(root, release)
        assert "building the module" in root.run("peermem-check", "sync")
        root.run("peermem-check", "symbols", "--kernel", release)
        root.run("apt-get", "purge", "-y", "peermem-dkms", "peermem-check")
        assert root.run("find", "/lib/modules", "/var/lib/dkms", "-name", "*peermem*") == ""


@pytest.mark.full
@pytest.mark.parametrize("suite, release", [("bookworm", 11), ("trixie", 13)])
def test_ubuntus_compilers_build_it_without_a_warning(suite, release):
    with debian.base(suite).scratch() as root:
        root.run("apt-get", "update")
        root.install(f"g++-{release}")
        product.copy_sources(root, "/tmp/peermem")
        # Ubuntu's compilers fortify by default, which brings further warnings.
        flags = [
            "CXXFLAGS=-O2",
            f"CPPFLAGS=-D_FORTIFY_SOURCE={2 if release < 12 else 3}",
            "WERROR=-Werror",
            # Debian 13's libfmt needs a newer libstdc++ than g++ 13 links against, and finds it at run time.
            "LDFLAGS=-Wl,--allow-shlib-undefined",
        ]
        root.run(
            "make", "-skj2", "-C", "/tmp/peermem", f"CXX=g++-{release}", f"CC=gcc-{release}", *flags
        )
        assert root.run("/tmp/peermem/build/peermem-check", "--version").startswith(
            "peermem-check "
        )
