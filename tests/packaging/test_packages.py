"""The packages and the installed tool, in chroots."""

import json

import pytest
from lab import debian, kernel, product, scenarios
from machine import Machine
from steps import OLDER_KERNEL_IN_FULL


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


@pytest.mark.parametrize("name", OLDER_KERNEL_IN_FULL)
def test_dkms_built_the_module(name):
    layer = scenarios.healthy(name)
    release = kernel.release_of(layer)
    with layer.scratch() as root:
        assert f"{release}, x86_64: installed" in root.run("dkms", "status")
        path = root.run("modinfo", "-k", release, "-n", "peermem").strip()
        assert root.run("modinfo", "-F", "name", path) == "nvidia_peermem\n"
        root.run("sh", "-c", 'modprobe --show-modversions "$0" | grep -q nvidia_p2p', path)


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


@pytest.mark.full
def test_the_portable_build_needs_no_root_and_no_libraries_and_pushes_itself():
    with debian.base().scratch() as root:
        product.copy_compiled_sources(root, "/tmp/peermem")
        tarball = root.run("make", "-s", "-C", "/tmp/peermem", "portable").split()[-1]
        root.run("tar", "-C", "/opt", "-xf", f"/tmp/peermem/{tarball}")
        tool = f"/opt/{next((root / 'opt').iterdir()).name}/peermem-check"
        root.run("test", "-x", tool.removesuffix("peermem-check") + "slurm-health-check")
        for name in ("stdc++", "fmt", "re2", "tinyxml2", "archive", "elf", "kmod"):
            for library in (root / "lib/x86_64-linux-gnu").glob(f"lib{name}[.-]*"):
                library.unlink()
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        result = root.attempt(*nobody, tool, "--json")
        assert result.returncode == 3, result.stdout
        assert [f["id"] for f in json.loads(result.stdout)["findings"]] == [
            "no-gpu",
            "no-rdma-device",
        ]
        pushed = root.attempt(*nobody, tool, "transfer", "far", "--rsh=env -u", "--push", "--json")
        assert json.loads(pushed.stdout)["far"]["version"] in tool
        assert not list((root / "tmp").glob("peermem.*"))


def test_the_manual_the_completions_and_the_health_check_are_installed(machine):
    machine.root.run("test", "-x", "/usr/libexec/peermem/slurm-health-check")
    manual = machine.root.run("zcat", "/usr/share/man/man8/peermem-check.8.gz").replace("\\", "")
    assert all(words in manual for words in ("SYNOPSIS", "--far-gpu", "EXAMPLES", "EXIT STATUS"))
    for path in (
        "bash-completion/completions/peermem-check",
        "zsh/vendor-completions/_peermem-check",
    ):
        assert "--far-gpu" in machine.root.run("cat", f"/usr/share/{path}")
