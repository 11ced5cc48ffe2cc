"""`fix` from end to end in a chroot, whose /sys is made of plain files."""

import contextlib
import random

import pytest
from lab import kernel, scenarios
from lab.root import mounted
from machine import Machine
from trees import ISOLATING, server

ON_THE_PATH = ["0000:17:01.0", "0000:17:02.0"]


@contextlib.contextmanager
def on_bare_metal(layer, hardware):
    with layer.scratch() as root:
        hardware.files = {"tmp/cpuinfo": hardware.files["proc/cpuinfo"], "sys/module/x/y": ""}
        hardware.write(root / "tmp/tree")
        root.run("cp", "-a", "/tmp/tree/sys", "/")
        for index, device in enumerate(list((root / "sys/class/infiniband").iterdir())):
            root.write(f"/sys/class/infiniband_verbs/uverbs{index}/ibdev", device.name)
            root.write(f"/dev/infiniband/uverbs{index}", "")
        root.write("/tmp/release", kernel.release_of(layer))
        with mounted("--bind", root / "tmp/tree/tmp/cpuinfo", root / "proc/cpuinfo"):
            with mounted("--bind", root / "tmp/release", root / "proc/sys/kernel/osrelease"):
                yield Machine(root, kernel.release_of(layer))


def state(machine, *folders):
    """Of every file, with the locks and the empty folders left out."""
    find = ["find", *folders, "-type", "f", "-not", "-name", "*.lock", "-exec", "md5sum", "{}", "+"]
    return sorted(machine.root.run(*find).splitlines())


def test_only_fix_acs_clears_and_only_on_the_path():
    hardware = server(1)
    for address in ("15:01.0", "17:03.0", *ON_THE_PATH):
        hardware[address].acs = ISOLATING | 2
    with on_bare_metal(scenarios.healthy("6.12"), hardware) as machine:
        before = state(machine, "/sys")
        assert "pci=disable_acs_redir=" + ";".join(ON_THE_PATH) in machine.tool("fix", "-y").output
        shown = machine.tool("fix", "--acs", "--dry-run").output
        assert "weakens isolation" in " ".join(shown.split())
        assert state(machine, "/sys") == before

        assert "error acs-redirect" not in machine.tool("fix", "--acs", "-y", "--json").findings
        for address, function in hardware.functions.items():
            function.acs = 0x13 if address in ON_THE_PATH else function.acs
            config = machine.root / f"sys/bus/pci/devices/{address}/config"
            assert config.read_bytes() == function.config()
        machine.tool("fix", "--undo", "-y").succeeded()
        assert state(machine, "/sys") == before


@pytest.mark.parametrize("kills", [0, pytest.param(5, marks=pytest.mark.full)])
def test_a_rebuild_is_undone_exactly(kills):
    moments = random.Random(4)
    stale = scenarios.prepare("6.12", scenarios.SCENARIOS["stale"])
    with on_bare_metal(stale, server(1)) as machine:
        folders = [f"/lib/modules/{machine.release}/{name}" for name in ("updates", "modules.dep")]
        before = state(machine, *folders, "/var/lib/peermem")
        machine.tool("fix", "--yes")
        assert machine.module_state() == "matching"
        for attempt in range(kills + 1):
            machine.tool("fix", "--undo", "--yes").succeeded()
            assert state(machine, *folders, "/var/lib/peermem") == before
            assert machine.module_state() == "stale"
            if attempt < kills:
                killed = ["unshare", "-fp", "timeout", "-sKILL", f"{moments.uniform(0.2, 6):.2f}"]
                machine.root.attempt(*killed, "peermem-check", "fix", "--yes")
