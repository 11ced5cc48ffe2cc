"""What keeps a module from being loaded, and what reading one costs."""

import os
import subprocess

import pytest
from lab import host
from tool import PROGRAM, tool
from trees import given, server

SITE = "etc/modprobe.d/peermem.conf"
OUR_RULES = (host.CHECKOUT / "packaging/modprobe.conf").read_text()
DEBIANS_RULE = "install nvidia-peermem modprobe nvidia ; modprobe -i nvidia-current-peermem"


def unloaded(files):
    machine = given(server(1), {"lib/modprobe.d/50-peermem.conf": OUR_RULES, **files})
    for name in ("sys/module/nvidia_peermem/version", "sys/kernel/mm/memory_peers/nv_mem/version"):
        del machine.files[name]
    return given(machine, {"sys/module/nvidia/version": "570.86.15"})


@pytest.mark.parametrize(
    "file, text",
    [
        (SITE, "blacklist nvidia-peermem"),
        (SITE, "blacklist peermem"),
        (SITE, "install nvidia_peermem /bin/false"),
        ("proc/cmdline", "ro modprobe.blacklist=nouveau,nvidia-peermem quiet"),
        ("proc/cmdline", "module_blacklist=nvidia_peermem"),
    ],
)
def test_a_ban_is_reported_with_its_file(judge, file, text):
    assert judge(unloaded({file: text})).alarms == [f"error module-forbidden /{file}"]
    assert judge(given(server(1), {file: text})).alarms == []


def test_the_rules_of_the_packages_are_no_ban(judge):
    result = judge(unloaded({"etc/modprobe.d/nvidia.conf": f"{DEBIANS_RULE}\nnonsense \033[2J"}))
    assert (result.alarms, result.complaint) == (["error peermem-not-loaded nvidia_peermem"], "")


@pytest.mark.parametrize(
    "hook, status, falls_back", [(0, 0, False), (1, 0, True), (None, 0, True), (4, 1, False)]
)
def test_our_install_rule_does_not_pass_over_the_administrators(tmp_path, hook, status, falls_back):
    if hook is not None:
        (tmp_path / "peermem-check").write_text(f"#!/bin/sh\nexit {hook}\n")
        (tmp_path / "peermem-check").chmod(0o755)
    (rule,) = (line for line in OUR_RULES.splitlines() if line.startswith("install "))
    command = rule.split(maxsplit=2)[2].replace("@BINDIR@", ".").replace("/sbin/modprobe", "echo")
    done = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"--ignore-install" in done.stdout) == (status, falls_back)


def test_a_module_file_is_held_in_memory_once(tmp_path):
    def peak_mib(size_mib):
        files = {"modules.order": "", "modules.dep": "peermem.ko:", "peermem.ko": b"\x7fELF"}
        machine = given(server(1), {f"lib/modules/6.5.0/{it}": files[it] for it in files})
        root = machine.write(tmp_path / str(size_mib))
        os.truncate(root / "lib/modules/6.5.0/peermem.ko", size_mib << 20)
        assert "module-unreadable" in tool("--root", root).output
        # AddressSanitizer would keep what has been freed.
        environment = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
        quiet = [PROGRAM, "--root", root, "-o", tmp_path / "report"]
        return os.wait4(os.posix_spawn(PROGRAM, quiet, environment), 0)[2].ru_maxrss >> 10

    assert peak_mib(250) < peak_mib(1) + 1.5 * 250
