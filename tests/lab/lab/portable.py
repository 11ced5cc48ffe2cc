"""The portable build as conda-forge's compiler makes it, and a root with nothing newer than RHEL 8's glibc."""

import os
import platform
import subprocess
from pathlib import Path

from . import conda, debian, product, standins
from .host import CACHE, CHECKOUT, LabError, execute
from .layer import Layer, build_layer
from .root import Root

TARBALL = "/lab/portable.tar.gz"
OLD_ROOT = "/opt/glibc-2.28"


def make(target: str, architecture: str) -> Path:
    """On the host, which has micromamba. Returns what it has built."""
    settings = [f"BUILD={CACHE}/portable", f"ARCH={architecture}", "TOOLCHAIN=conda"]
    done = subprocess.run(
        ["make", "-s", "-C", CHECKOUT, target, *settings],
        env={**os.environ, "XDG_CACHE_HOME": str(CACHE)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise LabError(f"make {target} failed:\n{done.stderr[-6000:]}")
    return Path(done.stdout.split()[-1])


def built(architecture: str = platform.machine()) -> Layer:
    def recipe(root: Root) -> None:
        root.copy_in(make("portable", architecture), TARBALL)

    doing = f"building the portable tool for {architecture}"
    return build_layer(f"portable-{architecture}", doing, debian.base(), recipe, product.SOURCES)


def old_root() -> Layer:
    """The layer's own files can be laid over any guest."""
    tarball = built().find(TARBALL)

    def recipe(root: Root) -> None:
        toolchain = CACHE / "peermem/toolchain-x86_64"
        target = root / OLD_ROOT
        conda.install(root, f"{OLD_ROOT}/verbs", "rdma-core", with_dependencies=True)
        execute("cp", "-a", toolchain / "x86_64-conda-linux-gnu/sysroot/lib64", target)
        execute("tar", "-xf", tarball, "-C", target, "--transform=s|^[^/]*|tool|")
        compiler = toolchain / "bin/x86_64-conda-linux-gnu-gcc"
        options = "-O1 -D_GNU_SOURCE -pthread -fPIC -shared -static-libgcc -Wl,-Bsymbolic".split()
        options += [f"-I{standins.SOURCES}/common", "-o", f"{target}/lib64/libcuda.so.1"]
        execute(compiler, *options, *(standins.SOURCES / "libcuda").glob("*.c"))

    doing = "making a root with glibc 2.28"
    return build_layer(
        "glibc-2.28", doing, debian.base(), recipe, standins.PROGRAM_SOURCES, [built().identity]
    )
