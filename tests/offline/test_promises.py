"""Scripts written for earlier releases, and the files that they stored, keep working."""

import json
import re
import shutil

import pytest
from promises import INTERFACE, SECOND, SECOND_INTERFACE, STORED, gauges_of, keys_of
from tool import tool

RELEASES = ["0.1.0", "0.2.0"]
each_release = pytest.mark.parametrize("interface", [INTERFACE, SECOND_INTERFACE], ids=RELEASES)


def run(words):
    return tool(*(word.replace("STORED", str(STORED)) for word in words.split()))


@pytest.mark.parametrize("command", INTERFACE["options"])
def test_options(command):
    """What is wrong last is refused first only if all before it was understood."""
    for option in INTERFACE["options"][command]:
        run(f"{command} {option} --unheard-of").refused("was not expected: --unheard-of")


@pytest.mark.parametrize("command", SECOND_INTERFACE["options"])
def test_options_of_the_second_release(command):
    declared = re.findall(r"^ +(?:-\w, ?)?(--[\w-]+)", run(f"{command} --help").output, re.M)
    assert set(SECOND_INTERFACE["options"][command]) - set(declared) == set()


@each_release
def test_finding_ids(interface):
    ids = ",".join(interface["finding ids"])
    assert run(f"--from STORED/snapshot.json --ignore {ids}").status == 3


@each_release
def test_exit_codes(interface):
    expected = interface["exit codes"]
    assert {words: run(words).status for words in expected} == expected


@each_release
def test_json_keys_and_gauges(interface):
    for command, keys in interface["json"].items():
        if "STORED" in command:
            assert set(keys) - keys_of(run(f"{command} --json").report) == set(), command
    for command, gauges in interface["gauges"].items():
        if "STORED" in command:
            assert set(gauges) - gauges_of(run(f"{command} --format prometheus").output) == set()


@pytest.mark.parametrize("folder", [STORED, SECOND], ids=RELEASES)
def test_a_snapshot_opens_whole(folder):
    stored = json.loads((folder / "snapshot.json").read_text())["machine"]
    again = tool("snapshot", "--no-redact", "--from", folder / "snapshot.json").report["machine"]
    # Other keys have taken the place of these two.
    assert stored["platform"].pop("is_container") == (again["platform"]["container"] != "none")
    assert stored["platform"].pop("is_ubuntu") == (
        again["platform"]["image_distribution"] == "ubuntu"
    )

    def has_all_of(old, new):
        if isinstance(old, dict):
            return all(has_all_of(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(has_all_of, old, new))
        return old == new

    assert len(keys_of(stored)) > 200 and has_all_of(stored, again)


def test_the_hold_the_sync_record_and_the_failed_proofs_open(tmp_path):
    shutil.copytree(STORED / "state", tmp_path / "var/lib/peermem")
    shutil.copy(SECOND / "failed-proofs", tmp_path / "var/lib/peermem")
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
    assert (
        machine["proofs"]["failures"]
        == json.loads((SECOND / "failed-proofs").read_text())["failures"]
    )
    assert {"version": 1, **machine["tree"]["last_sync"]} == record
