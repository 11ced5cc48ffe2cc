"""What is made for posting keeps no secret, wherever it stands, and loses none of our own words."""

import json
import random
import re
import string
import subprocess

import pytest
from generated import seeds
from lab import host
from promises import STORED
from tool import tool
from trees import given, server

FOR_POSTING = (["snapshot"], ["--format", "markdown"])
HOST = "larch17"
# Each {} is a secret.
FORMS = [
    "{}",
    "wg-{}",
    "gpu-17 ip_10_77_0_5 {}",
    "^={},{}:1",
    "mlx5_0:1 # {}",
    "3 # {}@{}.example, for 10.77.0.1",
    "{}/topo.xml",
    "/home/{} {}/lib{}.so.1",
    "/etc/{}/{}.conf",
    "pid=7, name={},{}, Ch 00000008",
    "{}_{}={}",
    '"{}" ({}) [{}]',
    "{}\u00e9\u4e2d",
    f"{HOST.upper()}.{{}}.example",
    "fd77:4711::7 a0:88:c2:47:11:e4 {}",
]
TELLING = re.compile(rf"(?i)qz|{HOST}|gpu-17|10[._]77|4711|47:11|u00e9|u4e2d|\u00e9|\u4e2d")
# Models, versions, the names of modules, and text that must have a certain form.
NOT_FREE = re.compile(
    r"\.(pci|gpu|parent|address|kind|readability|gpus\.items\.name|model|board_id|firmware|product|release|kernel"
    r"|built_for_kernel|architecture|version|nccl_versions|build_id|fingerprint|provider_ids|license|holders"
    r"|memory_peers|looked_for|host_name|container|\w+_distribution|(gpus|ports|items|last_sync)\.state"
    r"|device_events\.device)$|\.pci\.|^\.(running|tree)\..*\.name$"
)


def machine_with_every_text():
    file = tool("snapshot", "--no-redact", "--from", STORED / "snapshot.json").report
    machine = file["machine"]
    machine["platform"]["host_name"] = HOST
    machine["job"]["variables"] = {
        name: {"value": "", "origin": ""}
        for name in re.findall(
            r'"([A-Z]+_[A-Z_]+)"',
            (host.CHECKOUT / "userspace/machine/host/job_settings.cpp").read_text(),
        )
    }
    machine["job"]["ignored"] = {"NCCL_NET": ""}
    machine["job"]["topology"] = {"ancestors": {}, "problem": ""}
    machine["tree"]["last_sync"].update(state="failed", log=["", ""])
    record = {"seconds": 1, "text": ""}
    event = {"kind": "xid", "device": "0000:19:00.0", "xid": 79, "count": 1, "last": record}
    machine["device_events"] = [event]
    failure = dict.fromkeys(["nic", "path", "cause", "detail"], "")
    machine["proofs"]["failures"] = [{**failure, "gpu": "0000:19:00.0", "time": 1}]
    bond = {"members": [{"interface": "", "is_up": False}], "balances": True}
    machine["devices"]["rdma"][0]["ports"][0]["bond"] = bond
    return file


def planted(value, key, make_text):
    if isinstance(value, dict):
        return {name: planted(item, f"{key}.{name}", make_text) for name, item in value.items()}
    if isinstance(value, list):
        return [planted(item, key, make_text) for item in value]
    return make_text(key, value) if isinstance(value, str) and not NOT_FREE.search(key) else value


@pytest.mark.parametrize("seed", seeds(2, 4))
def test_no_secret_in_any_text_survives(seed):
    chance = random.Random(seed)
    file = machine_with_every_text()

    def secret():
        letters = "qz" + "".join(chance.choices(string.ascii_lowercase + string.digits, k=4))
        return chance.choice([str.lower, str.upper, str.title])(letters)

    for form in FORMS:
        # Where some texts stay as they were, the rules get further and quote others.
        share = 1 if seed == 0 else 0.4

        def make_text(key, old):
            secrets = [secret() for _ in range(3)]
            return form.format(*secrets) if chance.random() < share else old

        text = json.dumps({**file, "machine": planted(file["machine"], "", make_text)}).encode()
        for arguments in FOR_POSTING:
            result = tool(*arguments, "--from", "-", stdin=text)
            assert result.status != 2, result.complaint
            assert not [line for line in result.output.splitlines() if TELLING.search(line)]
    assert TELLING.search(tool(*FOR_POSTING[1], "--no-redact", "--from", "-", stdin=text).output)


@pytest.mark.parametrize(
    "value, is_wrong",
    [
        ("wg-acme", False),
        ("wg-ac", False),
        ("=wg-acme", False),
        ("=wg-ac", True),
        ("wg-acme2", True),
        ("^wg-ac,eno,rail,lo", True),
        ("^=wg-ac,eno1,rail0,lo", False),
        ("wg-acme # acme", True),
        ("10.77.0.5", True),
        (f"{HOST}.acme.example", True),
    ],
)
def test_an_interface_is_selected_as_before_under_another_name(judge, tmp_path, value, is_wrong):
    machine = given(server(2, roce=True), NCCL_SOCKET_IFNAME=value)
    machine.ports["mlx5_1"].interface = "wg-acme"
    assert ("error socket-ifname-wrong NCCL_SOCKET_IFNAME" in judge(machine).findings) == is_wrong
    for arguments in FOR_POSTING:
        output = tool(*arguments, "--root", machine.write(tmp_path / arguments[-1])).output
        assert not re.search(rf"wg-ac|acme|10\.77|{HOST}", output)


def test_a_comment_in_nccl_conf_goes_and_its_number_stays(judge, tmp_path):
    line = "NCCL_IB_GID_INDEX=1 # alice@example.com, for 10.77.0.1"
    machine = given(server(1, roce=True), {"etc/nccl.conf": line})
    assert "gid-index-wrong" in str(judge(machine).findings)
    job = tool("snapshot", "--root", machine.write(tmp_path)).report["machine"]["job"]
    assert job["variables"]["NCCL_IB_GID_INDEX"]["value"] == "1 # <word-2>, for <address-1>"


def test_every_word_of_our_own_messages_is_listed():
    listed = (host.CHECKOUT / "userspace/machine/own_words.inc").read_text()
    current = subprocess.check_output([host.CHECKOUT / "scripts/list-words"], text=True)
    assert listed == current, "run: scripts/list-words >userspace/machine/own_words.inc"
