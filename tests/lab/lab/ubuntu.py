"""Debian's kernel, made to build and keep external modules as Ubuntu 24.04's does."""

from pathlib import Path

from . import fabric, kernel, standins
from .host import LAB
from .layer import Layer, build_layer
from .root import Root

SOURCES = LAB / "ubuntu"


def compress_providers(root: Root, release: str) -> None:
    """DKMS then compresses ours in the same way."""
    root.run("sh", "-c", 'zstd -qf --rm "$0"/*.ko', f"/lib/modules/{release}/updates/lab")
    root.run("depmod", release)


def with_providers() -> Layer:
    debian = kernel.installed("6.12")
    release = kernel.release_of(debian)

    def recipe(root: Root) -> None:
        # Debian's modpost only picks the real one for the architecture.
        real = f"/lib/modules/{release}/build/scripts/mod/modpost.real-lsb-64"
        modpost = root.run("realpath", real).strip()
        root.run("mv", modpost, f"{modpost}.real")
        root.copy_in(SOURCES / "modpost", modpost)
        standins.build_modules(root, release)
        standins.build_initramfs(root, release)
        compress_providers(root, release)

    doing = "building the stand-in providers with Ubuntu's symbol versions"
    inputs = [SOURCES / "modpost", *standins.KERNEL_SOURCES, LAB / "guest/init"]
    depends = [compress_providers, standins.build_modules, standins.build_initramfs]
    return build_layer("ubuntu-providers", doing, debian, recipe, inputs, depends)


def converter() -> Layer:
    def recipe(root: Root) -> None:
        library = "/usr/local/lib/libconvert-at-load.so"
        root.copy_in(SOURCES / "convert_at_load.c", "/tmp/convert.c")
        flags = "-O2 -Wall -Wextra -Werror -D_GNU_SOURCE -shared -fPIC".split()
        root.run("cc", *flags, "-o", library, "/tmp/convert.c")
        with open(root / "etc/ld.so.preload", "a") as preload:
            preload.write(f"{library}\n")

    doing = "building the converter of symbol versions"
    return build_layer("ubuntu-converter", doing, standins.programs(), recipe, [SOURCES])


def trees(layer: Layer) -> list[Path]:
    return [converter().files, *fabric.trees(layer)]
