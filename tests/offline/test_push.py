"""Which build runs on HOST, and how it gets there. The remote shell is a script that stays on this machine."""

import io
import os
import signal
import subprocess
import tarfile
import time

import pytest
from tool import PROGRAM, Result

THIS_BUILD = f'exec {PROGRAM} "$@"'
ANOTHER_BUILD = "echo 'peermem-protocol 0.3.0+another Hello {}'"
# A release from before builds had names. It exits when its input ends.
UNNAMED_BUILD = """echo '{"peermem-protocol":1}'; cat >/dev/null"""
NOTE_THE_MODE = 'stat -c %a "$(dirname "$0")" >"$TMPDIR/../mode"'


class Host:
    """Its PATH has the system's commands and those that a test installs, but no peermem-check."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "tmp").mkdir()
        (folder / "bin").mkdir()
        for (
            name
        ) in "sh cat chmod dirname gzip head mktemp rm stat tar timeout touch true uname".split():
            (folder / "bin" / name).symlink_to(f"/bin/{name}")
        self.log_in_with('exec "$@"')

    def install(self, name, script):
        path = self.folder / "bin" / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def log_in_with(self, script, name="rsh"):
        start = f'shift; echo "$1" >>{self.folder}/commands; export PATH={self.folder}/bin TMPDIR={self.folder}/tmp'
        self.shell = self.install(name, f"{start}\n{script}")

    def tarball_of(self, text):
        path = self.folder / "portable.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            member = tarfile.TarInfo("peermem-check-1/peermem-check")
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
        return path

    def start(self, *options, command="transfer"):
        argv = [PROGRAM, command, "far", "--rsh", self.shell, "--json", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, text=True, start_new_session=True, **pipes)

    def run(self, *options, **settings):
        tool = self.start(*options, **settings)
        output, complaint = tool.communicate(timeout=300)
        assert self.leftovers() == []
        return Result(tool.returncode, output, complaint)

    def leftovers(self):
        return list((self.folder / "tmp").iterdir())

    def commands(self):
        return (self.folder / "commands").read_text().split()


@pytest.fixture
def far(tmp_path):
    return Host(tmp_path)


def has_answered(result):
    return result.report["far"]["kernel"] == os.uname().release


def why_unreachable(result):
    finding = result.report["findings"][0]
    assert (result.status, finding["id"], finding["subject"]) == (1, "peer-unreachable", "far")
    return finding["evidence"][0]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "installed",
    [
        ANOTHER_BUILD,
        pytest.param(UNNAMED_BUILD, marks=pytest.mark.full),
        pytest.param("exit 2", marks=pytest.mark.full),
    ],
    ids=["another", "unnamed", "broken"],
)
def test_this_build_is_sent_to_a_host_that_has_another(far, installed):
    far.install("peermem-check", installed)
    far.log_in_with('echo Welcome; printf "no newline"; exec "$@"')
    assert has_answered(far.run())
    assert far.commands()[-1].startswith(f"{far.folder}/tmp/peermem.")


@pytest.mark.full
def test_a_named_agent_of_another_build_is_replaced_with_a_note(far):
    result = far.run("--agent", far.install("mine", UNNAMED_BUILD))
    assert has_answered(result) and "bin/mine on far is another build" in result.complaint


def test_a_named_agent_that_is_missing_is_reported(far):
    assert "/opt/none: not found" in why_unreachable(far.run("--agent", "/opt/none"))
    assert far.commands() == ["/opt/none"]


def test_a_key_that_is_restricted_to_the_agent_needs_this_build(far):
    far.log_in_with("exec peermem-check agent")
    far.install("peermem-check", THIS_BUILD)
    assert has_answered(far.run())
    assert set(far.commands()) == {"peermem-check"}
    far.install("peermem-check", ANOTHER_BUILD)
    assert "install that build there if the login is restricted" in why_unreachable(far.run())


def test_another_processor_needs_a_tarball(far):
    far.install("uname", "echo riscv64")
    result = far.run()
    result.refused("its processor is riscv64", status=3)
    assert "--push-tarball" in result.report["error"]["next"]

    tarball = far.tarball_of(f"#!/bin/sh\n{NOTE_THE_MODE}\n{THIS_BUILD}")
    assert has_answered(far.run("--push-tarball", tarball))
    assert (far.folder / "mode").read_text() == "700\n"


def test_it_is_removed_after_a_kill(far):
    agent = (
        f'{PROGRAM} agent </dev/null; read -r hello && touch "$TMPDIR/../started"; cat >/dev/null'
    )
    tool = far.start("--push-tarball", far.tarball_of(f"#!/bin/sh\n{agent}"))
    wait_until((far.folder / "started").exists)
    assert far.leftovers()
    tool.send_signal(signal.SIGKILL)
    tool.communicate()
    wait_until(lambda: not far.leftovers())


@pytest.mark.parametrize(
    "text, status, words",
    [("\x7fELF\0", 3, "does not run there"), (f"#!/bin/sh\n{ANOTHER_BUILD}", 2, "same sources")],
    ids=["unrunnable", "other-sources"],
)
def test_a_tarball_that_is_not_this_build_is_refused(far, text, status, words):
    far.run("--push-tarball", far.tarball_of(text)).refused(words, status)


def test_what_cannot_be_unpacked_is_refused(far):
    far.run("--push-tarball", __file__).refused("not compressed with gzip")
    far.install("tar", "echo 'tar: No space left on device' >&2; exit 2")
    far.run("--push-tarball", far.tarball_of("")).refused("No space left on device", status=3)
    far.install("mktemp", "exit 1")
    far.run().refused("no temporary directory there is writable", status=3)


def test_a_login_that_must_ask_is_refused_without_a_terminal(far):
    far.log_in_with("echo 'far: Permission denied (password).' >&2; exit 255", name="ssh")
    assert "Permission denied (password). (there is no terminal" in why_unreachable(far.run())
    assert len(far.commands()) == 1
    far.run(command="fix").refused("there is no terminal", status=3)
