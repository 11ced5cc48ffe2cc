"""Scripts written for the first release, and the files that it stored, keep working."""

import json
import shutil

import pytest
from promises import INTERFACE, STORED, assert_gauges_kept, assert_keys_kept, keys_of
from tool import tool


def run(words):
    return tool(*(word.replace("STORED", str(STORED)) for word in words.split()))


@pytest.mark.parametrize("command", INTERFACE["options"])
def test_options(command):
    """What is wrong last is refused first only if all before it was understood."""
    for option in INTERFACE["options"][command]:
        run(f"{command} {option} --unheard-of").refused("was not expected: --unheard-of")


def test_finding_ids():
    assert (
        run(f"--from STORED/snapshot.json --ignore {','.join(INTERFACE['finding ids'])}").status
        == 3
    )


def test_exit_codes():
    assert {words: run(words).status for words in INTERFACE["exit codes"]} == INTERFACE[
        "exit codes"
    ]


def test_json_keys_and_gauges():
    for command in INTERFACE["json"]:
        if "STORED" in command:
            assert_keys_kept(command, run(f"{command} --json").report)
    command = "--from STORED/snapshot.json"
    assert_gauges_kept(command, run(f"{command} --format prometheus").output)


def test_its_snapshot_opens_whole():
    stored = json.loads((STORED / "snapshot.json").read_text())["machine"]
    again = run("snapshot --no-redact --from STORED/snapshot.json").report["machine"]

    def has_all_of(old, new):
        if isinstance(old, dict):
            return all(has_all_of(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(has_all_of, old, new))
        return old == new

    assert len(keys_of(stored)) > 200 and has_all_of(stored, again)


def test_its_hold_and_sync_record_open(tmp_path):
    shutil.copytree(STORED / "state", tmp_path / "var/lib/peermem")
    (kernel,) = (path.name for path in (STORED / "state/kernels").iterdir())
    for name in (
        "sys/kernel/any",
        f"lib/modules/{kernel}/modules.dep",
        f"lib/modules/{kernel}/modules.order",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "proc/sys/kernel").mkdir(parents=True)
    (tmp_path / "proc/sys/kernel/osrelease").write_text(kernel)
    machine = tool("snapshot", "--no-redact", "--root", tmp_path).report["machine"]
    record = json.loads((STORED / "state/kernels" / kernel).read_text())
    assert machine["settings"]["on_hold"]
    assert {"version": 1, **machine["tree"]["last_sync"]} == record
