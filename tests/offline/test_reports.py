"""The tree, and the other forms of a report, read back by other people's parsers."""

import re

from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families
from tool import tool
from trees import ISOLATING, server, spark

HOSTILE = "\x1b[2J```\n# x\n<img src=x>\"\\ $(reboot)'```` \u202e"


def test_the_tree_marks_the_faulty_hop(tmp_path):
    machine = server(1)
    machine["17:02.0"].acs = ISOLATING
    machine["19:00.0"].now = (1, 16)
    result = tool("topo", "--root", machine.write(tmp_path))
    assert result.status == 1
    assert result.output.partition("\n\n")[2].startswith(
        """\
pci0000:15                NUMA 0
`- 0000:15:01.0           root port                           ACS off
   `- 0000:16:00.0        switch     Gen5 x16
      |- 0000:17:01.0     port                                ACS off
      |  `- 0000:19:00.0  GPU        Gen5 x16 (idle at Gen1)  BAR1 128 GiB
      `- 0000:17:02.0     port                                ACS on  <== acs-redirect
         `- 0000:1a:00.0  adapter    Gen5 x16                 mlx5_0

GPU           Adapter   Distance  ACS        Expected  Limited by
0000:19:00.0  mlx5_0:1  PIX       redirects  397 Gb/s  the 400 Gb/s port
"""
    )


def test_a_sparks_two_halves_add_up(tmp_path):
    text = tool("topo", "--root", spark().write(tmp_path)).output
    assert (text.count("113 Gb/s"), text.count("196 Gb/s"), text.count("Gen1")) == (2, 1, 0)


def test_an_info_takes_one_line_of_text_unless_verbose_is_given(tmp_path):
    root = ["--root", spark().write(tmp_path)]
    hint = "Register pinned host memory"
    short = tool(*root).output
    assert re.search(
        r"(?m)^info: gpudirect-unsupported .*: A GB10 .* no GPUDirect RDMA\.\n(?!  [a-zA-Z])", short
    )
    assert "--verbose" in short and hint not in short
    for options in (["--verbose"], ["--json"], ["--format", "markdown"]):
        assert hint in tool(*root, *options).output


def test_json_has_the_first_line_and_the_next_step_of_every_report(tmp_path):
    root = server(1).write(tmp_path)
    for arguments in (["--root", root], ["topo", "--root", root], ["--passive"]):
        text, conclusion = tool(*arguments).output, tool(*arguments, "--json").report["conclusion"]
        assert text.startswith(conclusion["headline"] + "\n")
        assert f"Next step: {conclusion['next']}" in " ".join(text.split())
    refusal = tool("--from", tmp_path / "none", "--json").report
    assert refusal["conclusion"] == {
        "headline": refusal["error"]["cause"],
        "next": refusal["error"]["next"],
    }


def test_sixteen_redirecting_bridges_are_told_once(tmp_path):
    machine = server(8)
    for function in machine.functions.values():
        function.acs = None if function.acs is None else ISOLATING
    text = tool("--root", machine.write(tmp_path)).output
    assert text.count("error: acs-redirect") == text.count("disable_acs_redir") == 1
    assert text.endswith("Next: sudo peermem-check fix --acs\n")


def hostile_tree(folder):
    machine = server(1, roce=True)
    machine.environment["NCCL_IB_HCA"] = machine.files["proc/sys/kernel/osrelease"] = HOSTILE
    machine.ports["mlx5_0"].mtu = 1500
    machine.ports["mlx5_0"].interface = "a;b"
    machine.add_port('x"\\y', None, state="1: DOWN")
    return machine.write(folder)


def test_nothing_breaks_out_of_markdown_or_a_printed_command(tmp_path):
    text = tool("--format", "markdown", "--root", hostile_tree(tmp_path)).output
    tokens = MarkdownIt().parse(text)
    assert {token.type for token in tokens} == {"heading_open", "inline", "heading_close", "fence"}
    assert [token.content for token in tokens if token.type == "inline"][1:] == [
        "error: `hca-selection-wrong`",
        "info: `port-down`",
    ]
    assert "\x1b" not in text
    (tmp_path / "proc/self/environ").unlink()
    assert "sudo ip link set 'a;b' mtu 9000" in tool("--root", tmp_path).output


def samples(text):
    families = text_string_to_metric_families(text)
    return [(s.name, s.labels, s.value) for family in families for s in family.samples]


def test_the_prometheus_file(tmp_path):
    file = tmp_path / "peermem.prom"
    options = ["--format", "prometheus", "-o", file]
    result = tool(*options, "--root", hostile_tree(tmp_path / "root"))
    assert (result.status, result.output) == (1, "")
    found = samples(file.read_text())
    assert ("peermem_verdict", {"verdict": "faulty"}, 1) in found
    assert ("peermem_findings", {"severity": "error"}, 1) in found
    labels = {"id": "port-down", "severity": "info", "subject": 'x"\\y:1'}
    assert ("peermem_finding", labels, 1) in found

    # A run that fails must not leave the last one's figures behind.
    assert tool(*options, "--from", tmp_path / "none").status == 2
    assert ("peermem_exit_code", {}, 2) in samples(file.read_text())


def test_output_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("file")
    tool("--root", server(1).write(tmp_path / "root"), "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and "Verdict" in (tmp_path / "file").read_text()
