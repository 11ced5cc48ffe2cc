"""Real releases of UCX and NCCL, over stand-ins for the CUDA runtime and NVML."""

import re

from . import conda, debian, standins
from .host import LAB
from .layer import Layer, build_layer
from .root import JOBS, Root

PREFIX = "/opt/clients"
# These builds have CUDA support. Their dependencies are left out, since the real runtime would be preferred.
UCX_BUILDS = {
    "1.12.1": "h7a399c7_1",
    "1.16.0": "h1e563ba_5",
    "1.18.1": "h990bcc0_2",
    "1.20.1": "hf72d326_0",
}
# Later builds of conda-forge's have the real runtime linked in. Debian's static archives do not.
NCCL_FROM_CONDA = "2.12.12.1"
NCCL_SUITES = ["trixie", "sid"]
RDMA_CORE = "/opt/rdma-core"
RDMA_CORE_PACKAGE = "rdma-core>=60"
NAMES = [f"ucx-{release}" for release in UCX_BUILDS]
NAMES += [f"nccl-{source}" for source in ("conda", *NCCL_SUITES)]


def downloaded() -> Layer:
    def recipe(root: Root) -> None:
        root.run("apt-get", "update")
        root.install("libnuma1")
        for release, build in UCX_BUILDS.items():
            conda.install(root, f"{PREFIX}/ucx-{release}", f"ucx={release}={build}")
        conda.install(root, f"{PREFIX}/nccl-conda", f"nccl={NCCL_FROM_CONDA}")
        for suite in NCCL_SUITES:
            debian.add_suite(root, suite, "contrib")
            debian.unpack(root, "/tmp/nccl", f"libnccl-dev/{suite}")
            archive = next((root / "tmp/nccl").rglob("libnccl_static.a"))
            root.copy_in(archive, f"{PREFIX}/nccl-{suite}/{archive.name}")

    depends = [UCX_BUILDS, NCCL_FROM_CONDA, NCCL_SUITES]
    doing = "downloading UCX and NCCL (about 400 MB)"
    return build_layer("client-downloads", doing, debian.base(), recipe, [], depends)


def new_rdma_core() -> Layer:
    """Debian 12's libmlx5 is too old for Data Direct. The layer's own files can be laid over any guest."""

    def recipe(root: Root) -> None:
        conda.install(root, RDMA_CORE, RDMA_CORE_PACKAGE, with_dependencies=True)

    doing = "downloading a current rdma-core"
    return build_layer("rdma-core", doing, debian.base(), recipe, [], [RDMA_CORE_PACKAGE])


def built() -> Layer:
    """This layer's and its parent's own files can be laid over any guest."""

    def recipe(root: Root) -> None:
        root.copy_in(standins.SOURCES, "/tmp/lab/standins")
        root.copy_in(LAB / "clients", "/tmp/lab/clients")
        root.run("make", JOBS, "-C", "/tmp/lab/clients")

    inputs = [LAB / "clients", *standins.PROGRAM_SOURCES[:-1]]
    return build_layer(
        "clients", "linking UCX and NCCL to the stand-ins", downloaded(), recipe, inputs
    )


def command(
    name: str,
    program: str = "",
    port: str = "rxe0:1",
    transport: str = "verbs",
    interface: str = "rdma0",
) -> str:
    """With `program`, that is run in the setting of an NCCL."""
    libraries = f"LD_LIBRARY_PATH={PREFIX}/lib:{PREFIX}/{name}/lib"
    if transport == "mlx5":
        # UCX's own driver for these adapters needs a newer libmlx5 than Debian's.
        libraries += f":{RDMA_CORE}/lib"
    if name.startswith("ucx"):
        settings = f"UCX_TLS=rc_{transport},ud_{transport},cuda_copy UCX_NET_DEVICES={port}"
        # Up to 1.18 the check of the GID drops every datagram on Soft-RoCE.
        settings += " UCX_UD_VERBS_ETH_DGID_CHECK=n" if port.startswith("rxe") else ""
        # On so slow an adapter UCX would rather copy, even where it can register GPU memory.
        settings += " UCX_RNDV_THRESH=1024 UCX_RNDV_SCHEME=get_zcopy"
        return f"{libraries} {settings} {PREFIX}/ucx-exchange"
    # The first two make NCCL connect during its initialisation, whatever the distance to the adapter.
    settings = f"NCCL_RUNTIME_CONNECT=0 NCCL_NET_GDR_LEVEL=SYS NCCL_DEBUG=INFO NCCL_SOCKET_IFNAME={interface}"
    settings += " NCCL_RAS_ENABLE=0 NCCL_BUFFSIZE=262144"
    return f"{libraries} {settings} {program or f'{PREFIX}/{name}/ranks'}"


def release_in(output: str) -> str:
    """The release that a client says it is, once it has passed."""
    passed = re.search(r"passed with (\S+)", output)
    return passed[1] if passed else ""
