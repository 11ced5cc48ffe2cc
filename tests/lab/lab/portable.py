"""The portable build as conda-forge's compiler makes it, and a root with nothing newer than RHEL 8's glibc."""

from pathlib import Path

from . import arm64, conda, debian, product, standins
from .host import CACHE, CHECKOUT, execute
from .layer import Layer, build_layer
from .root import Root

TARBALL = "/lab/portable.tar.gz"
OLD_ROOT = "/opt/glibc-2.28"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
HEADER_ONLY = ["libcli11-dev", "nlohmann-json3-dev"]


def make_portable() -> Path:
    """On the host, which has micromamba. Returns the tarball."""
    settings = [f"BUILD={CACHE}/portable", "TOOLCHAIN=conda"]
    make = ["env", f"XDG_CACHE_HOME={CACHE}", "make", "-s", "-C", str(CHECKOUT)]
    return Path(execute(*make, "portable", *settings, timeout=3600).split()[-1])


def built() -> Layer:
    def recipe(root: Root) -> None:
        root.copy_in(make_portable(), TARBALL)

    doing = "building the portable tool"
    return build_layer("portable", doing, debian.base(), recipe, product.SOURCES)


def built_for_arm64() -> Layer:
    """In a root, so that the host gets no foreign packages. It borrows the host's micromamba and certificates."""

    def recipe(root: Root) -> None:
        root.copy_in(conda.micromamba(), "/usr/local/bin/micromamba")
        root.copy_in(Path(CERTIFICATES), CERTIFICATES)
        product.copy_sources(root, "/tmp/peermem")
        needed = root.run("/tmp/peermem/scripts/install-deps", "--list", "build").split()
        libraries = [name for name in needed if name.endswith("-dev") and name not in HEADER_ONLY]
        root.install(*(f"{name}:arm64" for name in libraries))
        root.run("env", "HOME=/tmp", "make", "-C", "/tmp/peermem", "portable", "ARCH=aarch64")
        root.copy_in(next((root / "tmp/peermem/build").glob("*.tar.gz")), TARBALL)

    doing = "building the portable tool for arm64"
    return build_layer("portable-arm64", doing, arm64.toolchain(), recipe, product.SOURCES)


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
