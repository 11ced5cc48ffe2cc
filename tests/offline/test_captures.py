"""Other projects' captures of real machines. They are not ours to ship, so see conftest.py."""

import re
import shutil
import tarfile
from xml.etree import ElementTree

import pytest
from steps import CAPTURES
from tool import tool
from trees import DOWNSTREAM, ENDPOINT, Machine, server

pytestmark = pytest.mark.captures

HWLOC_TREES = [
    "2pa-pcidomain32bits",
    "32em64t-2n8c+dax+nvme+mic+dimms",
    "40intel64-2g2n4c+pcilocality",
    "nvidia-dgx-gb10",
    "nvidiagpunumanodes",
]
HWLOC_XML = ["24em64t-2n6c2t-pci", "nvidia-dgx-gb10", "nvidiaDGX2", "power8gpudistances"]
GPUS = [0x19, 0x3B, 0x4C, 0x5D, 0x9B, 0xBB, 0xCB, 0xDB]


@pytest.fixture
def h100():
    return (CAPTURES / "gpud/lspci-vvv").read_text()


def explain(text):
    return tool("explain", "--json", "-", stdin=text.encode())


def planted(h100, address, old, new):
    start = re.search(rf"(?m)^{address} ", h100).start()
    assert old in h100[start : h100.index("\n\n", start)]
    return h100[:start] + h100[start:].replace(old, new, 1)


def test_the_real_h100_node_is_healthy(h100):
    result = explain(h100)
    assert (result.status, result.findings) == (0, [])
    assert [(pair["gpu"], pair["nic"]) for pair in result.report["pairs"]] == [
        (f"0000:{bus:02x}:00.0", f"0000:{bus + 1:02x}:00.0") for bus in GPUS
    ]
    for pair in result.report["pairs"]:
        assert re.search(rf"(?m)^{pair['nic'][5:]} .*ConnectX-7", h100)


@pytest.mark.parametrize("bridge", ["17:01.0", "17:02.0", "5b:01.0", "17:03.0", "15:01.0"])
def test_a_planted_fault_is_named_at_its_bridge_alone(h100, bridge):
    on_a_path = bridge not in ("17:03.0", "15:01.0")
    redirect = planted(h100, bridge, "TransBlk- ReqRedir-", "TransBlk- ReqRedir+")
    assert explain(redirect).findings == [f"error acs-redirect 0000:{bridge}"] * on_a_path
    narrow = planted(h100, bridge, "Width x16 (ok)", "Width x8 (downgraded)")
    slow = [f"warning pcie-link-downtrained 0000:{bridge}"] * (bridge != "17:03.0")
    assert explain(narrow).findings == slow


@pytest.mark.parametrize("name", HWLOC_TREES)
def test_hwlocs_trees(name, tmp_path):
    archive = CAPTURES / f"hwloc/{name}.tar.bz2"
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path)
    (root,) = tmp_path.iterdir()
    result = tool("--json", "--root", root)
    assert result.status == 3
    assert result.report["platform"]["gb10"] == ("gb10" in archive.name)
    assert tool("topo", "--root", root).status == 0
    snapshot = tool("snapshot", "--root", root).output
    assert tool("--json", "--from", "-", stdin=snapshot.encode()).findings == result.findings


def add_below(machine, element, parent):
    for child in element.findall("object"):
        function = parent
        if kind := re.match(r"(\w+) \[(\w+):(\w+)\]", child.get("pci_type", "")):
            class_code, *ids = (int(part, 16) for part in kind.groups())
            port = DOWNSTREAM if class_code == 0x0604 else ENDPOINT
            function = machine.add(child.get("pci_busid"), parent, port, tuple(ids), class_code)
        add_below(machine, child, function)


@pytest.mark.parametrize("name", HWLOC_XML)
def test_hwlocs_xml_as_a_tree(name, tmp_path):
    file = CAPTURES / f"hwloc/{name}.xml"
    topology = ElementTree.parse(file).getroot()
    machine = Machine(config_bytes=64)
    add_below(machine, topology, None)
    product = topology.find(".//info[@name='DMIProductName']")
    machine.files["sys/class/dmi/id/product_name"] = "" if product is None else product.get("value")
    result = tool("--json", "--root", machine.write(tmp_path))
    assert (result.status, result.report["platform"]["gb10"]) == (3, "gb10" in file.name)
    gpus = [f for f in machine.functions.values() if (f.ids[0], f.class_code >> 8) == (0x10DE, 3)]
    assert tool("topo", "--root", tmp_path).output.count("  GPU ") == len(gpus)
    tool("--from", file).refused("it is not a snapshot")


def test_real_ports(tmp_path):
    machine = server(0)
    # The captures do not say over what time their counters ran.
    del machine.files["proc/uptime"]
    for index, name in enumerate(
        ["gpud/sys-class-infiniband-h100.0", "procfs/sys/class/infiniband"]
    ):
        root = machine.write(tmp_path / str(index))
        shutil.copytree(CAPTURES / name, root / "sys/class/infiniband")
        result = tool("--json", "--root", root)
        assert result.alarms == ["warning no-gpu CUDA"]
        assert [port["state"] for port in result.report["ports"]] == ["ready"] * (9, 4)[index]


def test_the_one_real_port_that_went_down_255_times(tmp_path):
    root = server(0).write(tmp_path)
    shutil.copytree(CAPTURES / "gpud/sys-class-infiniband-h100.0", root / "sys/class/infiniband")
    assert tool("--json", "--root", root).alarms == [
        "error link-errors mlx5_1:1",
        "warning no-gpu CUDA",
    ]


@pytest.mark.parametrize(
    "name, findings",
    [
        ("a100.all.active.0", []),
        ("h100.all.active.0", []),
        ("h100.some.down.0", [f"info port-down mlx5_{index}:1" for index in (2, 7, 8)]),
        ("h100.some.down.with.polling.1", [f"error port-down mlx5_{index}:1" for index in (11, 5)]),
    ],
)
def test_gpuds_ibstat(name, findings):
    text = (CAPTURES / f"gpud/ibstat/ibstat.47.0.{name}").read_text()
    assert explain(text).findings == explain(" ".join(text.split())).findings == findings


@pytest.mark.parametrize("name", ["a100.all.active.0", "h100.all.active.0", "h100.some.down.0"])
def test_no_real_listing_passes_with_any_number_of_dead_rails(name):
    first, *cards = (CAPTURES / f"gpud/ibstat/ibstat.47.0.{name}").read_text().split("CA '")
    kind = "InfiniBand" if "a100" in name else "MT4129"
    rails = [index for index, card in enumerate(cards) if kind in card]
    assert len(rails) == 8
    for count, index in enumerate(rails, 1):
        cards[index] = cards[index].replace("Active", "Down").replace("LinkUp", "Disabled")
        result = explain("CA '".join([first, *cards]))
        assert (result.status, len(result.alarms)) == (1, count)


def test_no_real_tree_passes_with_any_number_of_dead_rails(tmp_path):
    machine = server(0)
    del machine.files["proc/uptime"]
    devices = machine.write(tmp_path) / "sys/class/infiniband"
    shutil.copytree(CAPTURES / "gpud/sys-class-infiniband-h100.0", devices)
    for count, port in enumerate(sorted(devices.glob("mlx5_?/ports/1")), 1):
        (port / "state").chmod(0o644)
        (port / "state").write_text("1: DOWN")
        alarms = tool("--json", "--root", tmp_path).alarms
        assert sum(line.startswith("error port-down") for line in alarms) == count
    assert count == 8


@pytest.mark.parametrize(
    "name, alarms",
    [
        ("kmsg.1.log", []),
        ("kmsg.2.peermem.log", ["warning peermem-invalid-context nvidia_peermem"]),
    ],
)
def test_gpuds_kernel_logs(tmp_path, name, alarms):
    machine = server(1)
    machine.files["dev/kmsg"] = (CAPTURES / "gpud" / name).read_bytes()
    assert tool("--json", "--root", machine.write(tmp_path)).alarms == alarms
