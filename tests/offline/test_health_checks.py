"""The scripts that schedulers run, with stand-ins for the tool and for scontrol. The lab has the real ones."""

import shutil
import signal
import subprocess
import time

import pytest
from lab import host

CAUSE = "port-down mlx5_3:1: DOWN, Polling"
OURS = f"peermem: {CAUSE}"
DRAIN = ["update", "NodeName=gpu7", "State=DRAIN", f"Reason={OURS}"]
UNDRAIN = ["update", "NodeName=gpu7", "State=UNDRAIN"]
# As Slurm 22.05 prints a node.
RECORD = """NodeName=gpu7 Arch=x86_64 CoresPerSocket=1
   NodeAddr=node0 NodeHostName=node0 Version=22.05.8
   State={state} ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=all
{reason}   Comment=State=IDLE Reason=peermem: no reason
"""


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class SlurmNode:
    """Slurm is in a directory of its own, and a copy of the shell plays slurmd."""

    def __init__(self, root):
        self.root = root
        self.settings = root / "peermem-slurm.conf"
        self.slurmd = root / "slurm/sbin/slurmd"
        self.slurmd.parent.mkdir(parents=True)
        shutil.copy("/bin/sh", self.slurmd)
        self.scontrol = program(
            root / "slurm/bin/scontrol",
            f"""[ "$*" = "show node gpu7" ] && exec cat {root}/record
            printf '%s\\n' "$@" ${{SLURM_CONF:-}} >>{root}/updates""",
        )
        text = (host.CHECKOUT / "packaging/slurm-health-check").read_text()
        text = text.replace("/etc/peermem-slurm.conf", str(self.settings))
        text = text.replace("/proc/uptime", f"{root}/uptime")
        self.script = program(root / "usr/libexec/peermem/slurm-health-check", text)
        self.tool = root / "usr/bin/peermem-check"

    def configure(self, text, mode=0o644):
        self.settings.write_text(text)
        self.settings.chmod(mode)

    def check(self, status, state="IDLE", reason="", uptime=86400, cause=CAUSE):
        """Returns the arguments of the changes that the script has asked for."""
        root = self.root
        line = f"   Reason={reason} [root@2026-01-02T03:04:05]\n" if reason else ""
        files = {"record": RECORD.format(state=state, reason=line), "uptime": f"{uptime}.25 9.00\n"}
        for name, text in {**files, "cause": cause, "updates": "", "options": ""}.items():
            (root / name).write_text(text)
        program(
            self.tool, f"printf '%s\\n' \"$@\" >{root}/options; cat {root}/cause; exit {status}"
        )
        self.run = subprocess.run(
            [self.slurmd, "-c", '"$0"; exit $?', self.script],
            env={"SLURMD_NODENAME": "gpu7"},
            cwd=root,
            capture_output=True,
            text=True,
        )
        self.options = (root / "options").read_text().splitlines()
        return (root / "updates").read_text().splitlines()


@pytest.fixture
def node(tmp_path):
    return SlurmNode(tmp_path)


@pytest.mark.parametrize(
    "state, reason, if_healthy, if_faulty",
    [
        ("IDLE", "", [], DRAIN),
        ("UNKNOWN", "", [], DRAIN),
        ("MIXED+RESERVED", "", [], DRAIN),
        ("IDLE+CLOUD+NOT_RESPONDING+POWERING_UP", "", [], DRAIN),
        ("IDLE+DRAIN", OURS, UNDRAIN, []),
        ("ALLOCATED+DRAIN", "peermem: link-errors mlx5_0:1 [7]", UNDRAIN, DRAIN),
        ("IDLE+DRAIN", "new fan", [], []),
        ("IDLE+DRAIN", f"ticket 12, was {OURS}", [], []),
        ("IDLE+DRAIN", "", [], []),
        ("DOWN+NOT_RESPONDING", "Not responding", [], []),
        ("DOWN+DRAIN", "peermem: earlier", [], []),
        ("IDLE+FAIL", "peermem: earlier", [], []),
        ("MIXED+DRAIN+REBOOT_REQUESTED", "peermem: earlier", [], []),
        ("MIXED+DRAIN+POWER_DOWN", "peermem: earlier", [], []),
        ("IDLE+DRAIN+INVALID_REG", "peermem: earlier", [], []),
    ],
)
def test_it_changes_only_what_is_its_own(node, state, reason, if_healthy, if_faulty):
    for status, expected in enumerate([if_healthy, if_faulty]):
        assert node.check(status, state, reason) == expected
        assert (node.run.returncode, node.run.stderr) == (0, "")


@pytest.mark.parametrize("status", [2, 3, 139])
def test_a_check_without_a_result_neither_drains_nor_resumes(node, status):
    assert node.check(status) == node.check(status, "IDLE+DRAIN", OURS) == []
    assert node.run.returncode == 1 and f"status {status}" in node.run.stderr


def test_a_reboot_is_no_repair(node):
    assert node.check(0, "IDLE+DRAIN", OURS, uptime=45) == []
    assert node.check(1, uptime=45) == DRAIN


def test_settings_and_causes_stay_text(node):
    attack = "$(touch ran) `touch ran` * ; touch ran"
    node.configure(
        f'# Site\r\n  expect = "gpus=8,nics=8"  # all\r\n\nignore=mtu-small:{attack}\n'
        "resume=no\nslurm-conf=/opt/slurm.conf"
    )
    assert node.check(1, cause=attack) == [
        *DRAIN[:3],
        f"Reason=peermem: {attack}",
        "/opt/slurm.conf",
    ]
    assert node.options[0] == "--passive" and not (node.root / "ran").exists()
    assert node.options[-2:] == ["--expect=gpus=8,nics=8", f"--ignore=mtu-small:{attack}"]
    assert node.check(0, "IDLE+DRAIN", OURS) == []


@pytest.mark.parametrize(
    "text, mode",
    [
        ("expcet=gpus=8", 0o644),
        ("output=/etc/passwd", 0o644),
        ("scontrol=scontrol", 0o644),
        ("resume=never", 0o644),
        ("expect=gpus=8", 0o664),
    ],
)
def test_unusable_settings_change_nothing(node, text, mode):
    node.configure(text, mode)
    assert node.check(1) == node.options == []
    assert node.run.returncode == 1 and "peermem-slurm.conf" in node.run.stderr


def test_the_portable_build_and_a_named_scontrol(node):
    node.tool = node.script.with_name("peermem-check")
    node.configure(f"scontrol={node.scontrol.rename(node.root / 'elsewhere')}")
    assert node.check(1) == DRAIN


@pytest.mark.parametrize("behaviour", ["exit 1", "exit 0", "[ $1 = show ] && echo State=IDLE"])
def test_a_failure_of_scontrol_reaches_the_log(node, behaviour):
    program(node.scontrol, behaviour)
    node.check(1)
    assert node.run.returncode == 1 and "scontrol" in node.run.stderr


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("is_full", [False, True])
def test_a_pods_readiness_follows_the_check_alone(tmp_path, status, is_full):
    textfiles, ready = tmp_path / "textfiles", tmp_path / "ready"
    textfiles.mkdir()
    (textfiles / "peermem.prom").write_text("old\n")
    for name in ("prom", "status") if is_full else ():
        (textfiles / f".peermem.{name}.new").symlink_to("/dev/full")
    script = f'[ "${{4:-}}" = -o ] && echo new >"$5"; [ $# = 1 ] && touch done; exit {status}'
    program(tmp_path / "bin/peermem-check", script)
    with subprocess.Popen(
        [host.CHECKOUT / "packaging/image/peermem-watch", "1", textfiles, ready],
        env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"},
        cwd=tmp_path,
        stderr=(tmp_path / "log").open("w"),
    ) as watch:
        deadline = time.monotonic() + 30
        while not (tmp_path / "done").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        seen = ready.exists(), (textfiles / "peermem.prom").read_text()
        watch.send_signal(signal.SIGTERM)
    assert seen == (status == 0, "old\n" if is_full else "new\n")
    assert ("could not be written" in (tmp_path / "log").read_text()) == is_full
    assert list(textfiles.iterdir()) == [] and not ready.exists()
