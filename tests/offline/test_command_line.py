"""Usage errors, help, colour, and the files that are generated from the source."""

import os
import pty
import re
import shlex
import subprocess

import pytest
from lab import host
from promises import STORED
from tool import PROGRAM, tool

SNAPSHOT = STORED / "snapshot.json"
COMMANDS = "transfer cluster explain topo fix symbols sync load unload snapshot run".split()


@pytest.mark.parametrize(
    "arguments",
    ["--frobnicate", "frobnicate", "--timeout 0", "--timeout x", "--require nvlink", "sync --gpu 0"]
    + [
        "--passive --require host",
        "--expect gpus",
        "--ignore nothing",
        "fix --acs --undo",
        "transfer --size 1G",
        "transfer --op fetch",
        "help frobnicate",
        "--passive topo",
        "transfer --mtu 1500",
        "transfer --duration 9 --timeout 9",
        "transfer --rsh ssh",
        "transfer a;b",
        "cluster --op read,send",
        "symbols --kernel 9.9",
        "symbols --kernel ../modules",
        # These options would have no effect.
        "snapshot --format markdown",
        "run --json true",
        "run -o F true",
        "run --timeout 5 true",
        "load --hook --json",
    ],
)
def test_wrong_usage_gets_one_line(arguments):
    result = tool(*arguments.split())
    assert (result.status, result.output, result.complaint.count("\n")) == (2, "", 1)
    assert result.complaint.startswith("peermem-check: ")


def test_a_usage_error_names_its_cause():
    tool("explian", "job.log").refused("there is no command 'explian'")
    tool("--frobnicate").refused("not expected: --frobnicate")
    tool("--gpu", "0", "sync").refused("--gpu cannot be used with sync")
    assert tool("transfer", "--size", "0", "--json").report["error"]["cause"].endswith("for --size")


def test_options_may_come_before_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    after = tool("topo", "--json", "--from", SNAPSHOT, "--ignore", "acs-redirect")
    assert after.status == 0
    assert tool("--json", f"--from={SNAPSHOT}", "--ignore", "acs-redirect", "topo") == after
    # A value is no command, even if it is spelled like one.
    assert tool("-o", "sync", "--from", SNAPSHOT, "topo").status == 1
    assert (tmp_path / "sync").read_text().startswith("FAIL: ")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_that_parse_and_the_options_that_bash_completes(command):
    text = tool("help", *command.split()).output
    assert text == tool(*command.split(), "--help").output
    examples = re.findall(r"(?m)^  (?!#).*peermem-check(.*)", text.partition("Examples:")[2])
    assert examples
    for example in examples:
        words = shlex.split(example.partition(" -- ")[0]) + ["true"] * (command == "run")
        assert not command or words[0] == command
        tool(*words, "--unheard-of").refused("not expected: --unheard-of")
    script = """source "$1"; COMP_WORDS=(peermem-check $0 --); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _peermem_check; echo "${COMPREPLY[@]}" """
    completion = host.CHECKOUT / "packaging/completions/peermem-check.bash"
    offered = host.execute("bash", "-c", script, command, completion).split()
    assert set(offered) == set(re.findall(r"(?m)^  (?:-.,)?(--[a-z-]+)", text))


def test_the_generated_files_are_current(tmp_path):
    host.execute(PROGRAM.with_name("docgen"), tmp_path)
    generated = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(generated) == 5
    for path in generated:
        assert (tmp_path / path).read_text() == (host.CHECKOUT / path).read_text(), "run: make docs"


@pytest.mark.parametrize(
    "environment, is_coloured",
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_is_only_for_a_terminal(environment, is_coloured):
    reader, terminal = pty.openpty()
    subprocess.run([PROGRAM, "--from", SNAPSHOT], stdout=terminal, env=environment, timeout=60)
    first_bytes = os.read(reader, 20)
    os.close(reader)
    os.close(terminal)
    assert first_bytes.startswith(b"\x1b[1;31mFAIL\x1b[0m: " if is_coloured else b"FAIL: ")
    assert "\x1b" not in tool("--from", SNAPSHOT).output


def test_the_layer_check_catches_each_kind_of_violation(tmp_path):
    for path, line in {
        "rules/a.cpp": '#include "report/report.hpp"',
        "rules/b.cpp": "finding.severity = Severity::info;",
        "commands/c.cpp": '#include "worker/memory.hpp"',
        "explain/d.cpp": '"sudo apt install x"',
        "report/writers/e.cpp": '#include "topology/ceiling.hpp"',
        "report/fine.cpp": '#include "topology/ceiling.hpp"',
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(line)
    done = subprocess.run(
        [host.CHECKOUT / "scripts/check-layers", tmp_path], capture_output=True, text=True
    )
    assert (done.returncode, sorted(re.findall(r"(\w+)\.cpp:1:", done.stderr))) == (
        1,
        list("abcde"),
    )
