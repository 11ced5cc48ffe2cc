"""A report destroys nothing and exposes nothing, and no option is ignored in silence."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import host
from promises import STORED
from tool import PROGRAM, tool

JUDGE = ["--from", STORED / "snapshot.json"]
LOG = host.CHECKOUT / "tests/logs/memlock/mpirun-reg-mr-enomem.log"


def in_shell(script, *arguments):
    done = subprocess.run(
        ["sh", "-c", script, PROGRAM, *arguments], capture_output=True, text=True, timeout=120
    )
    return done.returncode, done.stdout


def test_a_file_keeps_its_mode_its_owner_and_its_neighbours(tmp_path):
    report, neighbour = tmp_path / "r.txt", tmp_path / "r.txt.new"
    neighbour.write_text("mine")
    report.touch(0o600)
    # Only root can give a file away.
    owner = os.getuid() or 65534
    os.chown(report, owner, -1)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: tool(*JUDGE, "-o", report).status, range(16))) == {1}
    assert report.read_text() == tool(*JUDGE).output
    assert (report.stat().st_mode & 0o777, report.stat().st_uid) == (0o600, owner)
    assert neighbour.read_text() == "mine" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "command",
    [
        'explain "$1"',
        'explain --json "$1.link"',
        'explain - <"$1"',
        '--json --from "$1"',
        'explain --json "$1" --x',
    ],
)
def test_an_input_is_never_replaced(tmp_path, command):
    log = tmp_path / "job.log"
    log.write_bytes(LOG.read_bytes())
    (tmp_path / "job.log.link").symlink_to(log)
    assert in_shell(f'"$0" {command} -o "$1"', log)[0] == 2
    assert log.read_bytes() == LOG.read_bytes()


def test_an_input_after_a_usage_error_is_not_replaced(tmp_path):
    log = tmp_path / "job.log"
    log.write_text("mine")
    assert tool("explain", "--json", "-o", log, "--no-redact=0", log).status == 2
    assert log.read_text() == "mine"


@pytest.mark.parametrize(
    "command", ["--passive -o", "--passive --json -o", "snapshot -o", "nccl --log", "--x --json -o"]
)
def test_no_directory_is_created(tmp_path, command):
    result = tool(*command.split(), tmp_path / "a/b/c.txt")
    result.refused("not expected" if "--x" in command else "its directory does not exist")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/7 7>>"])
def test_a_stream_is_written_where_it_stands(tmp_path, output):
    (tmp_path / "all.log").write_text("before\n")
    assert in_shell(f'"$0" "$1" "$2" -o {output}"$3"', *JUDGE, tmp_path / "all.log")[0] == 1
    assert (tmp_path / "all.log").read_text() == "before\n" + tool(*JUDGE).output


def test_a_fifo_is_awaited_until_the_deadline(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    tool(*JUDGE, "-o", tmp_path / "pipe", "--timeout", "1").refused("nothing read", 3)
    late_reader = '"$0" "$1" "$2" -o "$3" & sleep 1; cat "$3"'
    assert in_shell(late_reader, *JUDGE, tmp_path / "pipe")[1] == tool(*JUDGE).output


def test_closed_streams_change_nothing():
    usual = in_shell('"$0" --passive')
    assert "Verdict" in usual[1]
    assert in_shell('"$0" --passive <&-') == in_shell('"$0" --passive 2>&-') == usual
    assert in_shell('"$0" --passive >&-')[0] == 3


def test_markdown_of_a_log_names_no_host_user_address_or_token(tmp_path):
    log = tmp_path / "alice-on-gpu17.log"
    log.write_text(
        "+ HF_TOKEN=hf_FAKEFAKEFAKEFAKE0123 PASSWORD=hunter2 /home/alice/venv/bin/python: "
        "error while loading shared libraries: libnccl.so.2\n"
        "gpu17.acme-corp.example:402:455 [0] transport/net_ib.cc:839 NCCL WARN NET/IB : Got completion from peer "
        "203.0.113.8<41733> with error 12, opcode 1, len 0, vendor err 129 localGid ::ffff:203.0.113.7\n"
    )
    telling = re.compile(r"FAKE|hunter|alice|gpu17|acme|203\.0|113")
    text = tool("explain", log, "--format", "markdown").output
    assert not telling.search(text)
    assert "file1:1:" in text and "libnccl.so.2" in text and "with error 12" in text
    assert (
        len(
            set(telling.findall(tool("explain", log, "--format", "markdown", "--no-redact").output))
        )
        == 7
    )


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.full)])
def test_redaction_changes_no_finding_of_any_log(step):
    def headings(*arguments):
        return re.findall(r"(?m)^#.*", tool("explain", "--format", "markdown", *arguments).output)

    for log in sorted(host.CHECKOUT.glob("tests/logs/*/*.log"))[::step]:
        assert headings(log) == headings(log, "--no-redact")
