"""Stops one rank of `cluster` under a real launcher."""

import json
import shlex

# A rank has begun to send heartbeats by the time that it starts its worker.
RANK_IS_RUNNING = "until busybox pidof peermem-worker >/dev/null; do sleep 0.2; done; sleep 3"
STOP_THE_RANK = f"{RANK_IS_RUNNING}; kill -STOP $(busybox pidof peermem-check)"


def with_stopped_rank(host, command):
    """The limit is far below the default --timeout."""
    return f"ssh {host} {shlex.quote(STOP_THE_RANK)} & timeout 240 {command}"


def assert_names_lost_rank(step, host):
    assert step.status not in (0, 124) and step.output.count('"schema"') == 1
    (lost,) = [it for it in step.report["findings"] if it["id"] == "peer-unreachable"]
    assert f"rank {host.removeprefix('node')} on {host} stopped answering" in json.dumps(lost)
    assert step.report["verdict"] == "faulty"
