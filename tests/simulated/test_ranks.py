"""Ranks of `cluster` that are lost, slow or without root."""

import json
import shlex
import signal
import time

import pytest
from servers import behaving, roce
from simulator import ENTER, START_RANKS
from tool import PROGRAM

WITHOUT_ROOT = ["setpriv", "--securebits=+noroot", "--bounding-set=-all", "--inh-caps=-all"]
# The rounds have begun by then.
FENCE = 6
full = pytest.mark.full


def three_nodes(simulate, change=lambda machine: machine):
    return simulate(roce(1, 1), change(roce(1, 2)), roce(1, 3))


def launch(nodes, mishaps, *options, meanwhile=":", variables=""):
    """Like a launcher, this ends all ranks once one has failed. `ranks` has their process ids."""
    lines = ["ranks="]
    for rank in range(nodes.size):
        mishap = f"SIMULATED_MISHAP='{mishaps[rank]}'" if rank in mishaps else ""
        lines += [f'{variables} {mishap} PMIX_RANK={rank} "$0" node{rank} "$@" & ranks+=" $!"']
    lines += [meanwhile, "status=0; while ((status == 0)); do wait -n; status=$?; done"]
    # The last wait finds no process if all ranks have passed.
    lines += ["((status != 127)) || status=0"]
    lines += ["kill -KILL $ranks 2>/dev/null; exit $status"]
    arguments = ["cluster", "--duration", "0.02", "--json", *options]
    return nodes.start("bash", "-c", "\n".join(lines), ENTER, PROGRAM, *arguments)


def lost_rank(report):
    (finding,) = [it for it in report["findings"] if it["id"] == "peer-unreachable"]
    return finding["evidence"], [node["host"] for node in report["nodes"] if node["faulty"]]


@full
@pytest.mark.parametrize("rank, fence", [(1, FENCE), (0, FENCE), (2, 2)])
def test_a_stopped_rank_is_named_within_seconds(simulate, rank, fence):
    started = time.monotonic()
    result = launch(three_nodes(simulate), {rank: f"{fence} {signal.SIGSTOP:d} 0"})
    assert time.monotonic() - started < 60 and result.status == 1
    evidence = f"rank {rank} on node{rank} stopped answering for 10 s"
    assert lost_rank(result.report) == ([evidence], [f"node{rank}"])


@full
def test_no_other_rank_replaces_the_report(simulate, tmp_path):
    nodes = three_nodes(simulate)
    file = tmp_path / "report.json"
    # This launcher lets the surviving ranks run to their end.
    result = launch(nodes, {1: f"{FENCE} {signal.SIGKILL:d} 0"}, "-o", file, meanwhile="wait; exit")
    assert result.output == "" and result.complaint.count("see the report") == 1
    assert lost_rank(json.loads(file.read_text()))[1] == ["node1"]


@full
def test_a_rank_0_that_wakes_up_too_late_writes_no_second_report(simulate):
    wake_up = "set -- $ranks; wait $2; kill -CONT $1; wait $1; kill $3; exit 1"
    result = launch(three_nodes(simulate), {0: f"{FENCE} {signal.SIGSTOP:d} 0"}, meanwhile=wake_up)
    assert lost_rank(result.report)[1] == ["node0"]


@full
@pytest.mark.parametrize("variables", ["", "SIMULATED_FIREWALL=1"])
@pytest.mark.parametrize("rank", [0, 1])
def test_a_slow_rank_is_not_lost(simulate, rank, variables):
    result = launch(three_nodes(simulate), {rank: f"{FENCE} 0 14"}, variables=variables)
    assert (result.status, result.outcome) == (0, ["gpudirect"])


@full
def test_a_suspended_job_is_not_lost(simulate):
    suspend = """until [ -e "$SIMULATED_PMIX/0.fence4" ]; do sleep 0.1; done
        for rank in $ranks; do kill -STOP $rank; sleep 1; done; sleep 12
        for rank in $ranks; do kill -CONT $rank; sleep 3; done"""
    result = launch(three_nodes(simulate), {2: f"{FENCE} 0 30"}, meanwhile=suspend)
    assert (result.status, result.outcome) == (0, ["gpudirect"])


def test_only_rank_0_reports_a_usage_error(simulate):
    result = three_nodes(simulate).cluster("--size", "large")
    assert result.status == 2 and result.complaint.count("--size") == 3
    assert "--size" in json.dumps(result.report)


def recording_commands(result):
    fixes = [line for line in result.advice.splitlines() if "Record the failure" in line]
    return {line.split(": ")[-1] for line in fixes}


@pytest.mark.parametrize(
    "command",
    ["check", pytest.param("cluster", marks=full), pytest.param("transfer", marks=full)],
)
def test_a_users_report_gives_the_command_that_records_wrong_bytes(simulate, command):
    nodes = three_nodes(simulate, lambda it: behaving(it, "mlx5_0", corrupts=1))
    (nodes.folder / "node1/var/lib/peermem").chmod(0o555)
    tool = [*WITHOUT_ROOT, PROGRAM]
    quickly = ["--duration", "0.02"]
    line = {
        "cluster": ["sh", "-c", START_RANKS, ENTER, *tool, "cluster", *quickly],
        "check": [ENTER, "node1", *tool],
        "transfer": [ENTER, "node1", *tool, "transfer", *quickly],
    }[command]
    (advised,) = recording_commands(nodes.start(*line, "--json"))
    passive = [ENTER, "node1", PROGRAM, "--passive", "--json"]
    assert nodes.start(*passive).status == 0
    sudo, name, *arguments = shlex.split(advised)
    assert (sudo, name) == ("sudo", "peermem-check")
    as_root = nodes.start(ENTER, "node1", PROGRAM, *arguments, *quickly, "--json")
    assert (as_root.status, recording_commands(as_root)) == (1, set())
    assert "error proof-failed" in " ".join(nodes.start(*passive).findings)


@full
def test_the_command_for_a_remote_machine_names_it(simulate):
    nodes = simulate(roce(1, 1), behaving(roce(1, 2), "mlx5_0", corrupts=1))
    # The simulated wire needs both ends to have the same privileges, so this keeps root from storing.
    (nodes.folder / "node1/var/lib/peermem/proofs.lock").mkdir()
    assert "as root on node1: sudo peermem-check transfer --path" in nodes.transfer().advice
