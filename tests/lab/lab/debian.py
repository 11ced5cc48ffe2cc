"""Debian roots, from the mirror that the host's apt uses."""

from .host import CHECKOUT, execute
from .layer import Layer, build_layer
from .root import Root

GUEST_PACKAGES = """
    busybox-static ca-certificates ccache cpio dkms ibverbs-providers ibverbs-utils iproute2 jq kmod
    libibverbs1 openssl pciutils perftest procps sparse systemd-sysv udev xz-utils zstd
""".split()

# Kernel packages want an initramfs tool. Guests bring their own initramfs, so this stands in.
NO_INITRAMFS = """\
Package: no-initramfs
Version: 1
Architecture: all
Maintainer: The peermem authors <peermem@example.invalid>
Provides: linux-initramfs-tool
Description: placeholder for test roots
"""
BOOTSTRAP = CHECKOUT / "packaging/bootstrap-debian"


def packages_of(*groups: str) -> list[str]:
    return execute(CHECKOUT / "scripts/install-deps", "--list", *groups).split()


def bootstrap(root: Root, suite: str, *options: str) -> None:
    apt_options = ['--aptopt=APT::Install-Recommends "false"', '--aptopt=Acquire::Retries "3"']
    execute(BOOTSTRAP, suite, root.path, "--mode=root", *apt_options, *options)


def base(suite: str = "bookworm") -> Layer:
    """A small Debian that can build the packages and be a guest's root."""
    build = packages_of("build", "deb")

    def recipe(root: Root) -> None:
        packages = ",".join(build + GUEST_PACKAGES)
        bootstrap(
            root, suite, "--variant=apt", "--dpkgopt=force-unsafe-io", f"--include={packages}"
        )
        (root / "ccache").mkdir()
        (root / "etc/hosts").touch()
        # Ordinary users of a guest must be able to enter its root.
        root.path.chmod(0o755)
        root.write("/tmp/no-initramfs/DEBIAN/control", NO_INITRAMFS)
        root.run("dpkg-deb", "--build", "/tmp/no-initramfs")
        root.run("dpkg", "--install", "/tmp/no-initramfs.deb")

    doing = f"downloading and installing Debian {suite} (about 250 MB)"
    return build_layer(f"base-{suite}", doing, None, recipe, [], [build, GUEST_PACKAGES, bootstrap])


def add_suite(root: Root, suite: str, components: str = "main") -> None:
    """Makes another part of the same mirror available, and refreshes the package lists."""
    sources = (root / "etc/apt/sources.list").read_text().splitlines()
    mirrors = [line.split()[-3:-1] for line in sources if line.startswith("deb ")]
    security = suite.endswith("-security")
    mirror = next(uri for uri, name in mirrors if name.endswith("-security") == security)
    root.write(f"/etc/apt/sources.list.d/{suite}.list", f"deb {mirror} {suite} {components}\n")
    root.run("apt-get", "update")


def dependency(root: Root, package: str, prefix: str) -> str:
    """Debian retires kernel versions, so they are always found through a metapackage."""
    lines = root.run("apt-cache", "depends", package).splitlines()
    return next(line.split()[1] for line in lines if f"Depends: {prefix}" in line)


def unpack(root: Root, into: str, *packages: str) -> None:
    """Extracts packages without installing them."""
    root.run("mkdir", "-p", "/tmp/download", into)
    root.run("env", "--chdir=/tmp/download", "apt-get", "download", *packages)
    for deb in sorted((root / "tmp/download").glob("*.deb")):
        root.run("dpkg-deb", "--extract", f"/tmp/download/{deb.name}", into)
        deb.unlink()
