"""Builds the stand-ins for the peer-memory provider, nvidia.ko and libcuda."""

import re
from pathlib import Path
from typing import Sequence

from . import debian, kernel
from .host import LAB, LabError
from .layer import Layer, build_layer
from .root import JOBS, Root

SOURCES = LAB / "standins"
KERNEL_SOURCES = [SOURCES / name for name in ("common", "gpu", "provider", "soft-roce", "stub")]
BUILT = "/lab/standins"
PROVIDER_SYMBOLS = f"KBUILD_EXTRA_SYMBOLS={BUILT}/provider/Module.symvers"
BOOT_MODULES = {
    "modules": ["virtio_pci", "9pnet_virtio", "9p", "overlay"],
    "disk-modules": ["virtio_blk", "crc32c_generic", "ext4"],
}


def kbuild(root: Root, release: str, folder: str, *settings: str) -> None:
    root.run("make", JOBS, "-C", f"/lib/modules/{release}/build", f"M={folder}", *settings)


def place(root: Root, release: str, module: str, folder: str = "updates/lab") -> None:
    """Installs a built module. depmod is left to the caller."""
    target = f"/lib/modules/{release}/{folder}/{Path(module).name}"
    root.run("install", "-D", "-m644", module, target)


def replace(root: Root, release: str, standin: str, module: str, *settings: str) -> None:
    """Rebuilds one stand-in with other settings and installs it."""
    kbuild(root, release, f"{BUILT}/{standin}", *settings)
    place(root, release, f"{BUILT}/{standin}/{module}")
    root.run("depmod", release)


def require_redirection(root: Root, built: str) -> None:
    """A -D that matches nothing is no error."""
    if b"glue_umem_get" not in (root / f"{BUILT}/{built}").read_bytes():
        raise LabError(f"{built} pins memory through a function that is new to us")


def build_modules(root: Root, release: str, settings: Sequence[str] = ()) -> None:
    for source in KERNEL_SOURCES:
        root.copy_in(source, f"{BUILT}/{source.name}")
    root.copy_in(root / f"lab/linux/{kernel.RXE_SOURCE}", f"{BUILT}/soft-roce")
    for name in ("gpu", "provider", "stub"):
        kbuild(root, release, f"{BUILT}/{name}", *settings)
    kbuild(root, release, f"{BUILT}/soft-roce", PROVIDER_SYMBOLS, *settings)
    require_redirection(root, "soft-roce/rxe_mr.o")
    for module in ("gpu/nvidia.ko", "provider/ib_peer_core.ko", "soft-roce/rdma_rxe.ko"):
        place(root, release, f"{BUILT}/{module}")
    root.run("depmod", release)


def build_initramfs(root: Root, release: str, busybox: str = "/bin/busybox") -> None:
    root.run("install", "-D", busybox, "/tmp/initramfs/bin/busybox")
    root.copy_in(LAB / "guest/init", "/tmp/initramfs/init")
    for folder, names in BOOT_MODULES.items():
        # Not every kernel has every one of them.
        plan = root.attempt("modprobe", "-S", release, "--show-depends", "-a", *names).stdout
        for order, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
            copy = f"/tmp/initramfs/{folder}/{order:02}-{Path(module).name}"
            root.run("install", "-D", module, copy)
            if copy.endswith(".xz"):
                root.run("unxz", copy)
    root.run("sh", "-ec", "cd /tmp/initramfs; find . | cpio --quiet -o -H newc >/lab/initramfs")


def providers(parent: Layer) -> Layer:
    release = kernel.release_of(parent)

    def recipe(root: Root) -> None:
        build_modules(root, release)
        build_initramfs(root, release)

    inputs = [*KERNEL_SOURCES, LAB / "guest/init"]
    doing = f"building the stand-in GPU and RDMA provider for {release}"
    depends = [BOOT_MODULES, build_modules, build_initramfs]
    return build_layer(f"providers-{release}", doing, parent, recipe, inputs, depends)


def mlx5_ib(parent: Layer) -> Layer:
    """Debian's driver, built to ask the provider of `parent`. It is not installed."""
    release = kernel.release_of(parent)

    def recipe(root: Root) -> None:
        root.copy_in(root / f"lab/linux/{kernel.MLX5_SOURCE}", f"{BUILT}/mlx5")
        root.copy_in(SOURCES / "mlx5", f"{BUILT}/mlx5")
        kbuild(root, release, f"{BUILT}/mlx5", PROVIDER_SYMBOLS)
        require_redirection(root, "mlx5/mr.o")

    doing = f"building mlx5_ib of {release} for the stand-in provider"
    return build_layer(f"mlx5-{release}", doing, parent, recipe, [SOURCES / "mlx5"])


def build_programs(root: Root, *settings: str) -> None:
    root.copy_in(SOURCES, "/tmp/lab/standins")
    root.copy_in(LAB / "programs", "/tmp/lab/programs")
    root.run("make", JOBS, "-C", "/tmp/lab/programs", "install", *settings)


PROGRAM_SOURCES = [SOURCES / "common", SOURCES / "libcuda", SOURCES / "verbs", LAB / "programs"]


def programs() -> Layer:
    """libcuda and the test programs. The layer's own files can be laid over any guest."""
    doing = "building the stand-in libcuda and the test programs"
    return build_layer("programs", doing, debian.base(), build_programs, PROGRAM_SOURCES)
