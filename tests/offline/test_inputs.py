"""Snapshots, copied trees and lspci's text, whole and damaged."""

import gzip
import json
import os
import re

import forms
import pytest
from tool import lspci, tool
from trees import ISOLATING, server, spark


def faulty_server():
    machine = server(2, roce=True)
    machine["17:02.0"].acs = machine["25:01.0"].acs = ISOLATING
    machine["29:00.0"].now = machine["27:01.0"].now = (1, 8)
    return machine


FAULTS = ["error acs-redirect 0000:17:02.0", "warning pcie-link-downtrained 0000:29:00.0"]


@pytest.fixture
def text_of(tmp_path):
    def decode(machine, *options):
        (tmp_path / "dump").write_text(machine.dump())
        return lspci(tmp_path / "dump", *options)

    return decode


def explain(text):
    return tool("explain", "--json", "-", stdin=text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("options", ["-vvv", "-vv -D", "-vvvnn", "-vvvn", "-vvv -PP", "-xxxx"])
def test_each_form_of_lspci_gives_the_findings_of_the_tree(text_of, options):
    result = explain(text_of(faulty_server(), *options.split()))
    assert (result.status, result.findings) == (1, FAULTS)


def test_pasted_text_reads_the_same(text_of):
    text = text_of(faulty_server(), "-vvv")
    for variant in [
        re.sub(r"(LnkSta:.*)\n\t+", r"\1, ", text.replace(" (downgraded)", "")),
        text.replace("\t", "    ").replace("\n", "\r\n").encode("utf-16"),
        text.replace("\t", "\u00a0 ").encode("utf-8-sig"),
        re.sub(r"(?m)^\t+", "", text.replace("ReqRedir", "\x1b[01;31mReqRedir\x1b[m")),
        f"$ lspci\n{text_of(faulty_server())}$ sudo lspci -vvv\n{text}$ ",
        gzip.compress(text.encode()),
        re.sub(r"(?m)^", "[pod/debug/shell] ", text),
        " ".join(text.split()),
        "NCCL INFO Bootstrap\n" * 20000 + text + "NCCL INFO Bootstrap\n" * 20000,
    ]:
        assert explain(variant).findings == FAULTS


@pytest.mark.parametrize("form", forms.TEXT)
def test_lspci_reads_the_same_in_every_form_of_a_log(text_of, form):
    assert explain(forms.TEXT[form](text_of(faulty_server(), "-vvv"))).findings == FAULTS


def test_two_listings_in_one_paste_are_both_judged(text_of):
    good, bad = text_of(server(2, roce=True), "-vvv"), text_of(faulty_server(), "-vvv")
    for paste in (good + bad, bad + good):
        result = explain(paste)
        assert [finding.split()[1] for finding in result.alarms][0] == "acs-redirect"
        assert result.status == 1


def test_entries_of_lspci_without_their_tree_are_judged(text_of):
    machine = faulty_server()
    entries = [text_of(machine, "-vvv", "-s", address) for address in ("29:00.0", "1a:00.0")]
    result = explain("".join(entries))
    assert (result.status, result.alarms) == (3, [FAULTS[1]])


def test_what_the_text_does_not_show_is_unknown(text_of):
    machine = faulty_server()
    whole = text_of(machine, "-vvv")
    cut = explain(whole[: whole.index("ReqRedir+", whole.index("ACSCtl", whole.index("17:02.0")))])
    assert cut.alarms == [] and "info capture-incomplete -" in cut.findings
    for options, alarms in (([], []), (["-vvv", "-d", "10de:"], [FAULTS[1]])):
        result = explain(text_of(machine, *options))
        assert (result.status, result.alarms, result.report["pairs"]) == (3, alarms, [])
        assert "info capture-incomplete -" in result.findings
    machine.config_bytes = 64
    without_root = explain(text_of(machine, "-vvv"))
    assert (without_root.status, without_root.alarms) == (0, [])
    assert "info acs-unreadable 0000:17:02.0" in without_root.findings


def test_a_spark_and_a_virtual_machine_are_known_from_the_text(text_of):
    assert explain(text_of(spark(), "-vvv")).findings == ["info gpudirect-unsupported 000f:01:00.0"]
    host_bridge = "00:00.0 Host bridge: Red Hat, Inc. QEMU PCIe Host bridge\n\n"
    assert "disable_acs" not in explain(host_bridge + text_of(faulty_server(), "-vvv")).advice


def test_bad_text_is_refused(text_of, tmp_path):
    text = text_of(server(1), "-vvv")
    explain("no lspci here\n").refused("nothing in the input was recognised", 3)
    explain(text.replace("secondary=16", "secondary=15")).refused("form a loop")
    explain(bytes(5000)).refused("binary")
    explain(gzip.compress(b"x" * (65 << 20))).refused("limit of 64 MiB")
    explain(gzip.compress(text.encode())[:-9]).refused("truncated")
    explain(b"x" * (65 << 20)).refused("a line is longer than the limit")
    tool("explain", "/dev/zero").refused("binary")
    (tmp_path / "dump").unlink()
    tool("explain", tmp_path).refused("nothing in the input was recognised", 3)
    tool("--from", tmp_path).refused("directory")
    os.mkfifo(tmp_path / "pipe")
    tool("explain", tmp_path / "pipe", "--timeout", "1").refused("timed out")


def test_a_bad_snapshot_is_refused(tmp_path):
    root = faulty_server().write(tmp_path / "root")
    text = tool("snapshot", "--root", root).output

    def edited(change):
        snapshot = json.loads(text)
        change(snapshot, snapshot["machine"]["devices"]["pci"]["functions"])
        return json.dumps(snapshot)

    for content, words in [
        ("", "it is empty"),
        (text[: len(text) // 2], "truncated"),
        ("<topology/>", "it is not a snapshot"),
        ('{"a": 1}', "not a peermem-check snapshot"),
        ('{"a":' + "[" * 100000, "nested deeper"),
        ("{" + " " * (33 << 20), "the limit is 32 MiB"),
        (tool("--json", "--root", root).output, "a report, not a snapshot"),
        (edited(lambda file, pci: file.update(format_version=2)), "needs a newer peermem-check"),
        (edited(lambda file, pci: pci[0].update(parent=pci[1]["address"])), "form a loop"),
        (edited(lambda file, pci: pci.pop(0)), "the bridge above"),
        (edited(lambda file, pci: pci[0].update(vendor=70000)), "functions.vendor is not"),
    ]:
        tool("--from", "-", stdin=content.encode()).refused(words)


def test_a_bad_tree_is_refused_or_judged(tmp_path):
    tool("--root", tmp_path).refused("has no sys directory")
    root = server(1).write(tmp_path)
    devices = root / "sys/bus/pci/devices"
    (devices / "0000:77:00.0").symlink_to("0000:77:00.0")
    (devices / "0000:17:01.0/config").unlink()
    os.mkfifo(devices / "0000:17:01.0/config")
    assert tool("--json", "--root", root).findings == ["info acs-unreadable 0000:17:01.0"]
    (devices / "0000:15:01.0").unlink()
    (devices / "0000:19:00.0/0000:15:01.0").mkdir()
    (devices / "0000:15:01.0").symlink_to("0000:19:00.0/0000:15:01.0")
    tool("--root", root).refused("form a loop")


def test_snapshots_and_markdown_name_no_machine(tmp_path):
    machine = server(3, roce=True)
    machine.ports["mlx5_1"].ip = "192.168.0.42"
    machine.ports["mlx5_1"].interface = "enxa088c23b71e4"
    machine.environment = {
        "NCCL_SOCKET_IFNAME": "enxa088",
        "NCCL_IB_GID_INDEX": "1",
        "NCCL_COMM_ID": "larch17:99",
        "TOKEN": "secret",
    }
    root = machine.write(tmp_path)
    telling = re.compile("larch17|192\\.168|203\\.0\\.113|a088|a288|c2ff|secret")
    for arguments in (["snapshot"], ["--format", "markdown"]):
        assert not telling.search(tool(*arguments, "--root", root).output)
        assert "192.168.0." in tool(*arguments, "--root", root, "--no-redact").output
    again = tool("--json", "--from", "-", stdin=tool("snapshot", "--root", root).output.encode())
    assert [finding.split()[1] for finding in again.findings] == ["gid-index-wrong"] * 3 + [
        "subnet-shared"
    ]
