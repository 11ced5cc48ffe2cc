"""Debian 12's QEMU with the lab's device models, so that the host's own QEMU does not matter."""

import functools

from . import debian, host, kernel
from .layer import Layer, build_layer
from .root import JOBS, Root

MODELS = host.LAB / "models"
CONTROLS = host.LAB / "standins/common/connectx_controls.h"
PACKAGES = {"amd64": "qemu-system-x86", "arm64": "qemu-system-arm"}
PROGRAMS = {"amd64": "qemu-system-x86_64", "arm64": "qemu-system-aarch64"}
LIBRARIES = "usr/lib/x86_64-linux-gnu"
QEMU_SOURCE = "/lab/qemu"
FIRMWARE_INTERFACE = "/lab/mlx5"


def fetch_qemu_headers(root: Root) -> None:
    """A library that adds devices must be built from the source of the very same package."""
    version = root.run("dpkg-query", "-W", "-f=${source:Version}", "qemu-system-common")
    sources = (root / "etc/apt/sources.list").read_text()
    root.write("/etc/apt/sources.list.d/source.list", sources.replace("deb ", "deb-src "))
    root.run("apt-get", "update")
    root.run("env", "--chdir=/tmp", "apt-get", "source", f"qemu={version}")
    tree = next(path for path in (root / "tmp").glob("qemu-*") if path.is_dir())
    root.copy_in(tree / "include", f"{QEMU_SOURCE}/include")
    generator = ["python3", "scripts/qapi-gen.py", "-b", "-o", f"{QEMU_SOURCE}/include/qapi"]
    root.run("env", f"--chdir=/tmp/{tree.name}", *generator, "qapi/qapi-schema.json")


def fetch_firmware_interface(root: Root) -> None:
    """The layouts of the adapter's commands, from the headers of the lab's default kernel."""
    image = debian.dependency(root, kernel.FLAVOURS["6.12"].metapackage, "linux-image-")
    abi = image.removeprefix("linux-image-").removesuffix("-amd64")
    debian.unpack(root, "/tmp/headers", f"linux-headers-{abi}-common")
    for header in (root / "tmp/headers").glob("usr/src/*/include/linux/mlx5/mlx5_ifc*.h"):
        root.copy_in(header, f"{FIRMWARE_INTERFACE}/{header.name}")


def installed() -> Layer:
    host.require_x86()

    def recipe(root: Root) -> None:
        root.run("apt-get", "update")
        root.install(*PACKAGES.values(), "libglib2.0-dev", "python3")
        root.run("apt-get", "clean")
        fetch_qemu_headers(root)
        fetch_firmware_interface(root)

    depends = [PACKAGES, fetch_qemu_headers, fetch_firmware_interface]
    return build_layer("qemu", "installing QEMU", debian.base(), recipe, [], depends)


def with_models() -> Layer:
    def recipe(root: Root) -> None:
        root.copy_in(MODELS, "/tmp/models")
        root.copy_in(CONTROLS, f"/tmp/standins/common/{CONTROLS.name}")
        root.run("make", JOBS, "-C", "/tmp/models")
        root.run("cp", "/tmp/models/models.so", "/tmp/models/clock_rate", "/lab")

    doing = "building the models of the adapter and the GPU"
    return build_layer("models", doing, installed(), recipe, [MODELS, CONTROLS])


def loader() -> list[host.Argument]:
    """Runs a program of the layers without a chroot, so that QEMU can share any of the host's files."""
    layer = with_models()
    libraries = ":".join(str(files / LIBRARIES) for files in layer.stack())
    return [layer.find(f"{LIBRARIES}/ld-linux-x86-64.so.2"), "--library-path", libraries]


@functools.cache
def command(architecture: str) -> list[str]:
    find = with_models().find
    argv: list[host.Argument] = ["env", f"QEMU_MODULE_DIR={find(f'{LIBRARIES}/qemu')}", *loader()]
    argv += ["--preload", find("/lab/models.so"), find(f"/usr/bin/{PROGRAMS[architecture]}")]
    argv += ["-no-user-config", "-L", find("/usr/share/qemu"), "-L", find("/usr/share/seabios")]
    return [str(word) for word in argv]


@functools.cache
def clock_khz() -> int:
    """A guest that measures this itself gets it wrong on a busy host, and its timers then crowd out its work."""
    return int(host.execute(*loader(), with_models().find("/lab/clock_rate")))
