"""Made-up machines, written out as sysfs would show them."""

import socket
import struct
from dataclasses import dataclass, field
from typing import Optional

ENDPOINT, ROOT_PORT, UPSTREAM, DOWNSTREAM = 0, 4, 5, 6
SPEEDS = ["Unknown", "2.5", "5.0", "8.0", "16.0", "32.0", "64.0"]
ISOLATING = 0x1D
MIB = 1 << 20


@dataclass
class Function:
    address: str
    parent: Optional["Function"]
    kind: int
    ids: tuple
    class_code: int
    capable: tuple = (5, 16)
    now: Optional[tuple] = None
    acs: Optional[int] = None
    ats: bool = False
    bar1: int = 0
    bar1_largest: int = 0
    numa: int = 0
    driver: str = ""
    iommu: str = ""
    fallen: bool = False
    # Correctable, nonfatal and fatal.
    errors: Optional[tuple] = None
    subsystem: Optional[tuple] = None

    def path(self):
        above = self.parent.path() if self.parent else f"pci{self.address[:-5]}"
        return f"{above}/{self.address}"

    def extended_capabilities(self):
        found = [(0x01, bytes(0x44))]
        if self.acs is not None:
            found.append((0x0D, struct.pack("<HH", 0x7F, self.acs)))
        if self.ats:
            found.append((0x0F, struct.pack("<HH", 0, 0x8000)))
        if self.bar1_largest:
            sizes = (2 * self.bar1_largest // MIB - 1) << 4
            order = (self.bar1 // MIB).bit_length() - 1
            found.append((0x15, struct.pack("<II", sizes, 2 | 1 << 5 | order << 8)))
        return found

    def config(self, buses=(0, 0)):
        if self.fallen:
            return b"\xff" * 4096
        space = bytearray(4096)
        struct.pack_into("<HHHHHH", space, 0, *self.ids, 6, 0x10, 0, self.class_code)
        if self.kind != ENDPOINT:
            space[0x0E] = 1
            space[0x18:0x1B] = bytes([int(self.address[-7:-5], 16), *buses])
        space[0x34] = 0x40
        capable, now = (speed | width << 4 for speed, width in (self.capable, self.link()))
        struct.pack_into(
            "<HHIHHIHH", space, 0x40, 0x10, 2 | self.kind << 4, 1, 1 << 5, 0, capable, 0, now
        )
        offset = 0x100
        found = self.extended_capabilities()
        for index, (number, body) in enumerate(found):
            following = offset + 0x50 if index + 1 < len(found) else 0
            entry = struct.pack("<I", number | 1 << 16 | following << 20) + body
            space[offset : offset + len(entry)] = entry
            offset = following
        return bytes(space)

    def link(self):
        return self.now or self.capable


@dataclass
class Port:
    device: str
    function: Optional[Function]
    gbps: int = 400
    state: str = "4: ACTIVE"
    # Only RoCE has these.
    interface: str = ""
    ip: str = ""
    mtu: int = 9000
    pkey: str = "0xffff"
    node_type: str = "1: CA"
    firmware: str = "28.41.1000"
    first_gid: int = 0
    has_verbs: bool = True
    # Below ports/1/, as in counters/link_downed.
    files: dict = field(default_factory=lambda: {"counters/link_downed": 0})

    def gids(self):
        link_local = f"fe80::a288:c2ff:fe3b:{sum(self.device.encode()):x}"
        if not self.interface:
            return [(link_local, "IB/RoCE v1")]
        addresses = [link_local] + ([f"::ffff:{self.ip}"] if self.ip else [])
        return [(address, kind) for address in addresses for kind in ("IB/RoCE v1", "RoCE v2")]


@dataclass
class Machine:
    functions: dict = field(default_factory=dict)
    ports: dict = field(default_factory=dict)
    environment: dict = field(default_factory=dict)
    links: dict = field(default_factory=dict)
    # As root sees it; an ordinary user gets 64.
    config_bytes: int = 4096
    files: dict = field(
        default_factory=lambda: {
            "proc/sys/kernel/osrelease": "6.5.0",
            "proc/sys/kernel/hostname": "larch17",
            "proc/uptime": "864000.37 1.00",
            "proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu sse2 lahf_lm\n",
            "sys/module/nvidia_peermem/version": "peermem-0.1.0",
            "sys/kernel/mm/memory_peers/nv_mem/version": "1",
        }
    )

    def __getitem__(self, address):
        return self.functions[address if address.count(":") == 2 else f"0000:{address}"]

    def add(self, address, parent, kind, ids, class_code=0x0604, **settings):
        if kind in (ROOT_PORT, DOWNSTREAM):
            settings.setdefault("acs", 0)
        self.functions[address] = Function(address, parent, kind, ids, class_code, **settings)
        return self.functions[address]

    def add_port(self, device, function, **settings):
        self.ports[device] = Port(device, function, **settings)

    def limit_memlock(self, limit):
        self.files["proc/self/limits"] = f"Max locked memory         {limit}   {limit}   bytes"

    def log(self, seconds, *lines):
        records = "".join(f"4,1,{seconds}000000,-;{line}\n" for line in lines)
        self.files["dev/kmsg"] = self.files.get("dev/kmsg", "") + records

    def buses_behind(self, bridge):
        below = [
            int(function.address[-7:-5], 16)
            for function in self.functions.values()
            if bridge.kind != ENDPOINT and function.path().startswith(bridge.path() + "/")
        ]
        return min(below, default=0), max(below, default=0)

    def dump(self):
        """As `lspci -xxxx` prints it."""
        lines = []
        for address, function in sorted(self.functions.items()):
            space = function.config(self.buses_behind(function))[: self.config_bytes]
            lines += [f"{address} Class {function.class_code:04x}: Device"]
            lines += [f"{at:02x}: {space[at:at + 16].hex(' ')}" for at in range(0, len(space), 16)]
            lines += [""]
        return "\n".join(lines) + "\n"

    def write(self, root):
        def put(name, content):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else f"{content}\n".encode()
            (root / name).write_bytes(data)

        def link(name, target):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(target)

        for function in self.functions.values():
            self.write_function(function, put, link)
        self.write_network(put, link)
        variables = (f"{name}={value}\0" for name, value in self.environment.items())
        if self.environment:
            put("proc/self/environ", "".join(variables).encode())
        for name, content in self.files.items():
            put(name, content)
        for name, target in self.links.items():
            link(name, target)
        return root

    def write_function(self, function, put, link):
        folder = f"sys/devices/{function.path()}"
        files = {
            "vendor": hex(function.ids[0]),
            "device": hex(function.ids[1]),
            "class": f"0x{function.class_code:04x}00",
            "numa_node": function.numa,
            "config": function.config()[: self.config_bytes],
        }
        for name, (speed, width) in {"max": function.capable, "current": function.link()}.items():
            files[f"{name}_link_speed"] = f"{SPEEDS[speed]} GT/s PCIe"
            files[f"{name}_link_width"] = width
        if function.bar1:
            last = (1 << 44) + function.bar1 - 1
            files["resource"] = f"0x1000 0x1fff 0x200\n0x0 0x0 0x0\n{1 << 44:#x} {last:#x} 0x14220c"
        if function.errors:
            kinds = {"correctable": "COR", "nonfatal": "NONFATAL", "fatal": "FATAL"}
            for (name, total), count in zip(kinds.items(), function.errors):
                files[f"aer_dev_{name}"] = f"Undefined {count}\nTOTAL_ERR_{total} {count}"
        if function.subsystem:
            files["subsystem_vendor"], files["subsystem_device"] = map(hex, function.subsystem)
        if function.iommu:
            files["iommu_group/type"] = function.iommu
        for name, content in files.items():
            put(f"{folder}/{name}", content)
        if function.driver:
            link(f"{folder}/driver", f"../drivers/{function.driver}")
        link(f"sys/bus/pci/devices/{function.address}", f"../../../devices/{function.path()}")

    def write_network(self, put, link):
        routes = ["Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask"]
        interfaces = [("lo", "", 65536), ("eno1", "203.0.113.77", 1500)]
        for port in self.ports.values():
            folder = f"sys/class/infiniband/{port.device}"
            put(f"{folder}/node_type", port.node_type)
            put(f"{folder}/fw_ver", port.firmware)
            if port.function:
                link(f"{folder}/device", f"../../../devices/{port.function.path()}")
            files = {
                "state": port.state,
                "phys_state": "3: Disabled" if "DOWN" in port.state else "5: LinkUp",
                "rate": f"{port.gbps} Gb/sec (4X NDR)",
                "link_layer": "Ethernet" if port.interface else "InfiniBand",
                "pkeys/0": port.pkey,
                "gids/7": ":".join(["0000"] * 8),
                **port.files,
            }
            for index, (address, kind) in enumerate(port.gids(), port.first_gid):
                files[f"gids/{index}"] = socket.inet_pton(socket.AF_INET6, address).hex(":", 2)
                files[f"gid_attrs/types/{index}"] = kind
                files[f"gid_attrs/ndevs/{index}"] = port.interface
            for name, content in files.items():
                put(f"{folder}/ports/1/{name}", content)
            if port.interface:
                interfaces.append((port.interface, port.ip, port.mtu))
        for name, ip, mtu in interfaces:
            put(f"sys/class/net/{name}/mtu", mtu)
            put(f"sys/class/net/{name}/operstate", "up")
            if ip:
                subnet = (socket.inet_aton(ip)[:3] + b"\0")[::-1].hex()
                routes.append(f"{name}\t{subnet}\t00000000\t0001\t0\t0\t0\t00FFFFFF")
        put("proc/net/route", "\n".join(routes))


def server(pairs=2, roce=False, others=0):
    """Pair n has its GPU at n9:00.0 below n7:01.0, and its adapter at na:00.0 below n7:02.0."""
    machine = Machine()
    switch = (0x1000, 0xC030)
    for index in range(pairs):
        at = f"{index // 8:04x}:{index % 8 + 1:x}"
        place = {"numa": index % 8 // 4}
        root = machine.add(f"{at}5:01.0", None, ROOT_PORT, (0x8086, 0x352A), **place)
        top = machine.add(f"{at}6:00.0", root, UPSTREAM, switch)
        ports = [machine.add(f"{at}7:0{slot}.0", top, DOWNSTREAM, switch) for slot in (1, 2, 3)]
        gpu = machine.add(f"{at}9:00.0", ports[0], ENDPOINT, (0x10DE, 0x2330), 0x0302, **place)
        gpu.bar1 = gpu.bar1_largest = 128 << 30
        kind = 0x0200 if roce else 0x0207
        adapter = machine.add(f"{at}a:00.0", ports[1], ENDPOINT, (0x15B3, 0x1021), kind, **place)
        machine.add(f"{at}b:00.0", ports[2], ENDPOINT, (0x1344, 0x51C3), 0x0108)
        network = {"interface": f"rail{index}", "ip": f"192.168.{index}.41"} if roce else {}
        machine.add_port(f"mlx5_{index}", adapter, **network)
    for index in range(others):
        address = f"{0x100 + index // 256:04x}:fe:{index % 256 // 8:02x}.{index % 8}"
        machine.add(address, None, ENDPOINT, (0x8086, 0x324D), 0x0880)
    return machine


def spark(cabled=(0,)):
    machine = Machine()
    del machine.files["sys/module/nvidia_peermem/version"]
    machine.files["sys/module/nvidia/version"] = "580.142"
    root = machine.add("000f:00:00.0", None, ROOT_PORT, (0x10DE, 0x22D1), acs=ISOLATING)
    machine.add("000f:01:00.0", root, ENDPOINT, (0x10DE, 0x2E12), 0x0300, capable=(1, 16))
    machine["000f:01:00.0"].now = root.now = (1, 1)
    for domain, tag in ((0, ""), (2, "P2")) if cabled else ():
        link = {"capable": (5, 4)}
        root = machine.add(f"000{domain}:00:00.0", None, ROOT_PORT, (0x10DE, 0x22CE), **link)
        root.acs = ISOLATING
        for port in (0, 1):
            address = f"000{domain}:01:00.{port}"
            function = machine.add(address, root, ENDPOINT, (0x15B3, 0x1021), 0x0200, **link)
            function.iommu = "DMA"
            machine.add_port(
                f"roce{tag}p1s0f{port}",
                function,
                gbps=200,
                state="4: ACTIVE" if port in cabled else "1: DOWN",
                interface=f"en{tag}p1s0f{port}np{port}",
                ip=f"192.168.1{domain}{port}.1" if port in cabled else "",
            )
    return machine


def with_port_on_the_cpu(machine, name, card=0, function=0, **settings):
    """A ConnectX-7 function below a root port of its own, as management and storage cards are."""
    above = f"0000:c{2 * card}:01.0"
    root = machine.functions.get(above) or machine.add(above, None, ROOT_PORT, (0x8086, 0x352A))
    kind = 0x0200 if "interface" in settings else 0x0207
    address = f"0000:c{2 * card + 1}:00.{function}"
    machine.add_port(name, machine.add(address, root, ENDPOINT, (0x15B3, 0x1021), kind), **settings)
    return machine


def with_port_beside_gpu(machine, name, pair, **settings):
    """A second ConnectX-7 on a server's switch, in place of the disk."""
    kind = 0x0200 if "interface" in settings else 0x0207
    address = f"{pair + 1}b:00.0"
    changed(machine, address, ids=(0x15B3, 0x1021), class_code=kind)
    machine.add_port(name, machine[address], **settings)
    return machine


def with_second_ports(machine, **settings):
    for port in list(machine.ports.values()):
        first = port.function
        second = machine.add(
            first.address[:-1] + "1",
            first.parent,
            ENDPOINT,
            first.ids,
            first.class_code,
            numa=first.numa,
        )
        machine.add_port(
            f"{port.device}b", second, interface=port.interface and f"{port.interface}b", **settings
        )
    return machine


def without_adapters(machine, *devices):
    """Their cards have left the bus, with all of their ports."""
    slots = {machine.ports[device].function.address[:-1] for device in devices}
    machine.ports = {
        name: port
        for name, port in machine.ports.items()
        if port.function.address[:-1] not in slots
    }
    machine.functions = {
        address: it for address, it in machine.functions.items() if address[:-1] not in slots
    }
    return machine


def changed(machine, *addresses, **settings):
    for address in addresses:
        target = machine.ports[address] if address in machine.ports else machine[address]
        for name, value in settings.items():
            assert hasattr(target, name)
            setattr(target, name, value)
    return machine


def given(machine, files=(), **environment):
    machine.files.update(files)
    machine.environment.update(environment)
    return machine
