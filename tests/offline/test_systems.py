"""Each remedy is in the words of the system that it is for."""

import pytest
from tool import tool
from trees import ISOLATING, changed, given, server

UBUNTU = {"etc/os-release": "ID=ubuntu\nID_LIKE=debian"}
ROCKY = {"etc/os-release": 'ID="rocky"\nID_LIKE="rhel centos fedora"'}
SUSE = {"etc/os-release": 'ID="sles"\nID_LIKE="suse"'}
ON_A_RHEL_KERNEL = {"proc/sys/kernel/osrelease": "5.14.0-503.el9_5.x86_64"}
GPU_OPERATOR = {"run/nvidia/driver/usr/bin/nvidia-smi": ""}
PARAMETER = "pci=disable_acs_redir=0000:17:01.0;0000:17:02.0"
NO_HEADERS = "Could not resolve Linux kernel version\n"
DNF_HEADERS = 'dnf install "kernel-devel-uname-r = $(uname -r)"'
NO_MEMORY = "NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory\n"


@pytest.mark.parametrize(
    "files, words",
    [
        (UBUNTU, f'run update-grub, and reboot: \\"{PARAMETER}\\"'),
        (ROCKY, f"sudo grubby --update-kernel=ALL --args='\"{PARAMETER}\"'"),
        (SUSE, f"(in quotes, for GRUB), and reboot: {PARAMETER}"),
        ({**UBUNTU, **ON_A_RHEL_KERNEL, ".dockerenv": ""}, "sudo grubby"),
    ],
)
def test_a_boot_parameter(judge, files, words):
    machine = changed(server(1), "17:01.0", "17:02.0", acs=ISOLATING)
    assert words in judge(given(machine, files)).advice


@pytest.mark.parametrize(
    "files, environment, words",
    [
        ({}, {}, "sudo peermem-check fix"),
        ({".dockerenv": ""}, {}, "--ulimit memlock=-1"),
        ({".singularity.d/runscript": ""}, {}, "before starting Apptainer"),
        ({".dockerenv": ""}, {"KUBERNETES_SERVICE_HOST": "10.96.0.1"}, "securityContext"),
    ],
)
def test_a_limit(judge, files, environment, words):
    machine = given(server(1), files, **environment)
    machine.limit_memlock(65536)
    assert words in judge(machine).advice.splitlines()[0]


def test_an_operator_keeps_its_driver(judge):
    machine = server(1)
    for name in ("sys/module/nvidia_peermem/version", "sys/kernel/mm/memory_peers/nv_mem/version"):
        del machine.files[name]
    # The host's own kernel has no driver at all.
    files = {f"lib/modules/6.5.0/modules.{name}": "" for name in ("dep", "order")}
    given(machine, {**files, "sys/module/nvidia/version": "580.178.04"})
    assert "Install the NVIDIA driver" in judge(machine).advice
    result = judge(given(machine, GPU_OPERATOR))
    assert result.findings == [
        "error peermem-not-loaded nvidia_peermem",
        "info operator-managed gpu-operator",
    ]
    assert "driver.rdma.enabled=true" in result.advice and "Install" not in result.advice


@pytest.mark.parametrize(
    "log, present, absent",
    [
        (NO_HEADERS, "apt install linux-headers", "dnf"),
        ("5.14.0-503.el9_5.x86_64\n" + NO_HEADERS, DNF_HEADERS, "apt"),
        ("$ kubectl logs nvidia-driver-daemonset-x\n" + NO_HEADERS, "gpu-operator", "install"),
        (NO_MEMORY, "--ulimit memlock", "securityContext"),
        ("$ kubectl logs trainer-0\n" + NO_MEMORY, "securityContext", "--ulimit"),
        ("$ apptainer exec --nv job.sif\n" + NO_MEMORY, "Apptainer", "--ulimit"),
    ],
)
def test_a_log_that_shows_its_system(log, present, absent):
    advice = tool("explain", "--json", "-", stdin=log.encode()).advice
    assert advice.count(present) == 1 and absent not in advice


@pytest.mark.parametrize(
    "kernel, command",
    [("6.8.0-45-generic", "make setup"), ("5.14.0-503.el9_5.x86_64", "dnf install build/rpm/")],
)
def test_our_packages_are_built_because_no_repository_has_them(kernel, command):
    log = f"{kernel}\nmodprobe: ERROR: could not insert 'nvidia_peermem': Invalid argument\n"
    advice = tool("explain", "--json", "-", stdin=log.encode()).advice
    assert command in advice and "install peermem" not in advice
