"""--push, with `env -u HOST` as a remote shell that stays on this machine."""

import io
import json
import os
import signal
import subprocess
import tarfile
import time

import pytest
from tool import PROGRAM

# It passes for the tool, and leaves word of where it was put.
STAND_IN = """#!/bin/sh
stat -c '%a' "$(dirname "$0")" >"$TMPDIR/../mode"
[ "$1" = --version ] || {pause}
exec {program} "$@"
"""


def tarball_of(folder, text):
    path = folder / "portable.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo("peermem-check-1/peermem-check")
        member.size, member.mode = len(text), 0o755
        archive.addfile(member, io.BytesIO(text.encode()))
    return path


def start(folder, *options):
    (folder / "tmp").mkdir()
    argv = [PROGRAM, "transfer", "far", "--rsh=env -u", "--json", *options]
    environment = {**os.environ, "TMPDIR": str(folder / "tmp")}
    return subprocess.Popen(argv, env=environment, stdout=subprocess.PIPE)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_it_runs_from_a_private_directory_that_is_then_removed(tmp_path):
    tarball = tarball_of(tmp_path, STAND_IN.format(program=PROGRAM, pause=":"))
    report = json.loads(start(tmp_path, "--push-tarball", tarball).communicate()[0])
    assert report["far"]["kernel"] == os.uname().release
    assert ((tmp_path / "mode").read_text(), list((tmp_path / "tmp").iterdir())) == ("700\n", [])


def test_it_is_removed_after_a_kill(tmp_path):
    pause = '{ touch "$TMPDIR/../started"; cat >/dev/null; exit; }'
    tool = start(
        tmp_path,
        "--push-tarball",
        tarball_of(tmp_path, STAND_IN.format(program="true", pause=pause)),
    )
    wait_until((tmp_path / "started").exists)
    assert list((tmp_path / "tmp").iterdir())
    tool.send_signal(signal.SIGKILL)
    tool.communicate()
    wait_until(lambda: not list((tmp_path / "tmp").iterdir()))


@pytest.mark.parametrize(
    "options, status, words",
    [
        (lambda folder: ["--push"], 2, "not a portable build"),
        (lambda folder: ["--push-tarball", __file__], 2, "not compressed with gzip"),
        (
            lambda folder: ["--push-tarball", tarball_of(folder, "\x7fELF\0")],
            3,
            "could not be pushed",
        ),
    ],
)
def test_what_cannot_be_pushed(tmp_path, options, status, words):
    tool = start(tmp_path, *options(tmp_path))
    assert words in json.loads(tool.communicate()[0])["error"]["cause"]
    assert (tool.returncode, list((tmp_path / "tmp").iterdir())) == (status, [])
