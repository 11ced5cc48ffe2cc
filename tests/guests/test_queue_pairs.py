"""The count of queue pairs in use, against a real kernel and iproute2."""

import json

import pytest
from steps import AS_NOBODY, in_scenario


@pytest.mark.full
def test_queue_pairs_are_counted_as_rdma_resource_counts_them():
    steps = in_scenario(
        "healthy",
        hold="""ib_write_bw -q 7 -D 600 >/dev/null 2>&1 &
            until ss -ltn | grep -q :18515; do sleep 0.2; done
            ib_write_bw -q 7 -D 600 127.0.0.1 >/dev/null 2>&1 &
            until [ "$(rdma resource show qp | wc -l)" -ge 15 ]; do sleep 0.2; done""",
        ours=f"{AS_NOBODY} peermem-check snapshot",
        theirs="rdma -j resource",
        limit="ibv_devinfo -v | awk '$1 == \"max_qp:\" { print $2 }'",
    )
    (port,) = steps["ours"].report["machine"]["ports"]["items"]
    (device,) = json.loads(steps["theirs"].succeeded())
    assert port["queue_pairs"] == {"in_use": device["qp"], "limit": int(steps["limit"].succeeded())}
