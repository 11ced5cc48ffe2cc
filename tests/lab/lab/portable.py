"""The portable build as conda-forge's compiler makes it, and a root with nothing newer than RHEL 8's glibc."""

from pathlib import Path

from . import arm64, conda, debian, product, standins
from .host import CACHE, CHECKOUT, execute
from .layer import Layer, build_layer
from .root import Root

TARBALL = "/lab/portable.tar.gz"
OLD_ROOT = "/opt/glibc-2.28"
UNPACKED = "/opt/unpacked"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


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


def unpack_arm64_builds(builder: Root) -> None:
    script = f"""cd /tmp/peermem/build; mkdir -p {UNPACKED}/tarball
        tar -xf peermem-check-*-aarch64.tar.gz --strip-components=1 -C {UNPACKED}/tarball
        rpm --root {UNPACKED}/rpm --install --ignorearch --nodeps --noscripts rpm/*.aarch64.rpm
        mkdir layout; tar -xf peermem-*-aarch64.oci.tar -C layout
        umoci unpack --image layout:$(umoci list --layout layout) {UNPACKED}/image"""
    builder.run("sh", "-ec", script)


def built_for_arm64() -> Layer:
    """The layer's own files are the tarball, the RPM and the image, unpacked, and can be laid over any guest."""

    # In a root, so that the host gets no foreign packages. It borrows the host's micromamba and certificates.
    def recipe(root: Root) -> None:
        with arm64.toolchain().scratch() as builder:
            builder.copy_in(conda.micromamba(), "/usr/local/bin/micromamba")
            builder.copy_in(Path(CERTIFICATES), CERTIFICATES)
            product.copy_sources(builder, "/tmp/peermem")
            make = ["env", "HOME=/tmp", "make", "-C", "/tmp/peermem", "ARCH=aarch64"]
            builder.run(*make, "portable", "rpm", "image")
            unpack_arm64_builds(builder)
            execute("cp", "-a", builder / UNPACKED, root / "opt")

    doing = "building the portable tool, its RPM and its image for arm64"
    parent = arm64.toolchain()
    return build_layer(
        "portable-arm64", doing, parent, recipe, product.SOURCES, [unpack_arm64_builds]
    )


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
