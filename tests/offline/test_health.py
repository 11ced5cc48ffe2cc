"""A degraded node, read from its files. tests/unit/health_test.cpp has the thresholds."""

import json

import pytest
from promises import STORED
from prometheus_client.parser import text_string_to_metric_families
from tool import tool
from trees import changed, given, server, spark, with_port_on_the_cpu, with_second_ports

NIC, ABOVE_NIC = "0000:1a:00.0", "0000:17:02.0"
DOWN = "1: DOWN"
XID = "NVRM: Xid (PCI:0000:19:00): {}, pid=4242, name=python, Ch 00000008"
LOST_AT_PROBING = [
    "NVRM: The NVIDIA GPU {}",
    "NVRM: (PCI ID: 10de:2330) installed in this system has",
    "NVRM: fallen off the bus and is not responding to commands.",
]
AER = "pcieport 0000:15:01.0: AER: Uncorrected (Fatal) error received: 0000:{}"


def logged(*lines):
    machine = server(1)
    machine.log(853200, *lines)
    return machine


def counted(**counters):
    files = {f"counters/{name}": count for name, count in counters.items()}
    return changed(server(1), "mlx5_0", files=files)


def with_management_port(**settings):
    return with_port_on_the_cpu(server(2), "mlx5_9", **settings)


def with_cma(machine, total, free):
    return given(machine, {"proc/meminfo": f"CmaTotal: {total:8} kB\nCmaFree: {free:9} kB"})


FAULTS = {
    "port-down mlx5_3:1: DOWN, Disabled": lambda: changed(server(8), "mlx5_3", state=DOWN),
    "port-rate-low mlx5_5:1: 100 Gb/s, not 400": lambda: changed(server(8), "mlx5_5", gbps=100),
    f"pcie-link-downtrained {NIC}: Gen1 x16, 29 of 397 Gb/s": lambda: changed(
        server(3), NIC, ABOVE_NIC, now=(1, 16)
    ),
    "link-errors mlx5_0:1: link_downed reached 412 in 10 days": lambda: counted(link_downed=412),
    "link-errors mlx5_0:1: symbol_error reached 65535 in 10 days": lambda: counted(
        symbol_error=65535
    ),
    "gpu-xid 0000:19:00.0: Xid 48 (double-bit ECC error) 3 hours ago": lambda: logged(
        XID.format(48)
    ),
    "gpu-xid 0000:19:00.0: Xid 79 (fell off the bus) 3 hours ago": lambda: logged(XID.format(79)),
    "gpu-xid 0000:19:00.0: Xid 151 (key rotation failed) 3 hours ago": lambda: logged(
        XID.format(151)
    ),
    "gpu-xid 0000:29:00.0: Xid 79 (fell off the bus) 3 hours ago": lambda: logged(
        r"\x0a".join(LOST_AT_PROBING).format("0000:29:00.0")
    ),
    "gpu-xid 0000:39:00.0: Xid 79 (fell off the bus) 3 hours ago": lambda: logged(
        *(line.format("0000:39:00.0") for line in LOST_AT_PROBING)
    ),
    "no-gpu 0000:19:00.0: RmInitAdapter failed 3 hours ago": lambda: logged(
        "NVRM: GPU 0000:19:00.0: RmInitAdapter failed! (0x62:0x40:1860)"
    ),
    "adapter-failed mlx5_0: health compromised 3 hours ago": lambda: logged(
        f"mlx5_core {NIC}: poll_health:1082:(pid 0): device's health compromised - reached miss count"
    ),
    f"pcie-errors {NIC}: fatal PCIe error": lambda: logged(AER.format("1a:00.0")),
    f"pcie-errors {ABOVE_NIC}: fatal PCIe error": lambda: changed(
        server(1), ABOVE_NIC, errors=(0, 0, 1)
    ),
    "pkey-wrong mlx5_1:1: P_Key 0x8003, not 0xffff": lambda: changed(
        server(3), "mlx5_1", pkey="0x8003"
    ),
    "kho-pin-fails kho: Kexec HandOver makes memory registration fail.": lambda: with_cma(
        spark(), 0, 4 << 20
    ),
}
LOOK_ALIKES = {
    "second ports": lambda: with_second_ports(server(2), state=DOWN),
    "management port down": lambda: with_management_port(state=DOWN),
    "management port worse in every way": lambda: with_management_port(
        gbps=100, firmware="28.1.1", pkey="0x8001", files={"counters/link_downed": 412}
    ),
    "a few flaps": lambda: counted(link_downed=4, symbol_error=40),
    "a program's Xid": lambda: logged(XID.format(13), XID.format(31), XID.format(43)),
    "a GPU for another driver": lambda: logged(
        r"NVRM: The NVIDIA GPU 0000:03:00.0 (PCI ID: 10de:128b)\x0aNVRM: installed in this system is not supported"
    ),
    "a disk's PCIe error": lambda: logged(AER.format("1b:00.0")),
    "a few corrected errors": lambda: changed(server(1), ABOVE_NIC, errors=(300, 0, 0)),
    "one partition": lambda: changed(server(2), "mlx5_0", "mlx5_1", pkey="0x8003"),
    "a Spark with CMA": lambda: with_cma(spark(), 4 << 20, 4 << 20),
}


@pytest.mark.parametrize("line", FAULTS)
def test_a_fault_gives_its_drain_reason(tmp_path, line):
    tool("snapshot", "--root", FAULTS[line]().write(tmp_path / "root"), "-o", tmp_path / "file")
    result = tool("--from", tmp_path / "file", "--format", "line")
    assert (result.status, result.output) == (1, line + "\n")


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_look_alike_raises_no_alarm(tmp_path, name):
    result = tool("--json", "--root", LOOK_ALIKES[name]().write(tmp_path))
    assert (result.status, result.alarms) == (3, [])


def test_other_firmware_is_a_warning_unless_it_is_escalated(judge):
    machine = changed(server(3), "mlx5_1", firmware="28.39.1002")
    assert judge(machine).findings == ["warning firmware-differs mlx5_1"]
    assert judge(machine, "--escalate", "firmware-differs").findings == [
        "error firmware-differs mlx5_1"
    ]


def test_a_gpu_that_has_lost_its_adapter(judge):
    machine = server(4)
    del machine.ports["mlx5_0"]
    assert "error hardware-missing 0000:19:00.0" in judge(machine).alarms


def test_an_efa_node_is_unproven(judge):
    machine = changed(server(2), "mlx5_0", "mlx5_1", node_type="7: unspecified")
    del machine.files["sys/module/nvidia_peermem/version"]
    machine.files["lib/modules/6.5.0/modules.dep"] = machine.files[
        "lib/modules/6.5.0/modules.order"
    ] = ""
    result = judge(machine, "--expect", "nics=2,rate=400")
    assert result.findings == [f"warning adapter-unsupported mlx5_{index}:1" for index in (0, 1)]
    assert "OFED" not in result.output


@pytest.mark.parametrize("built_for", [(), ("6.5.0",), ("6.5.0", "6.8.0")])
def test_ofed_must_be_built_for_this_kernel_and_the_next(judge, built_for):
    machine = given(server(1), {"usr/src/mlnx-ofed-kernel-24.10/dkms.conf": ""})
    for kernel in ("6.5.0", "6.8.0"):
        listed = "updates/dkms/mlx_compat.ko:" if kernel in built_for else ""
        machine.files[f"lib/modules/{kernel}/modules.dep"] = listed
        machine.files[f"lib/modules/{kernel}/modules.order"] = ""
    unbuilt = [line.split()[-1] for line in judge(machine).findings if "ofed-not-built" in line]
    assert sorted(unbuilt) == ["6.5.0", "6.8.0"][len(built_for) :]


def test_what_a_snapshot_of_the_first_release_lacks_is_unknown(tmp_path):
    options = ["--from", STORED / "snapshot.json", "--ignore", "acs-redirect"]
    assert "port counters" in tool(*options, "--json").report["not_examined"]
    assert "These could not be examined: Xids" in tool(*options).output
    assert "warning ibgda-unavailable IBGDA" in tool(*options, "--json", "--expect", "ibgda").alarms
    assert tool("--json", "--root", logged("nothing").write(tmp_path)).report["not_examined"] == []


def samples_of(result):
    return {
        (sample.name.removeprefix("peermem_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(result.output)
        for sample in family.samples
    }


def test_prometheus_gets_rates_and_counters(tmp_path):
    machine = changed(counted(link_downed=3), NIC, errors=(7, 0, 0))
    samples = samples_of(tool("--root", machine.write(tmp_path), "--format", "prometheus"))
    assert samples["port_bytes_per_second", "mlx5_0:1"] == 50e9
    assert samples["port_errors_total", "mlx5_0:1", "link_downed"] == 3
    assert samples["pcie_errors_total", NIC, "correctable"] == 7


def test_a_fleet_of_snapshots(tmp_path):
    slow = changed(server(2), "mlx5_0", "mlx5_1", gbps=200, firmware="28.39.1002")
    for name, machine in {"larch1": server(2), "larch2": slow}.items():
        root = machine.write(tmp_path / name)
        tool("snapshot", "--no-redact", "--root", root, "-o", tmp_path / f"{name}.json")
    (tmp_path / "larch3.json").write_text((tmp_path / "larch1.json").read_text())
    one, two, three = sorted(tmp_path.glob("*.json"))
    result = tool("--json", "--from", one, two, three)
    assert result.status == 1
    assert result.findings == [f"error port-rate-low larch2:mlx5_{n}:1" for n in (0, 1)] + [
        f"warning firmware-differs larch2:mlx5_{n}" for n in (0, 1)
    ]
    assert [node["faulty"] for node in result.report["nodes"]] == [False, True, False]
    assert tool("--from", one, "--from", two, "--format", "line").output == (
        "port-rate-low larch2:mlx5_0:1 (+1 more): 200 Gb/s, not 400\n"
    )
    assert (
        samples_of(tool("--from", one, two, "--format", "prometheus"))["node_faulty", "larch2"] == 1
    )
    assert "larch" not in tool("--from", one, two, "--format", "markdown").output
    alike = tool("--json", "--from", one, three)
    assert (alike.status, alike.findings) == (3, [])
    tool("--from", one, two, "-o", two).refused("which is its input")
    tool("--from", one, one).refused("twice")
    tool("--from", one, two, "--nic", "mlx5_7").refused("no node has the RDMA device 'mlx5_7'")
    three.write_text(json.dumps({}))
    assert tool("--from", one, three, "--format", "line").output.startswith("error: ")
