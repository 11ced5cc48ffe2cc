"""Our module and our ABI declarations against Debian's packages of NVIDIA's real driver."""

import re

import pytest
from lab import debian, host, kernel, product, scenarios, standins
from lab.layer import build_layer
from machine import Machine, crcs

OPEN, PROPRIETARY, LEGACY = (
    "nvidia-open-kernel-dkms",
    "nvidia-kernel-dkms",
    "nvidia-tesla-470-kernel-dkms",
)


def our_declarations():
    """kmod/abi/ with each struct defined under another tag, and each function as it is."""
    text = "".join(path.read_text() for path in sorted((host.CHECKOUT / "kmod/abi").iterdir()))
    return re.sub(r"^struct (\w+) \{", r"struct our_\1 {", text, flags=re.M)


def compare_declarations(root, release, tree, ours):
    root.copy_in(host.CHECKOUT / "tests/packaging/abi_check.c", "/tmp/abi/abi_check.c")
    root.copy_in(tree / "nvidia/nv-p2p.h", "/tmp/abi/real/nv-p2p.h")
    root.copy_in(tree / "nvidia-peermem/peer_mem.h", "/tmp/abi/real/peer_mem.h")
    root.write("/tmp/abi/ours.h", ours)
    root.write("/tmp/abi/Kbuild", "obj-m := abi_check.o\n")
    standins.kbuild(root, release, "/tmp/abi")


def driver_sources(root, release):
    debian.add_suite(root, "bookworm", "contrib non-free")
    for package in (OPEN, PROPRIETARY, LEGACY):
        debian.unpack(root, f"/tmp/{package}", package)
        tree = next((root / f"tmp/{package}/usr/src").iterdir())
        for header in ("nvidia/nv-p2p.h", "nvidia-peermem/peer_mem.h"):
            root.copy_in(tree / header, f"/lab/headers/{package}/{header}")


@pytest.mark.parametrize(
    "package",
    [OPEN, *(pytest.param(name, marks=pytest.mark.full) for name in (PROPRIETARY, LEGACY))],
)
def test_our_declarations_match_the_real_headers(package):
    layer = scenarios.changed(kernel.installed("6.1"), driver_sources)
    ours = our_declarations()
    with layer.scratch() as root:
        arguments = (root, kernel.release_of(layer), root / f"lab/headers/{package}")
        compare_declarations(*arguments, ours)
        with pytest.raises(host.LabError, match="static assertion failed"):
            compare_declarations(*arguments, ours.replace("u32 entries;", "u64 entries;"))
        with pytest.raises(host.LabError, match="conflicting types"):
            compare_declarations(*arguments, ours.replace("u32 va_space", "u64 va_space"))


def with_real_driver(package):
    def recipe(root):
        debian.add_suite(root, "bookworm", "contrib non-free non-free-firmware")
        root.run("env", "CCACHE_DISABLE=1", "apt-get", "install", "-y", package)

    doing = f"building NVIDIA's driver from {package} with DKMS"
    return build_layer(package, doing, kernel.installed("6.1"), recipe)


@pytest.mark.full
@pytest.mark.parametrize("package, gpl_only", [(OPEN, True), (PROPRIETARY, False), (LEGACY, False)])
def test_our_module_links_against_the_real_driver(package, gpl_only):
    layer = with_real_driver(package)
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        provider = product.with_providers("6.1").find(f"{standins.BUILT}/provider/ib_peer_core.ko")
        root.copy_in(provider, f"/lib/modules/{release}/updates/ib_peer_core.ko")
        root.run("depmod", release)
        root.install(*product.stage(root, "peermem-check", "peermem-dkms"))

        report = Machine(root, release).symbols().report
        from_gpu = [symbol for symbol in report["symbols"] if symbol["provider"] == "nvidia"]
        assert len(from_gpu) == (4 if package == LEGACY else 6)
        assert {symbol["gpl_only"] for symbol in from_gpu} == {gpl_only}
        # The driver came first, so its own module is the very stub that users meet.
        assert [(module["ours"], module["state"]) for module in report["modules"]] == [
            (False, "stub"),
            (True, "usable"),
        ]

        exported = crcs(root.run("modprobe", "--show-exports", from_gpu[0]["path"]))
        imported = crcs(root.run("modprobe", "--show-modversions", report["modules"][1]["path"]))
        for symbol in from_gpu:
            assert imported[symbol["name"]] == exported[symbol["name"]] == symbol["crc"]
        product.build_strictly(root, release)
        generated = (root / "tmp/peermem/kmod/generated/providers.h").read_text()
        assert "HAVE_NV_P2P_HEADER" in generated
        assert ("PROPRIETARY" in generated) != gpl_only
