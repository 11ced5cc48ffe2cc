"""The packages and the installed tool, in chroots."""

import json
import re

import pytest
from lab import debian, kernel, product, scenarios
from machine import Machine
from steps import KERNELS


@pytest.fixture
def machine():
    layer = scenarios.healthy("6.12")
    with layer.scratch() as root:
        yield Machine(root, kernel.release_of(layer))


def with_lintian(root, release):
    root.run("apt-get", "update")
    root.install("lintian")


def test_lintian_finds_no_error_or_warning():
    with scenarios.changed(kernel.installed("6.12"), with_lintian).scratch() as root:
        debs = product.stage(root, "peermem-check", "peermem-dkms")
        root.run("lintian", "--allow-root", "--fail-on", "error,warning", *debs)
        assert "libibverbs" not in root.run("dpkg-deb", "--field", debs[0], "Depends")


@pytest.mark.parametrize("name", KERNELS)
def test_dkms_built_the_module(name):
    layer = scenarios.healthy(name)
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        assert f"{release}, x86_64: installed" in root.run("dkms", "status")
        path = root.run("modinfo", "-k", release, "-n", "peermem").strip()
        assert root.run("modinfo", "-F", "name", path) == "nvidia_peermem\n"
        root.run("sh", "-c", 'modprobe --show-modversions "$0" | grep -q nvidia_p2p', path)


@pytest.mark.parametrize(
    "arguments",
    ["--frobnicate", "frobnicate", "--timeout 0", "--timeout x", "--require nvlink", "sync --gpu 0"]
    + [
        "--passive --require host",
        "--expect gpus",
        "--ignore nothing",
        "fix --acs --undo",
        "transfer --size 1G",
        "transfer --mtu 1500",
        "transfer --duration 9 --timeout 9",
        "transfer --rsh ssh",
        "transfer a;b",
        "cluster --op read,send",
        "symbols --kernel 9.9",
        "symbols --kernel ../modules",
    ],
)
def test_wrong_usage_gets_one_line(machine, arguments):
    step = machine.tool(*arguments.split())
    assert (step.status, step.output.count("\n")) == (2, 1)
    assert step.output.startswith("peermem-check: ")


@pytest.mark.parametrize(
    "damage",
    ["truncate -s 3000", "cp /bin/true", "cp /etc/passwd", "cp /lab/standins/gpu/nvidia.ko"],
)
def test_a_damaged_or_foreign_module_is_named(machine, damage):
    root, release = machine.root, machine.release
    root.run(*damage.split(), f"/lib/modules/{release}/updates/dkms/peermem.ko.xz")
    step = machine.symbols()
    assert step.outcome == [1, "faulty", "error module-unreadable"]


@pytest.mark.parametrize("packer", ["xz", "zstd --rm", "gzip"])
def test_providers_are_found_renamed_and_compressed(machine, packer):
    root, release = machine.root, machine.release
    before = machine.symbols().report["symbols"]
    folder = root / f"lib/modules/{release}/updates/lab"
    (folder / "nvidia.ko").rename(folder / "nvidia-current-open.ko")
    plain = f"/lib/modules/{release}/updates/lab/nvidia-current-open.ko"
    if packer == "gzip":
        # Debian's depmod reads no gzip, so the file keeps its name and is packed afterwards.
        root.run("depmod", release)
        root.run("sh", "-c", 'gzip "$0" && mv "$0.gz" "$0"', plain)
    else:
        root.run(*packer.split(), plain)
        root.run("depmod", release)

    step = machine.symbols()
    assert step.outcome == [0, "unproven"]
    assert [symbol["crc"] for symbol in step.report["symbols"]] == [
        symbol["crc"] for symbol in before
    ]
    assert step.report["symbols"][-1]["path"].startswith(plain)


def test_sync_mends_a_stale_module_and_then_rests():
    layer = scenarios.prepare("6.12", scenarios.SCENARIOS["stale"])
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        machine = Machine(root, release)
        assert machine.tool("sync", "--dry-run", "--json").report["kernels"][0]["action"] == "build"
        assert machine.symbols().status == 1
        for action in ("build", "none"):
            expected = [{"kernel": release, "action": action, "state": "built"}]
            assert machine.tool("sync", "--json").report["kernels"] == expected
        machine.symbols().succeeded()


def test_the_build_stops_without_a_provider():
    layer = scenarios.prepare("6.12", scenarios.SCENARIOS["upstream"])
    with layer.scratch() as root:
        source = next((root / "usr/src").glob("peermem-*")).name
        build = root.attempt(
            "make", "-C", f"/usr/src/{source}/kmod", f"KVER={kernel.release_of(layer)}"
        )
        assert build.returncode != 0 and "ib-core-no-peer-api" in build.stdout
        assert not list((root / "usr/src" / source).rglob("*.ko"))


def test_the_portable_build_needs_no_root_and_no_libraries():
    with debian.base().scratch() as root:
        product.copy_compiled_sources(root, "/tmp/peermem")
        tarball = root.run("make", "-s", "-C", "/tmp/peermem", "portable").split()[-1]
        root.run("tar", "-C", "/opt", "-xf", f"/tmp/peermem/{tarball}")
        folder = next((root / "opt").iterdir())
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        for library in (folder / "lib").iterdir():
            (root / f"lib/x86_64-linux-gnu/{library.name}").unlink()
        result = root.attempt(*nobody, f"/opt/{folder.name}/peermem-check", "--json")
        assert result.returncode == 3, result.stdout
        assert [f["id"] for f in json.loads(result.stdout)["findings"]] == [
            "no-gpu",
            "no-rdma-device",
        ]


@pytest.mark.parametrize("command", ["", "symbols", "sync", "load", "fix", "transfer", "cluster"])
def test_completions_and_manual_know_every_option(machine, command):
    options = set(re.findall(r"--[a-z][a-z-]+", machine.tool(*command.split(), "--help").output))
    common = {"--json", "--format", "--output", "--no-redact", "--timeout"}
    common |= {"--root"} if command == "symbols" else set()
    if command in ("transfer", "cluster"):
        common |= {"--require", "--gpu", "--nic", "--expect", "--ignore", "--fail-on"}
    script = """source /usr/share/bash-completion/completions/peermem-check
        COMP_WORDS=(peermem-check $0 --); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _peermem_check; echo "${COMPREPLY[@]}" """
    assert set(machine.root.run("bash", "-c", script, command).split()) == options | common
    zsh = machine.root.run("cat", "/usr/share/zsh/vendor-completions/_peermem-check")
    manual = machine.root.run("zcat", "/usr/share/man/man8/peermem-check.8.gz").replace("\\", "")
    for option in options - {"--help", "--version"}:
        assert option in zsh and option in manual
