"""Providers are found wherever their installers put them. Names and paths are the real ones."""

import pytest
from lab import kernel, scenarios, standins
from machine import Machine
from steps import OLDER_KERNEL_IN_FULL

# A file under /lib/modules/KVER for each provider. Where there are two, the second must win.
LAYOUTS = {
    "ofed-5.8-dkms, nvidia-run-file": (
        ["updates/dkms/ib_core.ko"],
        "kernel/drivers/video/nvidia.ko",
    ),
    "ofed-25.10-prebuilt, debian-renamed": (
        ["updates/drivers/infiniband/core/ib_uverbs.ko.xz"],
        "updates/dkms/nvidia-current-open.ko.xz",
    ),
    "ubuntu-in-box, ubuntu-precompiled": (
        ["kernel/drivers/infiniband/core/ib_uverbs.ko.zst"],
        "kernel/nvidia-580-open/nvidia.ko.zst",
    ),
    "ofed-over-in-box, nvidia-dkms": (
        ["kernel/drivers/infiniband/core/ib_uverbs.ko.zst", "updates/dkms/ib_uverbs.ko.zst"],
        "updates/dkms/nvidia.ko.zst",
    ),
}
PACKERS = {"xz": ["xz", "--check=crc32"], "zst": ["zstd", "-q", "--rm"]}


def place(machine, built, inside):
    path = f"/lib/modules/{machine.release}/{inside}"
    plain, _, suffix = path.rpartition(".ko")
    machine.root.run("sh", "-c", 'rm -f "$0".ko*', plain)
    machine.root.run("install", "-D", f"{standins.BUILT}/{built}", plain + ".ko")
    if suffix:
        machine.root.run(*PACKERS[suffix[1:]], plain + ".ko")
    return path


def add_in_box_symbols(machine):
    """An in-box provider is also listed in the kernel's own Module.symvers."""
    lines = (machine.root / f"{standins.BUILT}/provider/Module.symvers").read_text()
    with open(
        machine.root / f"usr/src/linux-headers-{machine.release}/Module.symvers", "a"
    ) as symvers:
        symvers.write(lines.replace(f"{standins.BUILT}/provider", "drivers/infiniband/core"))


@pytest.fixture
def machine():
    layer = scenarios.healthy("6.12")
    with layer.scratch() as root:
        yield Machine(root, kernel.release_of(layer))


@pytest.mark.parametrize(
    "layout",
    [pytest.param(name, marks=[] if "over" in name else [pytest.mark.full]) for name in LAYOUTS],
)
def test_layout(machine, layout):
    rdma_files, gpu_file = LAYOUTS[layout]
    root = machine.root
    root.run("rm", "-r", f"/lib/modules/{machine.release}/updates/lab")
    # The tree that OFED's `default` link leads to belongs to another kernel.
    root.write(
        "/usr/src/ofa_kernel/x86_64/other/Module.symvers",
        "0xdeadbeef\tib_register_peer_memory_client\tx\tEXPORT_SYMBOL\t\n",
    )
    root.run("ln", "-s", "x86_64/other", "/usr/src/ofa_kernel/default")
    for generation, inside in enumerate(rdma_files):
        name = inside.split("/")[-1].split(".")[0]
        standins.kbuild(
            root,
            machine.release,
            f"{standins.BUILT}/provider",
            f"NAME={name}",
            f"ABI_TAG=tag{generation}",
        )
        winner = place(machine, f"provider/{name}.ko", inside)
        if inside.startswith("kernel/"):
            add_in_box_symbols(machine)
    gpu = place(machine, "gpu/nvidia.ko", gpu_file)
    root.run("depmod", machine.release)

    machine.tool("sync").succeeded()
    assert {symbol["path"] for symbol in machine.symbols().report["symbols"]} == {winner, gpu}
    assert machine.module_state() == "matching"
    machine.remove("peermem-dkms")
    assert machine.module_state() == "absent"


@pytest.mark.full
def test_an_unknown_driver_waits_for_its_own_header(machine):
    machine.root.write("/usr/src/nvidia-580.178.04/nvidia/nv-p2p.h", "#error another version's\n")
    standins.replace(machine.root, machine.release, "gpu", "nvidia.ko", "DRIVER=615.71.09")
    machine.root.run(
        "sh", "-c", "rm /lib/modules/*/updates/dkms/peermem.ko*; depmod $0", machine.release
    )
    refused = machine.tool("sync", "--json")
    assert refused.findings == ["warning gpu-header-missing"]
    assert "CRCs do not confirm" in refused.report["findings"][0]["evidence"][1]
    assert machine.module_state() == "absent"
    machine.root.copy_in(machine.source() / "kmod/abi/nv_p2p.h", "/tmp/nv-p2p.h")
    machine.root.run("install", "-D", "/tmp/nv-p2p.h", "/usr/src/nvidia-615.71.09/nvidia/nv-p2p.h")
    machine.tool("sync", "--hook").succeeded()
    assert machine.module_state() == "matching"


@pytest.mark.full
def test_an_unknown_driver_is_accepted_by_its_crcs(machine):
    """The driver is made of our own probe; test_real_driver.py judges that by NVIDIA's."""
    root, release = machine.root, machine.release
    root.copy_in(machine.source() / "kmod", "/tmp/kmod")
    source = (root / "tmp/kmod/probe/interface.c").read_text()
    root.write("/tmp/kmod/probe/nvidia.c", source + 'MODULE_VERSION("615.71.09");\n')
    root.write("/tmp/kmod/probe/Kbuild", "obj-m := nvidia.o\n")
    standins.kbuild(root, release, "/tmp/kmod/probe")
    standins.place(root, release, "/tmp/kmod/probe/nvidia.ko")
    root.run("depmod", release)
    assert machine.module_state() == "stale"
    machine.tool("sync").succeeded()
    assert machine.module_state() == "matching"


@pytest.mark.full
def test_a_replaced_provider_is_noticed_without_crcs():
    layer = scenarios.healthy("7.x")
    with layer.scratch() as root:
        machine = Machine(root, kernel.release_of(layer), "trixie")
        standins.replace(root, machine.release, "gpu", "nvidia.ko", "DRIVER=550.163.01")
        step = machine.symbols()
        assert {symbol["crc"] for symbol in step.report["symbols"]} == {None}
        assert step.outcome == [1, "faulty", "error symbol-version-mismatch"]
        assert "building the module" in machine.tool("sync", "--hook").output
        machine.symbols().succeeded()


@pytest.mark.parametrize("name", OLDER_KERNEL_IN_FULL)
def test_a_stripped_driver_has_the_same_exports(name):
    layer = scenarios.healthy(name)
    with layer.scratch() as root:
        machine = Machine(root, kernel.release_of(layer))
        driver = f"/lib/modules/{machine.release}/updates/lab/nvidia.ko"
        before = machine.symbols().report
        root.run("strip", "--strip-unneeded", driver)
        assert "__ksymtab_nvidia" not in root.run("nm", driver)
        root.run("depmod", machine.release)
        assert machine.symbols().report == before
        assert [module["state"] for module in before["modules"]] == ["usable"]


def test_an_absolute_link_in_a_copied_tree_is_followed_inside_it(machine):
    """RHEL's weak-updates are such links."""
    script = """folder=/tmp/copy/lib/modules; mkdir -p $folder/other; cp -a /lib/modules/$0 $folder
        mv $folder/$0/updates/lab/ib_peer_core.ko $folder/other
        ln -s /lib/modules/other/ib_peer_core.ko $folder/$0/updates/lab"""
    machine.root.run("sh", "-ec", script, machine.release)
    step = machine.tool("symbols", "--json", "--root", "/tmp/copy", "--kernel", machine.release)
    assert step.outcome == [0, "unproven"]
    assert step.report["symbols"][0]["path"].endswith("/copy/lib/modules/other/ib_peer_core.ko")
