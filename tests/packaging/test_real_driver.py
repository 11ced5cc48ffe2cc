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

# The driver's other three modules export nothing that we use, and would triple the build's time.
ONLY_TWO_MODULES = """\
MAKE[0]="env NV_EXCLUDE_KERNEL_MODULES='nvidia-uvm nvidia-modeset nvidia-drm' ${MAKE[0]}"
BUILT_MODULE_NAME=(nvidia nvidia-peermem)
DEST_MODULE_NAME=("$PACKAGE_NAME" "$PACKAGE_NAME-peermem")
DEST_MODULE_LOCATION=(/updates/dkms /updates/dkms)
"""


def our_declarations():
    """kmod/abi/ with each type defined under another name, and each function as it is."""
    text = "".join(path.read_text() for path in sorted((host.CHECKOUT / "kmod/abi").iterdir()))
    text = text.replace("NVIDIA_P2P_PAGE_SIZE_", "OUR_PAGE_SIZE_")
    return re.sub(r"(struct|union|enum) (\w+) \{", r"\1 our_\2 {", text)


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
            compare_declarations(*arguments, ours.replace("32_t entries;", "64_t entries;"))
        with pytest.raises(host.LabError, match="conflicting types"):
            compare_declarations(*arguments, ours.replace("32_t va_space", "64_t va_space"))


def point_release_kernel():
    """Debian's driver is tested against this kernel, and can fail to build for a later security update."""

    def recipe(root):
        root.write("/lab/release", kernel.install_image(root, "linux-image-amd64/bookworm"))
        debian.add_suite(root, "bookworm", "contrib non-free non-free-firmware")

    return build_layer("linux-point-release", "installing a kernel", debian.base(), recipe)


def with_real_driver(package):
    def recipe(root):
        root.write("/etc/dkms/no-autoinstall", "")
        root.install(package)
        (root / "etc/dkms/no-autoinstall").unlink()
        source = next((root / "usr/src").glob("nvidia-*"))
        with open(source / "dkms.conf", "a") as settings:
            settings.write(ONLY_TWO_MODULES)
        module = "/".join(source.name.rsplit("-", 1))
        root.run("dkms", "install", module, "-k", (root / "lab/release").read_text())

    doing = f"building NVIDIA's driver from {package} with DKMS"
    return build_layer(package, doing, point_release_kernel(), recipe, [], [ONLY_TWO_MODULES])


@pytest.mark.full
@pytest.mark.parametrize("package, gpl_only", [(OPEN, True), (PROPRIETARY, False), (LEGACY, False)])
def test_our_module_links_against_the_real_driver(package, gpl_only):
    layer = with_real_driver(package)
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        root.copy_in(standins.SOURCES, standins.BUILT)
        standins.replace(root, release, "provider", "ib_peer_core.ko")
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


@pytest.mark.full
@pytest.mark.parametrize("package", [OPEN, PROPRIETARY])
def test_the_probe_gives_the_real_drivers_crcs(package):
    """Debian's driver is older than the last member of our page table, so only without that do they agree."""
    layer = with_real_driver(package)
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        modules = (root / f"lib/modules/{release}/updates/dkms").glob("nvidia*")
        (driver,) = (file for file in modules if "peermem" not in file.name)
        exported = root.run("modprobe", "--show-exports", f"/{driver.relative_to(root.path)}")
        used = [line for line in exported.splitlines() if re.search(r"nvidia_p2p_\w+_pages", line)]
        assert len(used) == 6
        product.copy_sources(root, "/tmp/peermem")
        root.write("/tmp/peermem/kmod/generated/providers.symvers", "\n".join(used) + "\n")
        confirm = ["make", "-C", "/tmp/peermem/kmod", f"KVER={release}", "confirm-interface"]
        assert "do not confirm" in root.attempt(*confirm).stdout
        root.run("sed", "-i", "/uint32_t flags;/d", "/tmp/peermem/kmod/abi/nv_p2p.h")
        root.run(*confirm)
