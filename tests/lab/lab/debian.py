"""Debian roots, from the mirror that the host's apt uses."""

import re
from pathlib import Path
from typing import Optional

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


def host_mirror(label: str) -> Optional[str]:
    targets = execute("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")
    uri = next(iter(targets.split()), None)
    # Cloud images name a file that lists their mirrors, which a chroot would not have.
    if uri and uri.startswith("mirror+file:"):
        return Path(uri.removeprefix("mirror+file:").rstrip("/")).read_text().split()[0]
    return uri


def host_sources(suite: str) -> list[str]:
    """Empty on a host that is not Debian, where mmdebstrap then picks its own default."""
    main, security = host_mirror("Debian"), host_mirror("Debian-Security")
    if not main:
        return []
    lines = [f"deb {main} {suite} main"]
    return lines + ([f"deb {security} {suite}-security main"] if security else [])


def host_apt_options() -> list[str]:
    wanted = re.compile(r"Acquire::(https?::Proxy|Check-Valid-Until|Check-Date)")
    return [line for line in execute("apt-config", "dump").splitlines() if wanted.match(line)]


def bootstrap(root: Root, suite: str, *options: str) -> None:
    apt_options = [*host_apt_options(), 'APT::Install-Recommends "false"', 'Acquire::Retries "3"']
    execute(
        "mmdebstrap",
        "--mode=root",
        *options,
        *(f"--aptopt={option}" for option in apt_options),
        suite,
        root.path,
        *host_sources(suite),
    )


def base(suite: str = "bookworm") -> Layer:
    """A small Debian that can build the packages and be a guest's root."""
    build = execute(CHECKOUT / "scripts/install-deps", "--list", "build", "deb").split()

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
