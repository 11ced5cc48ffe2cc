"""NVIDIA's own nvidia-peermem, unmodified, from Debian's package."""

import re

from . import debian, standins
from .root import Root

BUILT = "/lab/vendor"


def fetch_source(root: Root) -> str:
    suite = re.findall(r"VERSION_CODENAME=(\w+)", (root / "usr/lib/os-release").read_text())[0]
    debian.add_suite(root, suite, "contrib")
    debian.unpack(root, "/tmp/vendor", "nvidia-open-kernel-dkms")
    tree = next((root / "tmp/vendor/usr/src").iterdir())
    return f"/{tree.relative_to(root.path)}"


def build(root: Root, release: str, tree: str, name: str, conftest: str) -> None:
    """conftest.h stands for the outcome of the vendor's search for the RDMA symbols."""
    folder = f"{BUILT}/{name}"
    version = tree.rpartition("-")[2]
    root.copy_in(root / f"{tree}/nvidia-peermem", folder)
    root.write(f"{folder}/conftest.h", conftest)
    kbuild = f"obj-m := nvidia-peermem.o\nccflags-y := -DNV_VERSION_STRING='\"{version}\"'\n"
    root.write(f"{folder}/Kbuild", kbuild)
    providers = " ".join(f"{standins.BUILT}/{part}/Module.symvers" for part in ("gpu", "provider"))
    standins.kbuild(root, release, folder, f"KBUILD_EXTRA_SYMBOLS={providers}")


def with_vendor_module(root: Root, release: str) -> None:
    """Installs the working module under Debian's name for it. Its stub is left in BUILT/stub."""
    tree = fetch_source(root)
    build(root, release, tree, "working", "#define NV_MLNX_IB_PEER_MEM_SYMBOLS_PRESENT\n")
    build(root, release, tree, "stub", "")
    target = f"/lib/modules/{release}/updates/dkms/nvidia-current-open-peermem.ko"
    root.run("install", "-D", "-m644", f"{BUILT}/working/nvidia-peermem.ko", target)
    root.run("depmod", release)
