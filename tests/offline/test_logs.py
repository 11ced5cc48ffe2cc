"""`explain` on logs, as a user runs it. The cases themselves are in the unit tests."""

import lzma
import subprocess

from lab import host
from markdown_it import MarkdownIt
from tool import tool

LOGS = host.CHECKOUT / "tests/logs"


def test_exit_codes():
    assert tool("explain", LOGS / "healthy/ok-spark-gdr0.log").status == 0
    blocked = LOGS / "p2p-path-blocked/torchrun-status4.log"
    result = tool("explain", blocked)
    assert result.status == 1 and f"evidence: {blocked}:4: [default0]:spruce7" in result.output
    ignored = ["--ignore", "p2p-path-blocked,flush-secondary-error"]
    assert tool("explain", blocked, *ignored).status == 0
    unknown = tool("explain", "--json", "-", stdin=b"h:1:2 [0] NCCL WARN something new\n")
    assert (unknown.status, unknown.findings) == (3, ["warning log-unexplained log"])


def test_xz_and_zstd():
    text = (LOGS / "memlock/mpirun-reg-mr-enomem.log").read_bytes() * 400
    for packed in (lzma.compress(text), subprocess.check_output(["zstd"], input=text)):
        assert (
            tool("explain", "--json", "-", stdin=packed * 2).findings[0].startswith("error memlock")
        )


def test_log_text_stays_text():
    hostile = b'\x1b]0;title\x07\x1b[2J\x9b ``` <img src=x> ~~~ "}\\ NCCL WARN Call to ibv_reg_mr failed \xff\x08\n'
    for form in ("text", "json", "markdown", "prometheus"):
        output = tool("explain", "--no-redact", "--format", form, "-", stdin=hostile).output
        assert all(letter == "\n" or " " <= letter <= "~" for letter in output)
        if form == "markdown":
            assert "<img" in output and "<img" not in MarkdownIt().render(output)
    assert (
        '"}\\ NCCL WARN'
        in tool("explain", "--json", "-", stdin=hostile).report["findings"][0]["evidence"][0]
    )
