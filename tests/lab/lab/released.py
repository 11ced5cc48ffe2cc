"""The first release, built from this repository's history."""

from . import debian
from .host import CHECKOUT, execute
from .layer import Layer, build_layer
from .root import Root

COMMIT = "010caaef666d6e030f0a2acebbcfcfe3a8ee6340"
PREFIX = "/opt/released"
TOOL = f"{PREFIX}/usr/bin/peermem-check"
MODULE = f"{PREFIX}/source/kmod/nvidia_peermem.ko"


def extract_sources(root: Root, into: str) -> None:
    """Needs a clone that is not shallow."""
    archive = root / "tmp/released.tar"
    execute("git", "-c", "safe.directory=*", "-C", CHECKOUT, "archive", "-o", archive, COMMIT)
    root.run("mkdir", "-p", into)
    root.run("tar", "-C", into, "-xf", "/tmp/released.tar")


def with_released_module(root: Root, release: str) -> None:
    extract_sources(root, f"{PREFIX}/source")
    root.run("make", "-C", f"{PREFIX}/source/kmod", f"KVER={release}")


def tool() -> Layer:
    """The layer's own files can be laid over any guest."""

    def recipe(root: Root) -> None:
        extract_sources(root, "/tmp/peermem")
        root.run("make", "-C", "/tmp/peermem", "deb")
        deb = next((root / "tmp/peermem/build/deb").glob("peermem-check_*.deb"))
        root.copy_in(deb.parent, "/lab/released")
        root.run("mkdir", "-p", PREFIX)
        root.run("dpkg-deb", "--extract", f"/{deb.relative_to(root.path)}", PREFIX)

    return build_layer(
        "released", "building the first release", debian.base(), recipe, [], [COMMIT]
    )
