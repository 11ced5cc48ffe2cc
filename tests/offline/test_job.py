"""Settings that will defeat a job, each beside one that will not."""

import pytest
from tool import tool
from trees import ENDPOINT, ROOT_PORT, Machine, changed, given, server, spark

MOUNTS = "shm /dev/shm tmpfs rw,nosuid,size={}k,inode64 0 0"
LIMITS = "Max open files            1024                 {}               files"
PARAMETERS = "proc/driver/nvidia/params"
IBGDA_READY = {PARAMETERS: 'EnableStreamMemOPs: 1\nRegistryDwords: "PeerMappingOverride=1;"'}
IBGDA_UNREADY = {PARAMETERS: 'EnableStreamMemOPs: 0\nRegistryDwords: ""'}
GDRCOPY = {"sys/module/gdrdrv/version": "2.5", "usr/lib/libgdrapi.so.2": ""}
UCX = {"opt/ucx/lib/libuct.so.0": ""}
WITH_CUDA = {"LD_LIBRARY_PATH": "/opt/ucx/lib", "UCX_TLS": "rc,cuda"}
UCX_TLS = "warning ucx-selection-wrong UCX_TLS"

CASES = [
    ({}, {"UCX_TLS": "tcp"}, [UCX_TLS]),
    ({}, {"UCX_TLS": "^ib"}, [UCX_TLS]),
    ({}, {"UCX_TLS": "rc,sm"}, [UCX_TLS]),
    ({}, {"UCX_TLS": "^tcp", "UCX_NET_DEVICES": "mlx5_0:1"}, []),
    ({}, {"UCX_NET_DEVICES": "rail0"}, ["warning ucx-selection-wrong UCX_NET_DEVICES"]),
    (UCX, WITH_CUDA, ["warning ucx-without-cuda UCX"]),
    (UCX, {"LD_LIBRARY_PATH": "/opt/ucx/lib"}, []),
    ({**UCX, "opt/ucx/lib/ucx/libuct_cuda.so.0": ""}, WITH_CUDA, []),
    ({}, {"NVSHMEM_HCA_LIST": "mlx5"}, ["error hca-selection-wrong NVSHMEM_HCA_LIST"]),
    ({}, {"NVSHMEM_IB_GID_INDEX": "9"}, ["error gid-index-wrong mlx5_0:1"]),
    ({}, {"NVSHMEM_HCA_LIST": "mlx5_0:1", "NVSHMEM_IB_GID_INDEX": "3"}, []),
    (
        {"etc/nccl.conf": "NCCL_IB_GID_INDEX=9 # RoCE v2"},
        {},
        ["error gid-index-wrong mlx5_0:1"],
    ),
    (
        {"etc/nccl.conf": "NCCL_IB_DISABLE=1 # debugging"},
        {},
        ["warning nccl-socket-fallback NCCL_IB_DISABLE"],
    ),
    ({"etc/nccl.conf": "NCCL_IB_GID_INDEX=0x3 # RoCE v2\nNCCL_IB_DISABLE=0 # was 1"}, {}, []),
    ({"proc/mounts": MOUNTS.format(65536)}, {}, ["warning shm-too-small /dev/shm"]),
    ({"proc/self/limits": LIMITS.format(1024)}, {}, ["warning open-files-limit RLIMIT_NOFILE"]),
    ({"proc/mounts": MOUNTS.format(1 << 20), "proc/self/limits": LIMITS.format(524288)}, {}, []),
    (IBGDA_UNREADY, {"NVSHMEM_IB_ENABLE_IBGDA": "1"}, ["error ibgda-unavailable IBGDA"]),
    (IBGDA_UNREADY, {"NVSHMEM_IB_ENABLE_IBGDA": "false"}, []),
    (IBGDA_READY, {"NVSHMEM_IB_ENABLE_IBGDA": "1"}, []),
    ({}, {"NCCL_GDRCOPY_ENABLE": "1"}, ["warning gdrcopy-unavailable GDRCopy"]),
    ({}, {"NCCL_IB_GID_INDX": "3"}, ["warning setting-suspect NCCL_IB_GID_INDX"]),
    ({"etc/nccl.conf": "NCCL_IB_HAC=mlx5_0"}, {}, ["warning setting-suspect NCCL_IB_HAC"]),
    ({}, {"NCCL_VERSION": "2.28.3", "NCCL_HOME": "/usr", "NCCL_MAX_NCHANNELS": "16"}, []),
    ({}, {"NCCL_P2P_DISABLE": "1", "NCCL_NVLS_ENABLE": "0", "NCCL_NET_GDR_READ": "1"}, []),
]


@pytest.mark.parametrize("files, environment, alarms", CASES)
def test_settings(tmp_path, files, environment, alarms):
    root = given(server(1, roce=True), files, **environment).write(tmp_path)
    assert tool("--json", "--root", root).alarms == alarms


@pytest.mark.parametrize(
    "variable, value, alarms",
    [
        ("UCX_NET_DEVICES", "mlx5_7:1", ["error ucx-selection-wrong UCX_NET_DEVICES"]),
        ("GLOO_SOCKET_IFNAME", "eth0", ["error socket-ifname-wrong GLOO_SOCKET_IFNAME"]),
        ("GLOO_SOCKET_IFNAME", "eno", ["error socket-ifname-wrong GLOO_SOCKET_IFNAME"]),
        ("GLOO_SOCKET_IFNAME", "eno1", []),
    ],
)
def test_names_of_nothing(judge, variable, value, alarms):
    assert judge(given(server(1), **{variable: value})).alarms == alarms


def test_the_slot_of_the_partition_key(judge):
    machine = changed(server(1), "mlx5_0", pkey="0x7fff", files={"pkeys/1": "0x8003"})
    result = judge(machine)
    assert result.findings == ["error pkey-wrong mlx5_0:1"]
    assert "export NCCL_IB_PKEY=1" in result.advice
    assert judge(given(machine, NCCL_IB_PKEY="1")).findings == []
    assert judge(given(machine, NCCL_IB_PKEY="0x8003")).findings == ["error pkey-wrong mlx5_0:1"]


def test_readiness_is_info_until_it_is_expected_and_is_never_called_proved(judge):
    expect = ["--expect", "ibgda,gdrcopy"]
    findings = ["ibgda-unavailable IBGDA", "gdrcopy-unavailable GDRCopy"]
    machine = given(server(1), IBGDA_UNREADY)
    assert judge(machine).findings == [f"info {finding}" for finding in findings]
    assert judge(machine, *expect).findings == [f"error {finding}" for finding in findings]
    ready = judge(given(machine, {**IBGDA_READY, **GDRCOPY}), *expect)
    assert (ready.findings, ready.report["set_up"]) == ([], ["IBGDA", "GDRCopy"])
    assert ready.report["verdict"] == "unproven"


def test_workarounds_that_were_left_behind(judge):
    text = "NCCL_NET_GDR_READ=0\nNCCL_P2P_DISABLE=1\nNCCL_MAX_NCHANNELS=1\nNCCL_IB_TIMOUT=22"
    result = judge(given(server(2), {"etc/nccl.conf": text}, NCCL_P2P_LEVEL="LOC"))
    names = ["IB_TIMOUT", "P2P_DISABLE", "P2P_LEVEL", "NET_GDR_READ", "MAX_NCHANNELS"]
    assert result.findings == [f"warning setting-suspect NCCL_{name}" for name in names]
    assert "Remove NCCL_P2P_DISABLE from /etc/nccl.conf" in result.advice
    assert "Rename NCCL_IB_TIMOUT to NCCL_IB_TIMEOUT" in result.advice


def test_an_installed_release_that_hangs_on_arm(judge):
    library = {"usr/lib/libnccl.so.2.28.9": ""}
    arm = {"proc/cpuinfo": "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41"}
    warning = ["warning nccl-known-bug libnccl.so.2.28.9"]
    assert judge(given(server(1), library)).findings == []
    assert judge(given(server(1), library | arm)).findings == warning
    assert judge(given(spark(), library)).alarms == warning


def with_ethernet_port(machine, parent, gbps):
    function = machine.add("0000:1c:00.0", parent, ENDPOINT, (0x15B3, 0x101D), 0x0200)
    machine.add_port("mlx5_10", function, gbps=gbps, interface="eth9", ip="172.16.0.1")
    return machine


def test_infiniband_and_roce_in_one_job(judge):
    def mixing(result):
        return [line.split()[0] for line in result.findings if "hca-selection-wrong" in line]

    one_roce_rail = changed(server(4), "mlx5_2", interface="eth2", ip="172.16.0.1")
    result = judge(one_roce_rail)
    assert (mixing(result), result.report["nccl_ib_hca"]) == (["warning"], "mlx5_0,mlx5_1,mlx5_3")
    assert mixing(judge(given(one_roce_rail, NCCL_IB_HCA=result.report["nccl_ib_hca"]))) == []

    for gbps, severity in ((400, "warning"), (100, "info")):
        machine = server(2)
        result = judge(with_ethernet_port(machine, machine["17:03.0"], gbps))
        assert (mixing(result), result.report["nccl_ib_hca"]) == ([severity], "=mlx5_0,mlx5_1")

    managed = server(2)
    with_ethernet_port(managed, managed.add("0000:15:02.0", None, ROOT_PORT, (0x8086, 0x352A)), 400)
    assert judge(managed).findings == []
    assert mixing(judge(changed(managed, "mlx5_0", state="1: DOWN"))) == []


def test_a_host_name_that_resolves_to_loopback(judge):
    def machine(hosts, sources="files dns", **environment):
        files = {"etc/hosts": hosts, "etc/nsswitch.conf": f"hosts: {sources}"}
        return given(server(1, roce=True), files, **environment)

    debian = "127.0.0.1\tlocalhost\n127.0.1.1\tlarch17.example.org larch17"
    result = judge(machine(debian, NCCL_SOCKET_IFNAME="rail"))
    assert result.findings == ["info socket-ifname-wrong GLOO_SOCKET_IFNAME"]
    assert "export GLOO_SOCKET_IFNAME=rail0" in result.advice
    assert judge(machine(debian, GLOO_SOCKET_IFNAME="eno1")).findings == []
    assert judge(machine(debian, "dns files")).findings == []
    assert judge(machine("127.0.0.1 localhost\n203.0.113.77 larch17")).findings == []


def test_a_flat_virtual_machine_needs_a_topology_file(judge):
    def judged(files=(), **environment):
        machine = given(Machine(), {"proc/cpuinfo": "flags\t\t: fpu hypervisor lahf_lm"})
        machine.add("0001:00:00.0", None, ENDPOINT, (0x10DE, 0x2330), 0x0302)
        adapter = machine.add("0101:00:00.0", None, ENDPOINT, (0x15B3, 0x1021), 0x0207)
        machine.add_port("mlx5_0", adapter)
        result = judge(given(machine, files, **environment))
        return result.findings, result.report["detection"][0]["route"]

    assert judged() == (["info gpu-nic-distant 0001:00:00.0"], "none")
    assert judged(NCCL_NET_GDR_LEVEL="PHB") == ([], "peer-memory")
    topology = """<system><cpu><pci busid="ffff:ff:01.0">
        <pci busid="0001:00:00.0"/><pci busid="0101:00:00.0"/></pci></cpu></system>"""
    assert judged({"etc/topo.xml": topology}, NCCL_TOPO_FILE="/etc/topo.xml") == ([], "peer-memory")
