"""A Debian system in a chroot, on which apt must never fail."""

from dataclasses import dataclass

from lab import product, provider_packages
from lab.root import Root
from steps import Step

OURS = ("peermem-check", "peermem-dkms")
# Only a purge removes these.
RECORDS = [f"var/lib/peermem/{name}" for name in ("failed-proofs", "hold", "undo")]


def crcs(listing):
    return {name: crc for crc, name in (line.split()[:2] for line in listing.splitlines())}


@dataclass
class Machine:
    root: Root
    release: str
    suite: str = "bookworm"

    def debs(self, *packages):
        paths = []
        for package in packages:
            if package == OURS:
                paths += product.stage(self.root, *OURS, suite=self.suite)
            else:
                paths += provider_packages.stage(self.root, package)
        return paths

    def apt(self, *arguments):
        return self.root.run("apt-get", "-y", "-oDpkg::Use-Pty=0", *arguments)

    def install(self, *packages):
        return self.apt("install", *self.debs(*packages))

    def remove(self, package):
        return self.apt("remove", package.split("_")[0])

    def tool(self, *arguments):
        result = self.root.attempt("peermem-check", *arguments)
        return Step(result.stdout, result.returncode)

    def symbols(self, release=None):
        return self.tool("symbols", "--json", "--kernel", release or self.release)

    def source(self):
        return next((self.root / "usr/src").glob("peermem-*"))

    def module_state(self, release=None):
        """Judged with kmod's tools, not with ours."""
        release = release or self.release
        found = self.root.attempt(
            "modprobe", "-S", release, "--show-depends", "-C", "/dev/null", "peermem"
        )
        if found.returncode:
            assert not self.root.run("find", f"/lib/modules/{release}", "-name", "peermem.ko*")
            return "absent"
        *providers, ours = [
            line.split()[1] for line in found.stdout.splitlines() if line.startswith("insmod")
        ]
        exported = {}
        for provider in providers:
            exported |= crcs(self.root.run("modprobe", "--show-exports", provider))
        imported = crcs(self.root.run("modprobe", "--show-modversions", ours))
        needed = [name for name in imported if name.startswith(("nvidia_p2p_", "ib_"))]
        assert len(needed) >= 6
        return (
            "matching" if all(imported[name] == exported.get(name) for name in needed) else "stale"
        )

    def files(self):
        listing = self.root.run(
            "find", "/", "-xdev", "-name", "*peermem*", "-not", "-path", "/lab/*"
        )
        return [path for path in listing.split() if not path.startswith("/usr/src/standin-")]
