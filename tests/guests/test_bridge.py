"""The dma-buf bridge, on a kernel that has no peer-memory API."""

import pytest
from steps import NO_DMA_BUF, in_scenario

RUN = "peermem-check run --"
LIBRARY = "/usr/lib/peermem/libpeermem-bridge.so"


def offers_it(step):
    return any(
        f"{RUN} PROGRAM" in fix for finding in step.report["findings"] for fix in finding["fix"]
    )


@pytest.mark.full
def test_a_plain_verbs_program_works_under_run():
    steps = in_scenario(
        "upstream",
        offered="peermem-check --json",
        without="mr-test data",
        data=f"{RUN} mr-test data",
        cycles=f"RDMAV_FORK_SAFE=1 LD_PRELOAD={LIBRARY} mr-test bridge 10000",
        before_cuda=f"PEERMEM_BRIDGE_DEBUG=1 {RUN} mr-test bridge-before-cuda",
        status=f"{RUN} sh -c 'echo $0 $1; exit 7' --json sync",
        missing=f"{RUN} /nonexistent",
        exports=f"nm -D --defined-only {LIBRARY} | awk '$2 == \"T\" {{ print $3 }}'",
        needs=f"objdump -p {LIBRARY} | awk '/NEEDED/ {{ print $2 }}'",
        refused=f"{NO_DMA_BUF}; PEERMEM_BRIDGE_DEBUG=1 {RUN} mr-test data",
        not_offered="peermem-check --json",
    )
    assert offers_it(steps["offered"]) and not offers_it(steps["not_offered"])
    for name in ("without", "refused"):
        assert "registered is 0, not 1 (errno 14)" in steps[name].output
    assert "the adapter's driver refuses its dma-buf (error 95)" in steps["refused"].output
    assert steps["data"].succeeded() == "passed data"
    assert steps["cycles"].succeeded() == "passed bridge"
    assert "not all CUDA device memory" in steps["before_cuda"].succeeded()
    assert (steps["status"].status, steps["status"].output) == (7, "--json sync\n")
    assert steps["missing"].status == 127
    assert steps["exports"].output.split() == [
        "ibv_reg_mr@@IBVERBS_1.1",
        "ibv_reg_mr_ex@@IBVERBS_1.15",
        "ibv_reg_mr_iova@@IBVERBS_1.7",
        "ibv_reg_mr_iova2@@IBVERBS_1.8",
    ]
    assert steps["needs"].output.split() == ["libc.so.6"]
