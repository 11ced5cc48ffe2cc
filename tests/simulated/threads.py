"""For `make test-threads`: the worker under ThreadSanitizer, on good and on failing transfers."""

import pytest
from lab import host
from servers import behaving, roce
from tool import PROGRAM
from trees import given


@pytest.fixture
def watched(tmp_path):
    """The fakes play the adapter, whose DMA is ordered by means that the sanitizer cannot see."""
    assert "__tsan_init" in host.execute("nm", "-D", PROGRAM.with_name("peermem-worker"))
    (tmp_path / "suppressions").write_text("called_from_lib:libsimulated.so\n")
    options = f"log_path={tmp_path}/race:suppressions={tmp_path}/suppressions"
    yield lambda machine: given(machine, TSAN_OPTIONS=options)
    assert "".join(report.read_text() for report in tmp_path.glob("race*")) == ""


@pytest.mark.parametrize("hosts", [[1], [1, 2]], ids=["loopback", "two-machines"])
def test_every_operation_on_several_queues(simulate, watched, hosts):
    simulation = simulate(*(watched(roce(2, number)) for number in hosts))
    for options in (["--op", "write,read,send", "--queues", "3"], ["--latency"]):
        result = simulation.transfer(*options, duration="1")
        assert {it["status"] for it in result.report["transfers"]} == {"ok"}


@pytest.mark.parametrize(
    "fault, finding", [("corrupts", "data-mismatch"), ("blocks", "p2p-path-blocked")]
)
def test_streams_that_fail_or_are_abandoned(simulate, watched, fault, finding):
    faulty = behaving(roce(2, 2), "mlx5_1", **{fault: 1})
    result = simulate(watched(roce(2, 1)), watched(faulty)).transfer("--queues", "3")
    assert f"error {finding}" in result.outcome[1]


def test_nccl(simulate, watched):
    assert simulate(watched(roce(2))).nccl().outcome == ["gpudirect"]
