"""A kernel built from Debian's source with KASAN, UBSAN, lockdep, kmemleak and DMA debugging."""

from . import debian, kernel
from .host import LAB, LabError, require_x86
from .layer import Layer, build_layer
from .root import JOBS, Root

CONFIG = LAB / "debug-kernel.config"
SOURCE = "linux-source-6.12"
TREE = f"/var/tmp/{SOURCE}"


def configure(root: Root) -> None:
    root.run("make", "-C", TREE, "tinyconfig")
    with open(root / f"{TREE}/.config", "a") as config:
        config.write(CONFIG.read_text())
    root.run("make", "-C", TREE, "olddefconfig")
    # Kconfig drops an option whose dependencies are unmet, and says nothing.
    wanted = {line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
    dropped = wanted - set((root / f"{TREE}/.config").read_text().splitlines())
    if dropped:
        raise LabError(f"the debug kernel's configuration lost {sorted(dropped)}")


def installed() -> Layer:
    require_x86()

    def recipe(root: Root) -> None:
        root.run("apt-get", "update")
        root.install("bc", "bison", "flex")
        debian.unpack(root, "/tmp/source", SOURCE)
        root.run("tar", "-C", "/var/tmp", "-xf", f"/tmp/source/usr/src/{SOURCE}.tar.xz")
        configure(root)
        make = ["env", "CCACHE_DISABLE=1", "make", "--no-print-directory", "-s", "-C", TREE]
        root.run(*make, JOBS, "vmlinux", "modules", timeout=3 * 3600)
        release = root.run(*make, "kernelrelease").strip()
        headers = f"/usr/src/linux-headers-{release}"
        export_headers = f"KBUILD_RUN_COMMAND=scripts/package/install-extmod-build {headers}"
        root.run(*make, "modules_install")
        root.run(*make, "run-command", export_headers)
        root.run("cp", f"{TREE}/.config", headers)
        root.run("ln", "-sfn", headers, f"/lib/modules/{release}/build")
        root.write("/lab/release", release)
        root.copy_in(root / f"{TREE}/vmlinux", "/lab/kernel")
        root.copy_in(root / f"{TREE}/{kernel.RXE_SOURCE}", f"/lab/linux/{kernel.RXE_SOURCE}")
        root.run("make", "-C", headers, f"M=/lab/linux/{kernel.RXE_SOURCE}", "clean")
        root.run("rm", "-r", TREE)

    doing = "building a kernel with KASAN and lockdep (once; about 15 minutes on two cores)"
    return build_layer("linux-debug", doing, debian.base(), recipe, [CONFIG], [configure])
