"""What guests need to reach each other: ssh without a password, and mpirun."""

from pathlib import Path

from . import conda, debian, standins
from .layer import Layer, build_layer
from .root import Root

PACKAGES = ["openssh-server", "openssh-client", "openmpi-bin", "libpmix-dev"]
OPEN_MPI_5 = "/opt/open-mpi-5"
OPEN_MPI_5_PACKAGE = "openmpi=5.0.11"
# Ranks must use the PMIx that it comes with.
MPIRUN_5 = f"{OPEN_MPI_5}/bin/mpirun -x LD_LIBRARY_PATH={OPEN_MPI_5}/lib"
SERVER = """\
HostKey /etc/ssh/ssh_host_ed25519_key
PasswordAuthentication no
UsePAM no
UseDNS no
SetEnv PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
"""
# The default key exchange takes twice as long under emulation.
CLIENT = "KexAlgorithms curve25519-sha256\nCheckHostIP no\nUpdateHostKeys no\n"


def tools(suite: str = "bookworm") -> Layer:
    def recipe(root: Root) -> None:
        # Nothing may start on the machine that builds this.
        root.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
        root.run("apt-get", "update")
        root.install(*PACKAGES)
        root.run("apt-get", "clean")
        root.run("install", "-d", "-m700", "/root/.ssh")
        root.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "/root/.ssh/id_ed25519")
        root.copy_in(root / "root/.ssh/id_ed25519.pub", "/root/.ssh/authorized_keys")
        host_key = (root / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
        root.write("/etc/ssh/ssh_known_hosts", f"* {host_key}")
        root.write("/etc/ssh/sshd_config", SERVER)
        root.write("/etc/ssh/ssh_config", CLIENT)

    doing = "installing ssh and Open MPI"
    depends = [PACKAGES, SERVER, CLIENT]
    return build_layer(f"fabric-{suite}", doing, debian.base(suite), recipe, [], depends)


def open_mpi_5() -> Layer:
    """Debian 12 has only 4. The layer's own files can be laid over any guest."""

    def recipe(root: Root) -> None:
        conda.install(root, OPEN_MPI_5, OPEN_MPI_5_PACKAGE, with_dependencies=True)

    return build_layer(
        "open-mpi-5", "downloading Open MPI 5", debian.base(), recipe, [], [OPEN_MPI_5_PACKAGE]
    )


def trees(layer: Layer, nodes: int = 1, suite: str = "bookworm") -> list[Path]:
    """A guest's root, topmost first."""
    *upper, base = layer.stack()
    return [standins.programs().files, *upper, *([tools(suite).files] if nodes > 1 else []), base]
