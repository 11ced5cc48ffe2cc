"""The stand-in providers as DKMS packages that behave like OFED's and NVIDIA's."""

from typing import Sequence

from . import debian, standins
from .layer import Layer, build_layer
from .root import Root

# The second version of each has other CRCs than the first.
RDMA, RDMA_UPGRADE = "standin-rdma_1", "standin-rdma_2"
GPU, GPU_UPGRADE = "standin-nvidia_550.163.01", "standin-nvidia_580.178.04"
ALL = [RDMA, RDMA_UPGRADE, GPU, GPU_UPGRADE]

KBUILD = "make -C ${kernel_source_dir} M=${dkms_tree}/${PACKAGE_NAME}/${PACKAGE_VERSION}/build"


def dkms_conf(name: str, version: str, make: str, modules: Sequence[str]) -> str:
    lines = [f'PACKAGE_NAME="{name}"', f'PACKAGE_VERSION="{version}"', 'AUTOINSTALL="yes"']
    lines += [f'MAKE[0]="{make}"', 'CLEAN="true"']
    for index, module in enumerate(modules):
        folder, _, built = module.rpartition("/")
        lines.append(f'BUILT_MODULE_NAME[{index}]="{built}"')
        lines.append(f'BUILT_MODULE_LOCATION[{index}]="{folder}"')
        lines.append(f'DEST_MODULE_LOCATION[{index}]="/updates/dkms"')
    return "\n".join(lines) + "\n"


def pack(root: Root, package: str, make: str, modules: Sequence[str]) -> None:
    name, version = package.split("_")
    tree = f"/tmp/{package}"
    source = f"{tree}/usr/src/{name}-{version}"
    root.copy_in(standins.SOURCES, source)
    root.write(f"{source}/dkms.conf", dkms_conf(name, version, make, modules))
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nDepends: dkms\n"
    root.write(f"{tree}/DEBIAN/control", control + "Maintainer: none\nDescription: test stand-in\n")
    postinst = f"for kernel in $(ls /lib/modules); do dkms install --force {name}/{version} -k $kernel; done"
    root.write(f"{tree}/DEBIAN/postinst", f"#!/bin/sh -e\n{postinst}\n", 0o755)
    root.write(f"{tree}/DEBIAN/prerm", f"#!/bin/sh -e\ndkms remove {name}/{version} --all\n", 0o755)
    root.run("dpkg-deb", "--build", "-Znone", tree, f"/lab/debs/{package}.deb")


def built() -> Layer:
    def recipe(root: Root) -> None:
        root.run("mkdir", "-p", "/lab/debs")
        provider = f"{KBUILD}/provider"
        pack(root, RDMA, provider, ["provider/ib_peer_core"])
        pack(root, RDMA_UPGRADE, f"{provider} ABI_TAG=two", ["provider/ib_peer_core"])
        for package in (GPU, GPU_UPGRADE):
            pack(root, package, f"{KBUILD}/gpu DRIVER={package.split('_')[1]}", ["gpu/nvidia"])

    depends = [dkms_conf, pack]
    doing = "packaging the stand-in providers"
    return build_layer(
        "provider-packages", doing, debian.base(), recipe, standins.KERNEL_SOURCES, depends
    )


def stage(root: Root, *packages: str) -> list[str]:
    for package in packages:
        root.copy_in(built().find(f"/lab/debs/{package}.deb"), f"/tmp/{package}.deb")
    return [f"/tmp/{package}.deb" for package in packages]
