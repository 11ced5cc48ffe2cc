"""Debian's stock kernels, installed in a layer and made quick to boot."""

import lzma
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import debian, host
from .layer import Layer, build_layer
from .root import Root

RXE_SOURCE = "drivers/infiniband/sw/rxe"
MLX5_SOURCE = "drivers/infiniband/hw/mlx5"

# Leaving out the modules of hardware that no guest has makes every depmod several times faster.
KEPT_MODULES = """
    arch crypto lib drivers/block/virtio drivers/infiniband drivers/net/dummy drivers/virtio
    drivers/net/ethernet/mellanox drivers/net/net_failover drivers/net/virtio drivers/pci fs/9p
    fs/autofs fs/efivarfs fs/ext4 fs/fscache fs/jbd2 fs/mbcache fs/netfs fs/overlayfs net/9p
    net/core net/ipv4/udp_tunnel net/ipv6/ip6_udp_tunnel net/psample net/sched net/tls
""".split()


@dataclass(frozen=True)
class Flavour:
    suite: str
    metapackage: str
    extra_suite: str = ""


FLAVOURS = {
    "6.1": Flavour("bookworm", "linux-image-amd64"),
    "6.12": Flavour("bookworm", "linux-image-6.12-amd64"),
    "6.12-trixie": Flavour("trixie", "linux-image-amd64"),
    "7.x": Flavour("trixie", "linux-image-amd64", "trixie-backports"),
}


def release_of(layer: Layer) -> str:
    return layer.find("/lab/release").read_text()


def elf_kernel(image: Path) -> bytes:
    """QEMU boots the ELF inside a bzImage directly, which spares seconds of emulated unpacking."""
    data = image.read_bytes()
    offset, length = struct.unpack_from("<II", data, 0x248)
    start = (data[0x1F1] + 1) * 512 + offset
    # The last four bytes give the unpacked size.
    payload = data[start : start + length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.decompress(payload)
    return subprocess.run(["zstd", "-dc"], input=payload, stdout=subprocess.PIPE, check=True).stdout


def series_of(release: str) -> str:
    return ".".join(release.split(".")[:2])


def extract_sources(root: Root, release: str) -> None:
    """Keeps only Soft-RoCE, mlx5_ib and checkpatch."""
    package = f"linux-source-{series_of(release)}"
    debian.unpack(root, "/tmp/source", package)
    members = [RXE_SOURCE, MLX5_SOURCE, "scripts/checkpatch.pl", "scripts/spelling.txt"]
    root.run("mkdir", "-p", "/lab/linux")
    root.run(
        *("tar", "-C", "/lab/linux", "--strip-components=1", "--use-compress-program=xz -T0"),
        *("-xf", f"/tmp/source/usr/src/{package}.tar.xz"),
        *(f"{package}/{member}" for member in members),
    )


def install_image(root: Root, metapackage: str) -> str:
    """Installs the current kernel behind a metapackage, with its headers."""
    rules = ["path-exclude=*/modules/*/kernel/*"]
    rules += [f"path-include=*/modules/*/kernel/{name}*" for name in KEPT_MODULES]
    root.write("/etc/dpkg/dpkg.cfg.d/few-modules", "\n".join(rules) + "\n")
    # With this file present every module build also generates BTF, which takes longest.
    root.write("/etc/dpkg/dpkg.cfg.d/no-btf", "path-exclude=/usr/src/linux-headers-*/vmlinux\n")
    root.run("apt-get", "update")
    image = debian.dependency(root, metapackage, "linux-image-")
    release = image.removeprefix("linux-image-")
    # The packages stay in apt's cache, for the guest that installs them itself.
    root.install(image, f"linux-headers-{release}")
    return release


def installed(name: str) -> Layer:
    host.require_x86()
    flavour = FLAVOURS[name]

    def recipe(root: Root) -> None:
        if flavour.extra_suite:
            root.write(
                "/etc/apt/apt.conf.d/suite", f'APT::Default-Release "{flavour.extra_suite}";'
            )
            debian.add_suite(root, flavour.extra_suite)
        release = install_image(root, flavour.metapackage)
        root.write("/lab/release", release)
        (root / "lab/kernel").write_bytes(elf_kernel(root / f"boot/vmlinuz-{release}"))
        extract_sources(root, release)

    doing = f"downloading Debian's Linux {name}, its headers and its source (about 250 MB)"
    depends = [flavour, KEPT_MODULES, install_image, elf_kernel, extract_sources]
    return build_layer(f"linux-{name}", doing, debian.base(flavour.suite), recipe, [], depends)
