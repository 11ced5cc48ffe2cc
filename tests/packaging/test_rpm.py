"""With real rpm, dnf and DKMS, the right module exists whenever it can, and no transaction fails."""

import itertools
import re
import shlex

import pytest
from lab import kernel, product, rhel
from lab.provider_packages import GPU, GPU_UPGRADE, RDMA, RDMA_UPGRADE
from machine import OURS, RECORDS, Machine

pytestmark = pytest.mark.full

NEXT = "next"
NAMES = {RDMA: "rdma", GPU: "gpu", OURS: "ours"}


class RhelMachine(Machine):
    def rpms(self, package):
        if package not in (OURS, NEXT):
            return [f"{rhel.RPMS}/{package}.rpm"]
        folder = f"{rhel.RPMS}/{NEXT if package == NEXT else 'current'}"
        self.root.copy_in(rhel.our_packages().find(folder), f"/tmp{folder}")
        return [f"/tmp{folder}/{file.name}" for file in (self.root / f"tmp{folder}").iterdir()]

    def dnf(self, *arguments):
        output = self.root.run("dnf", "-y", "--releasever=9", "--disablerepo=*", *arguments)
        # dnf exits with 0 after most failures of a scriptlet.
        assert not re.search("scriptlet failed|Error in", output), output
        return output

    def install(self, *packages):
        return self.dnf("install", *(file for package in packages for file in self.rpms(package)))

    def remove(self, package):
        return self.dnf("remove", package.split("_")[0])


@pytest.fixture
def machine():
    layer = rhel.system()
    with layer.scratch() as root:
        yield RhelMachine(root, kernel.release_of(layer))


def test_rpmlint_finds_no_error(machine):
    """They are signed first, as whoever publishes them does."""
    rpms = machine.rpms(OURS)
    sign = """trap 'gpgconf --kill all' EXIT; gpg --batch --passphrase '' --quick-generate-key lab rsa2048 sign
        gpg --armor --export lab >/tmp/key; rpm --import /tmp/key
        rpmsign --define '__gpg /usr/bin/gpg' --define '_gpg_name lab' --addsign "$@" """
    machine.root.run("sh", "-ec", sign, "sign", *rpms)
    lint = machine.root.attempt("rpmlint", *rpms)
    assert "2 packages and 0 specfiles checked; 0 errors" in lint.stdout, lint.stdout


@pytest.mark.parametrize(
    "order", itertools.permutations(NAMES), ids=lambda order: "-".join(map(NAMES.get, order))
)
def test_any_order(machine, order):
    for package in order:
        assert machine.module_state() == "absent"
        machine.install(package)
    assert machine.module_state() == "matching"
    assert "/extra/peermem.ko" in machine.symbols().report["modules"][0]["path"]
    linked = (machine.root / "var/log/weak-modules").read_text()
    assert "nvidia.ko" in linked and "peermem" not in linked


def test_one_transaction_then_upgrades_and_removals_of_the_providers(machine):
    output = machine.install(OURS, GPU, RDMA)
    assert output.count("building the module") == 1 and "another sync" not in output
    for upgrade in (RDMA_UPGRADE, GPU_UPGRADE):
        before = machine.symbols().report["symbols"]
        machine.install(upgrade)
        assert [s["crc"] for s in machine.symbols().report["symbols"]] != [s["crc"] for s in before]
        assert machine.module_state() == "matching"
    for provider in (RDMA, GPU):
        machine.remove(provider)
        assert machine.module_state() == "absent"
        machine.install(provider)
        assert machine.module_state() == "matching"


def test_a_precompiled_driver_and_a_provider_in_weak_updates(machine):
    machine.install(RDMA)
    modules = f"/lib/modules/{machine.release}"
    machine.root.run(
        *("sh", "-ec"),
        f"""mkdir -p /lib/modules/older/extra {modules}/weak-updates
        mv {modules}/extra/ib_peer_core.ko* /lib/modules/older/extra
        ln -s /lib/modules/older/extra/* {modules}/weak-updates; depmod {machine.release}""",
    )
    machine.install(OURS)
    assert machine.module_state() == "absent"
    machine.install(rhel.PRECOMPILED_GPU)
    # Our module was built against the stripped file, whose CRCs kmod's tools cannot read.
    machine.root.run("cp", rhel.UNSTRIPPED_GPU, f"{modules}/extra/drivers/video/nvidia")
    assert machine.module_state() == "matching"
    machine.remove(rhel.PRECOMPILED_GPU)
    assert machine.module_state() == "absent"


def test_a_second_kernel_comes_and_goes(machine):
    second = (machine.root / "lab/second-release").read_text()
    machine.install(OURS, GPU, RDMA)
    machine.install(rhel.SECOND_KERNEL)
    assert machine.module_state() == machine.module_state(second) == "matching"

    # Without a transaction, only the plug-in can have built it.
    machine.root.run("sh", "-c", f"rm /lib/modules/{second}/extra/peermem.ko*")
    machine.root.run("kernel-install", "add", second, f"/lib/modules/{second}/vmlinuz")
    assert machine.module_state(second) == "matching"

    machine.remove(rhel.SECOND_KERNEL)
    assert machine.module_state() == "matching"
    assert [name for name in machine.files() if second in name] == []
    assert not (machine.root / f"var/lib/peermem/kernels/{second}").exists()


def test_a_failing_build_fails_no_transaction(machine):
    machine.install(OURS, GPU, RDMA)
    source = machine.source() / "kmod/main.c"
    source.write_text('#error "planted"\n' + source.read_text())
    assert machine.install(RDMA_UPGRADE).count("the build failed") == 1
    assert "the build failed" in machine.install(rhel.SECOND_KERNEL)
    assert machine.module_state() == "absent"
    assert machine.symbols().outcome == [1, "faulty", "error dkms-build-failed"]
    machine.dnf("reinstall", *machine.rpms(OURS))
    assert machine.module_state() == "matching"


def test_our_own_upgrade_and_removal_leave_nothing(machine):
    machine.install(GPU, RDMA, OURS)
    assert machine.root.run("systemctl", "is-enabled", "peermem") == "enabled\n"
    machine.install(NEXT)
    assert machine.module_state() == "matching"
    assert machine.symbols().report["modules"][0]["version"] == "peermem-9.0.0"
    assert [path.name for path in (machine.root / "usr/src").glob("peermem-*")] == ["peermem-9.0.0"]

    machine.remove("peermem-dkms")
    assert machine.module_state() == "absent"
    assert machine.symbols().report["findings"][0]["fix"][0].endswith("dnf install build/rpm/*.rpm")
    machine.remove("peermem-check")
    assert machine.files() == []


def test_a_removal_keeps_the_records(machine):
    machine.install(OURS)
    machine.root.run("test", "-x", "/usr/libexec/peermem/slurm-health-check")
    for record in [*RECORDS, "var/lib/peermem/history/ports"]:
        machine.root.write(f"/{record}", "")
    machine.dnf("remove", *OURS)
    assert all((machine.root / record).exists() for record in RECORDS)
    assert not (machine.root / "var/lib/peermem/history").exists()


def test_the_remedy_for_missing_headers_installs_them(machine):
    root = machine.root
    machine.install(GPU, RDMA)
    (root / f"lib/modules/{machine.release}/build").unlink()
    machine.install(OURS)
    finding = machine.symbols().report["findings"][0]
    assert finding["id"] == "kernel-headers-missing"
    arguments = shlex.split(finding["fix"][0].split("sudo dnf ")[1])

    # Debian's release has more dashes than rpmbuild allows in a version.
    lenient = "%global _wrong_version_format_terminate_build 0"
    provides = f"Provides: kernel-devel-uname-r = {machine.release}"
    rhel.pack(root, "kernel-devel_1", "%files", f"{lenient}\n{provides}")
    # Only a repository makes dnf look a name up.
    root.run("apt-get", "update")
    root.install("createrepo-c")
    root.run("createrepo_c", rhel.RPMS)
    repository = [f"--repofrompath=lab,{rhel.RPMS}", "--repo=lab", "--nogpgcheck"]
    root.run("dnf", "-y", "--releasever=9", *repository, *arguments)
    assert root.run("rpm", "-q", "kernel-devel").startswith("kernel-devel-1")


def test_the_spec_builds_from_source():
    """With Debian's compiler and libraries in place of RHEL's, and the objects that they have made already."""
    with rhel.rpm_tools().scratch() as root:
        product.copy_compiled_sources(root, "/tmp/peermem")
        reuse = "%make_build cp -r /tmp/peermem/build . && find build -type f -exec touch {} + && make\n"
        root.write("/root/.rpmmacros", reuse)
        version = re.search(r'VERSION="(.*)"', (root / "tmp/peermem/dkms.conf").read_text())[1]
        build = ["env", "-C", "/tmp/peermem", "RPM_OPTIONS=--nodeps", "packaging/rpm/build"]
        tool = root.run(*build, "/tmp/out", version).split()[-2]
        assert "/usr/lib/peermem/libpeermem-bridge.so" in root.run("rpm", "-qlp", tool)
        required = root.run("rpm", "-qRp", tool)
        assert "libre2" in required and "libibverbs" not in required
