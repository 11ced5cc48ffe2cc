"""A guest's GPU and adapters, as QEMU's devices."""

import enum
from dataclasses import dataclass
from typing import Sequence

ADAPTERS_PER_NODE = 16
GB10 = 0x2E12


class Adapter(enum.Enum):
    SOFT_ROCE = "soft-roce"
    CONNECTX = "connectx"
    CONNECTX_ROCE = "connectx-roce"


@dataclass(frozen=True)
class Hardware:
    adapter: Adapter = Adapter.SOFT_ROCE
    is_gb10: bool = False
    # The rest are for the ConnectX model.
    adapter_count: int = 1
    # The adapters then hang on the CPU, and each has a second function beside the GPU.
    has_data_direct: bool = False
    # Names from connectx_controls.h that are on from the start.
    switches: Sequence[str] = ()

    @property
    def has_connectx(self) -> bool:
        return self.adapter is not Adapter.SOFT_ROCE


def root_port(name: str, slot: int) -> str:
    return f"pcie-root-port,id={name},chassis=9,slot={slot},addr={slot:x},x-speed=16,x-width=16,hotplug=off"


def behind_switch(functions: Sequence[str]) -> list[str]:
    devices = [root_port("switch-root", 0x10), "switch-upstream,id=switch,bus=switch-root"]
    for index, function in enumerate(functions):
        devices += [
            f"switch-downstream,id=down{index},bus=switch,chassis=8,slot={index},hotplug=off"
        ]
        devices += [f"{function},bus=down{index}"]
    return devices


def devices(hardware: Hardware, node: int, cables: Sequence[int]) -> list[str]:
    """`cables` has a socket to each node's QEMU, and -1 for this one."""
    gpu = "gpu-model" + (f",device-id={GB10}" if hardware.is_gb10 else "")
    if not hardware.has_connectx:
        # The stand-in provider takes the test device for Soft-RoCE's PCI function.
        return ["pci-testdev,addr=3", f"{gpu},addr=4"]
    gpu += ",memory=1G"
    addresses = [node * ADAPTERS_PER_NODE + index + 1 for index in range(hardware.adapter_count)]
    properties = [f"cables={':'.join(map(str, cables))}", *(f"{it}=1" for it in hardware.switches)]
    properties += ["roce=on"] if hardware.adapter is Adapter.CONNECTX_ROCE else []
    adapters = [f"connectx-model,address={it},{','.join(properties)}" for it in addresses]
    if not hardware.has_data_direct:
        return behind_switch([gpu, *adapters])
    on_cpu = []
    for index, adapter in enumerate(adapters):
        on_cpu += [root_port(f"root{index}", 0x11 + index), f"{adapter},bus=root{index}"]
    return on_cpu + behind_switch([gpu, *(f"data-direct-model,adapter={it}" for it in addresses)])
