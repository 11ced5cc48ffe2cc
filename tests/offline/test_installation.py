"""The Makefile's targets and the packages' removal scripts, on a scratch directory."""

import os
import re
import shutil
import subprocess

import pytest
from lab import host

RECORDS = ["failed-proofs", "hold", "undo"]
SPEC = (host.CHECKOUT / "packaging/rpm/peermem.spec").read_text()
# Refuses the two uses that uutils' install gets wrong.
INSTALL = f"""#!/bin/sh
for word; do case $word in -D | /dev/stdin) exit 1 ;; esac; done
exec {shutil.which("install")} "$@"
"""


def make(*arguments, path=None):
    # Without the flags of the make that runs the tests.
    environment = {"PATH": f"{path}:{os.environ['PATH']}" if path else os.environ["PATH"]}
    command = ["make", "-s", "-C", host.CHECKOUT, *arguments]
    return subprocess.run(command, env=environment, umask=0o077, capture_output=True, text=True)


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def postrm(package, action):
    return (host.CHECKOUT / f"packaging/debian/{package}.postrm").read_text(), action


def postun(options):
    return re.search(f"^%postun{options}\n(.*?)^%", SPEC, re.S | re.M)[1], "0"


REMOVALS = {
    "apt remove": [postrm("peermem-dkms", "remove"), postrm("peermem-check", "remove")],
    "apt purge of the module": [postrm("peermem-dkms", "purge")],
    "dnf remove": [postun(" -n peermem-dkms"), postun("")],
}


def state_with(root, names):
    state = root / "var/lib/peermem"
    (state / "kernels").mkdir(parents=True)
    for name in ["kernels/6.8.0", "sync.lock", *names]:
        (state / name).touch()
    return state


def run_scripts(scripts, state):
    for script, argument in scripts:
        moved = script.replace("/var/lib/peermem", '"$STATE"')
        subprocess.run(["sh", "-c", moved, "script", argument], env={"STATE": state}, check=True)


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_removal_keeps_the_records_that_are_still_true(tmp_path, removal):
    state = state_with(tmp_path, [*RECORDS, "history"])
    run_scripts(REMOVALS[removal], state)
    keeps_the_tool = removal == "apt purge of the module"
    assert set(os.listdir(state)) == {*RECORDS, *["history"] * keeps_the_tool}


def test_an_upgrade_keeps_the_history(tmp_path):
    state = state_with(tmp_path, ["history"])
    run_scripts([postrm("peermem-check", "upgrade"), (postun("")[0], "1")], state)
    assert (state / "history").exists()


def test_a_purge_or_a_removal_without_records_leaves_nothing(tmp_path):
    run_scripts([postrm("peermem-check", "purge")], state_with(tmp_path, [*RECORDS, "history"]))
    assert os.listdir(tmp_path / "var/lib") == []
    for removal in ("apt remove", "dnf remove"):
        run_scripts(REMOVALS[removal], state_with(tmp_path, ["fix.lock", "proofs.lock", "history"]))
        assert os.listdir(tmp_path / "var/lib") == []


def test_make_uninstall_also_keeps_the_history_since_an_upgrade_begins_with_it(tmp_path):
    state = state_with(tmp_path, [*RECORDS, "history"])
    assert make("uninstall", f"DESTDIR={tmp_path}").returncode == 0
    assert set(os.listdir(state)) == {*RECORDS, "history"}


def test_make_install_twice_without_gnu_install(tmp_path):
    root = tmp_path / "root"
    (root / "usr/lib").mkdir(parents=True)
    (root / "lib").symlink_to("usr/lib")
    program(tmp_path / "install", INSTALL)
    for name in ("peermem-check", "peermem-worker", "libpeermem-bridge.so"):
        (tmp_path / name).touch()
    for _ in range(2):
        done = make("-o", "all", "install", f"BUILD={tmp_path}", f"DESTDIR={root}", path=tmp_path)
        assert done.returncode == 0, done.stderr
    assert (
        "/usr/local/bin/peermem-check" in (root / "usr/lib/modprobe.d/50-peermem.conf").read_text()
    )
    paths = ["lib/modprobe.d", "lib/modprobe.d/50-peermem.conf", "usr/local/bin/peermem-check"]
    assert [(root / it).stat().st_mode & 0o777 for it in paths] == [0o755, 0o644, 0o755]
    health_check = root / "usr/local/libexec/peermem/slurm-health-check"
    assert health_check.stat().st_mode & 0o777 == 0o755
    assert make("uninstall", f"DESTDIR={root}").returncode == 0 and not health_check.exists()


@pytest.mark.parametrize(
    "apt, check, succeeds",
    [(0, 0, True), (0, 3, True), (0, 1, False), (0, 2, False), (100, 0, False)],
)
def test_make_setup_fails_only_for_a_fault(tmp_path, apt, check, succeeds):
    sudo = program(
        tmp_path / "sudo", f'#!/bin/sh\n[ "$1" = apt-get ] && exit {apt}\nexit {check}\n'
    )
    done = make("-o", "deb", "setup", f"SUDO={sudo}")
    assert (done.returncode == 0, done.stderr == "") == (succeeds, succeeds)


def test_the_packages_changelogs_have_every_word_of_ours():
    ours = (host.CHECKOUT / "CHANGELOG.md").read_text()
    version = re.search(r'PACKAGE_VERSION="(.*)"', (host.CHECKOUT / "dkms.conf").read_text())[1]
    items = [
        item.replace("`", "").split() for item in re.findall(r"^- (.*(?:\n  .*)*)", ours, re.M)
    ]
    for form, heading in [("deb", f"peermem ({version}) "), ("rpm", f" - {version}-1")]:
        convert = [host.CHECKOUT / "packaging/convert-changelog", form]
        text = subprocess.run(
            convert, input=ours, text=True, capture_output=True, check=True
        ).stdout
        assert heading in text.splitlines()[0]
        if form == "rpm":
            assert "%" not in text.replace("%%", "")
            text = text.replace("%%", "%")
        assert [item for item in items if " ".join(item) not in " ".join(text.split())] == []
