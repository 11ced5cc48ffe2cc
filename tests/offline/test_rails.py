"""Which ports are rails: faulty machines that look healthy, and healthy ones that look faulty."""

import pytest
from servers import flat_virtual_machine, gb200, pex
from tool import tool
from trees import (
    ENDPOINT,
    ROOT_PORT,
    Machine,
    changed,
    given,
    server,
    spark,
    with_port_beside_gpu,
    with_port_on_the_cpu,
    with_second_ports,
    without_adapters,
)

DOWN, INIT = "1: DOWN", "2: INIT"
EXPECT = "gpus=8,nics=8,rate=400"
EXCLUSIVE = {"sys/module/ib_core/parameters/netns_mode": "N"}
XID = "NVRM: Xid (PCI:0000:19:00): "
ACTION = XID + "154, GPU recovery action changed from {} to {}"


def rails(count):
    return [f"mlx5_{index}" for index in range(count)]


def managed():
    return with_port_on_the_cpu(
        server(8), "mlx5_bond_0", interface="bond0", ip="10.0.0.1", gbps=100
    )


def with_storage(**settings):
    return with_port_beside_gpu(
        with_port_beside_gpu(server(8), "mlx5_8", 0, **settings), "mlx5_9", 4, **settings
    )


def with_ports_on_the_cpu(machine, count, **settings):
    for index in range(count):
        with_port_on_the_cpu(machine, f"storage{index}", index // 2, index % 2, **settings)
    return machine


def workstation(ports):
    machine = Machine()
    root = machine.add("0000:10:01.0", None, ROOT_PORT, (0x8086, 0x352A))
    machine.add("0000:11:00.0", root, ENDPOINT, (0x10DE, 0x2330), 0x0302)
    return with_ports_on_the_cpu(machine, ports, gbps=200)


def with_display_gpu(machine):
    root = machine.add("0000:02:01.0", None, ROOT_PORT, (0x8086, 0x352A))
    machine.add("0000:03:00.0", root, ENDPOINT, (0x10DE, 0x1FB1), 0x0300, capable=(3, 16))
    return machine


def without_gpu(machine):
    del machine.functions["0000:29:00.0"]
    return machine


def virtual(adapters):
    addresses = [f"0000:00:{slot:02x}.0" for slot in range(1, 9 + adapters)]
    return flat_virtual_machine(addresses[:8], addresses[8:])


def with_xid(machine, is_reset):
    given(machine, {"proc/uptime": f"{200 * 86400} 1"})
    machine.log(
        86400, XID + "95, Uncontained", ACTION.format("0x0 (None)", "0x1 (GPU Reset Required)")
    )
    if is_reset:
        machine.log(87000, ACTION.format("0x1 (GPU Reset Required)", "0x0 (None)"))
    return machine


def with_failed_card(machine):
    machine.add("0000:c1:00.0", None, ENDPOINT, (0x15B3, 0x1015), 0x0200, driver="mlx5_core")
    machine.log(1000, "mlx5_core 0000:c1:00.0: Fatal error 1 detected")
    return machine


def without_gids(machine):
    machine.ports["mlx5_3"].gids = list
    return machine


def without_devices(machine, count):
    """The PCI functions keep their driver, as when pods have taken the RDMA devices."""
    for name in rails(count):
        machine.ports.pop(name).function.driver = "mlx5_core"
    return machine


def with_bond_and_virtual_functions():
    """The second physical function has no RDMA device, and the link of one of its virtual functions is off."""
    machine = with_second_ports(server(2, roce=True))
    physical = machine.ports.pop("mlx5_0b").function
    del machine.ports["mlx5_1b"]
    function = machine.add("0000:1a:01.2", physical.parent, ENDPOINT, (0x15B3, 0x101E), 0x0200)
    machine.links[f"sys/devices/{function.path()}/physfn"] = f"../{physical.address}"
    machine.add_port("mlx5_7", function, interface="vf0", state=DOWN)
    return machine


def with_representors():
    machine = server(2, roce=True)
    for device, states in {"mlx5_0": ("4: ACTIVE", DOWN), "mlx5_1": (DOWN, DOWN)}.items():
        for number, state in enumerate(states, 2):
            files = {"state": state, "link_layer": "Ethernet", "rate": "400 Gb/sec"}
            given(
                machine,
                {
                    f"sys/class/infiniband/{device}/ports/{number}/{name}": value
                    for name, value in files.items()
                },
            )
    return machine


def down(count):
    return [f"port-down mlx5_{index}:1" for index in range(count)]


def missing(*pairs):
    return [f"hardware-missing 0000:{pair + 1}9:00.0" for pair in pairs]


# Each case is a machine, the value of --expect, and the errors that are root causes.
FAULTY = {
    "four rails down": (lambda: changed(server(8), *rails(4), state=DOWN), "", down(4)),
    "seven rails down": (lambda: changed(server(8), *rails(7), state=DOWN), "", down(7)),
    "only the management port is up": (
        lambda: changed(managed(), *rails(8), state=DOWN),
        "",
        down(8),
    ),
    "no subnet manager": (lambda: changed(managed(), *rails(8), state=INIT), "", down(8)),
    "a port in INIT is cabled": (
        lambda: changed(server(8), "mlx5_0", state=INIT),
        "nics=7",
        down(1),
    ),
    "seven rails slow": (
        lambda: changed(server(8), *rails(7), gbps=100),
        "",
        [f"port-rate-low {name}:1" for name in rails(7)],
    ),
    "half of a Spark's port down": (
        lambda: changed(spark(), "roceP2p1s0f0", state=DOWN),
        "",
        ["port-down roceP2p1s0f0:1"],
    ),
    "most second ports down": (
        lambda: changed(with_second_ports(server(4), state=DOWN), "mlx5_0b", state="4: ACTIVE"),
        "",
        [f"port-down mlx5_{index}b:1" for index in (1, 2, 3)],
    ),
    "a rail down beside a storage port": (
        lambda: changed(with_storage(), "mlx5_0", state=DOWN),
        "",
        down(1),
    ),
    "a virtual machine's rail down": (
        lambda: changed(virtual(8), "mlx5_0", state=DOWN),
        "",
        down(1),
    ),
    "one of two rails on a chip down": (lambda: changed(pex(), "mlx5_0", state=DOWN), "", down(1)),
    "a plane of a GB200 down": (
        lambda: changed(gb200(planes=2), "mlx5_0", state=DOWN),
        "",
        down(1),
    ),
    "an adapter gone": (lambda: without_adapters(managed(), "mlx5_3"), "", missing(3)),
    "one socket's adapters gone": (
        lambda: without_adapters(server(8), *rails(4)),
        "",
        missing(0, 1, 2, 3),
    ),
    "an adapter gone, as expected not": (
        lambda: without_adapters(managed(), "mlx5_3"),
        EXPECT,
        missing(3) + ["hardware-missing nics"],
    ),
    "adapters without RDMA devices": (
        lambda: without_devices(managed(), 8),
        "",
        missing(*range(8)),
    ),
    "storage ports do not replace rails": (
        lambda: changed(with_ports_on_the_cpu(server(8), 4, gbps=200), *rails(4), state=DOWN),
        EXPECT,
        down(4),
    ),
    "one rail is a ConnectX-6": (
        lambda: changed(changed(server(8), "4a:00.0", ids=(0x15B3, 0x101B)), "mlx5_3", gbps=200),
        EXPECT,
        ["port-rate-low mlx5_3:1"],
    ),
    "a RoCE rail without an address": (
        lambda: changed(server(8, roce=True), "mlx5_3", ip=""),
        EXPECT,
        ["hardware-missing nics"],
    ),
    "a display GPU does not replace a GPU": (
        lambda: with_display_gpu(without_gpu(server(8))),
        "gpus=8",
        ["hardware-missing gpus"],
    ),
    "a GPU that still needs its reset": (
        lambda: with_xid(server(8), False),
        "",
        ["gpu-xid 0000:19:00.0"],
    ),
}
HEALTHY = {
    "storage ports at 200 Gb/s": (lambda: with_storage(gbps=200), EXPECT),
    "storage ports down": (lambda: with_storage(state=DOWN), EXPECT),
    "a storage port that flaps": (
        lambda: with_storage(gbps=200, files={"counters/link_downed": 180}),
        "",
    ),
    "a display GPU": (lambda: with_display_gpu(managed()), EXPECT),
    "a bond with virtual functions": (with_bond_and_virtual_functions, ""),
    "representors": (with_representors, ""),
    "two GPUs and two adapters on one chip": (pex, "nics=2"),
    "a GB200": (gb200, "gpus=4,nics=4,rate=800"),
    "three of a workstation's four ports cabled": (
        lambda: changed(workstation(4), "storage3", state=DOWN),
        "",
    ),
    "a workstation's second card uncabled": (
        lambda: changed(workstation(4), "storage0", "storage1", state=DOWN),
        "",
    ),
    "second ports in a slower network": (
        lambda: with_second_ports(server(4), gbps=100),
        "nics=4,rate=400",
    ),
    "a virtual machine with storage ports": (
        lambda: changed(virtual(10), "mlx5_8", "mlx5_9", gbps=200),
        EXPECT,
    ),
    "an adapter on every second switch": (lambda: without_adapters(server(8), *rails(8)[::2]), ""),
    "one adapter in all": (lambda: without_adapters(server(8), *rails(7)), ""),
    "uncabled rails that --expect allows for": (
        lambda: changed(server(8), *rails(4), state=DOWN),
        "nics=4",
    ),
    "a Spark's second port cabled": (lambda: spark(cabled=(1,)), ""),
    "a Spark's ports in different networks": (
        lambda: changed(spark(cabled=(0, 1)), "rocep1s0f1", "roceP2p1s0f1", gbps=100),
        "",
    ),
    "a GPU that was reset long ago": (lambda: with_xid(server(8), True), ""),
    "a card without RDMA that failed": (lambda: with_failed_card(server(8)), ""),
    "a rail's interface in a pod": (lambda: without_gids(server(8, roce=True)), EXPECT),
    "two adapters in pods": (
        lambda: given(without_devices(server(8, roce=True), 2), EXCLUSIVE),
        EXPECT,
    ),
    "all adapters in pods": (lambda: given(without_devices(managed(), 8), EXCLUSIVE), EXPECT),
    "a port that waits for its subnet manager at boot": (
        lambda: given(changed(server(8), "mlx5_3", state=INIT), {"proc/uptime": "45.00 1.00"}),
        EXPECT,
    ),
}


def errors_of(result):
    return sorted(
        {line.removeprefix("error ") for line in result.findings if line.startswith("error ")}
    )


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_machine_fails(tmp_path, name):
    build, expect, errors = FAULTY[name]
    result = tool("--json", "--root", build().write(tmp_path), "--expect", expect)
    assert (result.status, errors_of(result)) == (1, sorted(errors))


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_machine_is_not_drained(tmp_path, name):
    build, expect = HEALTHY[name]
    result = tool("--json", "--root", build().write(tmp_path), "--expect", expect)
    assert (result.status, errors_of(result)) == (3, [])


def test_the_count_of_rails_does_not_depend_on_the_gpu_that_is_checked(judge):
    assert judge(server(2), "--gpu", "0", "--expect", "gpus=2,nics=2").findings == []


def test_a_port_in_init_is_sent_to_the_subnet_manager(judge):
    result = judge(changed(server(1), "mlx5_0", state=INIT))
    assert "subnet manager" in result.report["conclusion"]["next"] and "cable" not in result.advice


def test_json_lists_each_gpu_and_rail_and_no_other_port(judge):
    machine = given(changed(managed(), "mlx5_1", state=DOWN), NCCL_IB_HCA="^mlx5_2")
    examined = judge(machine).report["examined"]
    results = {
        it["subject"]: it["reason"] or it["result"] for it in examined if it["kind"] == "rail"
    }
    assert results == {f"{name}:1": "passed" for name in rails(8)} | {
        "mlx5_1:1": "failed",
        "mlx5_2:1": "left-out",
    }
    assert [it["kind"] for it in examined].count("gpu") == 8


def test_snapshots_are_compared_only_with_nodes_of_their_kind(tmp_path):
    def older():
        return changed(
            changed(server(2), "19:00.0", "29:00.0", ids=(0x10DE, 0x20B0)),
            "1a:00.0",
            "2a:00.0",
            ids=(0x15B3, 0x101B),
        )

    machines = {
        "big": server(4),
        "old1": older(),
        "old2": older(),
        "half": without_adapters(server(4), "mlx5_0", "mlx5_2"),
        "short": without_gpu(server(4)),
    }
    for name, machine in machines.items():
        tool("snapshot", "--root", machine.write(tmp_path / name), "-o", tmp_path / f"{name}.json")
    result = tool("--json", "--from", *tmp_path.glob("*.json"))
    assert errors_of(result) == ["hardware-missing half", "hardware-missing short"]
