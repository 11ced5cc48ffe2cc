"""Seeded machines, and ways to make them worse, to give them healthy company and to reorder them."""

import copy
import random
from dataclasses import dataclass

import pytest
from servers import behaving, dgx_spark, gb200, roce
from trees import (
    Machine,
    server,
    with_port_beside_gpu,
    with_port_on_the_cpu,
    with_second_ports,
    without_adapters,
)

KINDS = ("infiniband", "roce", "spark", "gb200")
# By exit code. A pass is best, and an error is worst.
BADNESS = {0: 0, 3: 1, 1: 2}


@dataclass
class Generated:
    kind: str
    machine: Machine
    rails: list
    gpus: int
    gbps: int
    host: int

    @property
    def expect(self):
        return f"gpus={self.gpus},nics={len(self.rails)},rate={self.gbps}"


def healthy(seed, host=1, sizes=(4, 8)):
    """Equal seeds give equal machines, with the addresses of that host."""
    chance = random.Random(seed)
    kind, size = KINDS[seed % len(KINDS)], chance.choice(sizes)
    machine = {
        "infiniband": lambda: server(size),
        "roce": lambda: roce(size, host),
        "spark": lambda: behaving(dgx_spark(host), "nccl", lacks_gpudirect=1),
        "gb200": lambda: behaving(gb200(), "nccl", version=22903, has_nvswitch=1),
    }[kind]()
    rails = [it for it in machine.ports.values() if it.has_verbs and "ACTIVE" in it.state]
    gpus = sum(it.class_code >> 8 == 3 for it in machine.functions.values())
    node = Generated(kind, machine, [it.device for it in rails], gpus, rails[0].gbps, host)
    if kind in ("infiniband", "roce") and chance.random() < 0.3:
        with_second_ports(machine, state="1: DOWN")
    for add in (add_management_port, add_storage_ports):
        if chance.random() < 0.5:
            add(node, chance)
    return node


def add_management_port(node, chance):
    # A Spark has no slot for one.
    if node.kind != "spark" and "mgmt0" not in node.machine.ports:
        with_port_on_the_cpu(
            node.machine,
            "mgmt0",
            card=3,
            interface="bond0",
            ip=f"172.17.0.{node.host}",
            gbps=chance.choice([25, 100]),
        )


def add_storage_ports(node, chance):
    if node.kind == "spark" or "store0" in node.machine.ports:
        return
    if node.kind != "gb200" and chance.random() < 0.5:
        with_port_beside_gpu(node.machine, "store0", chance.randrange(node.gpus), gbps=200)
        return
    for index in range(chance.choice([1, 2, 4])):
        with_port_on_the_cpu(node.machine, f"store{index}", index // 2, index % 2, gbps=200)


def with_company(node, chance):
    node = copy.deepcopy(node)
    add_management_port(node, chance)
    add_storage_ports(node, chance)
    return node


def worse(node, chance, count=1, has_baseline=True):
    """Spoils that many more rails. Without a baseline, from --expect or an earlier check, nothing
    shows what the machine should have, so then no adapter vanishes and one rail keeps its rate."""
    node = copy.deepcopy(node)
    ports = node.machine.ports
    working = [name for name in node.rails if name in ports and "ACTIVE" in ports[name].state]
    for name in chance.sample(working, min(count, len(working))):
        port = node.machine.ports[name]
        ways = ["1: DOWN"] + ["2: INIT"] * (not port.interface) + ["gone"] * has_baseline
        ways += ["slow"] * (has_baseline or name != node.rails[0])
        way = chance.choice(ways)
        if way == "gone":
            without_adapters(node.machine, name)
        elif way == "slow":
            port.gbps = max(port.gbps // chance.choice([2, 4]), 10)
        else:
            port.state = way
    return node


def reordered(node, chance):
    """The devices get other names, which sort differently. Also returns the old name of each."""
    node = copy.deepcopy(node)
    ports = [port for port in node.machine.ports.values() if port.has_verbs]
    chance.shuffle(ports)
    old_names = {f"dev{index:02}": port.device for index, port in enumerate(ports)}
    for new, old in old_names.items():
        port = node.machine.ports.pop(old)
        port.device = new
        node.machine.ports[new] = port
        files = node.machine.files
        for file in [it for it in files if it.startswith(f"sys/simulated/{old}/")]:
            files[file.replace(old, new, 1)] = files.pop(file)
    return node, old_names


def errors_of(result, old_names=None):
    lines = [line.removeprefix("so ") for line in result.findings]
    for new, old in (old_names or {}).items():
        lines = [line.replace(new, old) for line in lines]
    return {line for line in lines if line.startswith("error ")}


def seeds(quick, all_of_them):
    """`make test` takes the first few."""
    return [
        *range(quick),
        *(pytest.param(it, marks=pytest.mark.full) for it in range(quick, all_of_them)),
    ]
