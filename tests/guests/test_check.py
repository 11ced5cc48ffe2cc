"""peermem-check on machines that lack something, or that hang."""

import pytest
from steps import AS_NOBODY, CLIENT_IS_LOADED, CORRUPT, HOLD, NO_DMA_BUF, in_scenario

CHECK = "peermem-check --json"
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
GPU = "/sys/kernel/debug/gpu"


def without(path, command):
    return f"mv {path} /hidden; trap 'mv /hidden {path}' EXIT; {command}"


def once_held(point):
    return f"until [ $(cat {GPU}/{point}/hold) = 2 ]; do sleep 0.1; done"


def test_missing_parts():
    steps = in_scenario(
        "healthy",
        no_libcuda=without(f"{LIBRARIES}/libcuda.so.1", CHECK),
        hidden_gpu=f"CUDA_VISIBLE_DEVICES= {CHECK}",
        no_libibverbs=without(f"{LIBRARIES}/libibverbs.so.1", CHECK),
        no_provider=without("/etc/libibverbs.d/rxe.driver", CHECK),
        no_node=f"mount -t tmpfs none /dev/infiniband; trap 'umount /dev/infiniband' EXIT; {CHECK}",
        unknown_gpu="peermem-check --gpu 7",
        unknown_nic="peermem-check --nic mlx5_9",
        port_down=f"ip link set rdma0 down; {CHECK}",
        no_adapter=f"rdma link delete rxe0; {CHECK}",
        loaded=CLIENT_IS_LOADED,
    )
    assert (
        steps["no_libcuda"].outcome
        == steps["hidden_gpu"].outcome
        == [3, "unproven", "warning no-gpu"]
    )
    assert "libcuda.so.1 is missing" in steps["no_libcuda"].report["findings"][0]["summary"]
    for name in ("no_libibverbs", "no_provider"):
        assert steps[name].outcome == [1, "faulty", "error verbs-provider-missing"]
    assert steps["no_node"].outcome == [3, "unproven", "warning rdma-device-inaccessible"]
    for name in ("unknown_gpu", "unknown_nic"):
        assert (steps[name].status, steps[name].output.count("\n")) == (2, 1)
    assert steps["port_down"].outcome == [1, "faulty", "error port-down"]
    assert steps["no_adapter"].outcome == [3, "unproven", "warning no-rdma-device"]
    assert steps["loaded"].status == 1


@pytest.mark.full
def test_permissions_and_limits():
    steps = in_scenario(
        "healthy",
        by_dma_buf=f"{AS_NOBODY} {CHECK}",
        check=f"{NO_DMA_BUF}; {AS_NOBODY} {CHECK}",
        load=f"{AS_NOBODY} peermem-check load",
        sync=f"{AS_NOBODY} peermem-check sync",
        passive=f"{CHECK} --passive",
        calls=f"cat {GPU}/get_pages/calls",
        root_loads="peermem-check load",
        unload=f"{AS_NOBODY} peermem-check unload",
        loaded=f"{AS_NOBODY} {CHECK}",
        memlock=f"ulimit -l 64; {AS_NOBODY} {CHECK}",
        bar1=f"echo 8 >{GPU}/bar1_pages; {CHECK}",
    )
    assert steps["by_dma_buf"].outcome == [0, "gpudirect", "warning peermem-not-loaded"]
    assert steps["check"].outcome == [3, "unproven", "warning peermem-not-loaded"]
    for name in ("load", "sync", "unload"):
        assert steps[name].status == 3
        assert steps[name].output.endswith(f"sudo peermem-check {name}\n")
    assert steps["passive"].outcome == [1, "faulty", "error peermem-not-loaded"]
    assert (steps["passive"].report["transfers"], steps["calls"].succeeded()) == ([], "0")
    assert steps["loaded"].outcome == [0, "gpudirect"]
    assert steps["memlock"].outcome == [1, "faulty", "error memlock"]
    assert steps["bar1"].outcome == [1, "faulty", "error bar1-too-small"]


def test_modules_that_do_not_belong_together():
    driver = "/lib/modules/$(uname -r)/updates/lab/nvidia.ko"
    steps = in_scenario(
        "healthy",
        bad_option="""echo 'options peermem peerdirect_support=7' >/etc/modprobe.d/bad.conf
            trap 'rm /etc/modprobe.d/bad.conf' EXIT; peermem-check load --json""",
        busy=f"exec 9</dev/nvidia-uvm; {CHECK} 9<&-; exit $?",
        named=f"exec 9</dev/nvidia-uvm; {CHECK} --gpu 0000:00:04.0 --nic rxe0 9<&-; exit $?",
        stock_mlx5=f"modprobe mlx5_ib; {CHECK} --passive",
        replaced=f"""printf '\\4\\0\\0\\0\\4\\0\\0\\0\\3\\0\\0\\0GNU\\0new!' >/tmp/note
            objcopy --update-section .note.gnu.build-id=/tmp/note {driver}; {CHECK} --passive""",
    )
    assert steps["bad_option"].outcome == [1, "faulty", "error peermem-not-loaded"]
    assert (
        "peermem: peerdirect_support=7 is invalid; use 0 or 1"
        in steps["bad_option"].report["findings"][0]["evidence"]
    )
    assert steps["busy"].outcome == [3, "unproven", "warning gpu-busy"]
    assert steps["named"].outcome == [0, "gpudirect"]
    assert steps["stock_mlx5"].findings == ["warning ib-core-no-peer-api"]
    assert steps["stock_mlx5"].report["findings"][0]["subject"] == "mlx5_ib"
    assert steps["replaced"].findings == ["warning reload-needed"]


@pytest.mark.full
def test_a_worker_that_cannot_be_killed_is_given_up_and_its_call_named():
    steps = in_scenario(
        "healthy",
        # Were the pipe to stay open, or the tool to wait for its worker, this would never end.
        check=f"set -o pipefail; {NO_DMA_BUF}; echo 1 >{GPU}/get_pages/hold; {CHECK} | cat",
        worker="ps -C peermem-worker -o stat=",
        in_use="peermem-check unload --json",
        freed=f"echo 0 >{GPU}/get_pages/hold; while pgrep -r D,R peermem-worker; do :; done",
        unload="peermem-check unload",
    )
    assert steps["check"].outcome == [
        1,
        "faulty",
        "error peermem-deadlock",
        "warning peermem-still-loaded",
    ]
    assert steps["check"].report["transfers"][-1]["status"] == "timeout"
    assert steps["check"].report["transfers"][-1]["detail"] == "ibv_reg_mr_iova2 did not return"
    assert steps["worker"].output.startswith("D")
    assert steps["in_use"].outcome == [1, "faulty", "error peermem-still-loaded"]
    assert steps["unload"].succeeded() == "The peermem module is unloaded."


STATE = f"echo state $(ls -d /sys/module/nvidia_peermem {HOLD} /var/lib/peermem/failed-proofs 2>/dev/null)"


def state_after(step):
    return [path.rpartition("/")[2] for path in step.output.rpartition("state")[2].split()]


def signalled_in_a_slow_call(signal):
    return f"""set -m; ulimit -c 0; echo 1 >{GPU}/copy/hold; peermem-check & {once_held("copy")}
        {CLIENT_IS_LOADED}; kill -{signal} $!; sleep 1; echo 0 >{GPU}/copy/hold
        wait -f $! || echo "status $?"; {STATE}"""


def test_a_proof_passes_fails_or_is_not_finished():
    passive = "peermem-check --passive"
    steps = in_scenario(
        "healthy",
        INT=signalled_in_a_slow_call("INT"),
        QUIT=signalled_in_a_slow_call("QUIT"),
        # The call is held for as long as the tool has time.
        no_time=f"""echo 1 >{GPU}/copy/hold; {CHECK} --timeout 5 --require peer-memory & sleep 7
            echo 0 >{GPU}/copy/hold; wait $! || echo "status $?"; {STATE}""",
        no_memory="peermem-check transfer --json --size 64M --queues 16",
        no_files=f"ulimit -n 8; {CHECK}",
        failed=f"peermem-check load; {CORRUPT.format(1)}; {CHECK} || :; {CORRUPT.format(0)}; {STATE}",
        remembered=f"{AS_NOBODY} {passive} --json <&- 2>&-",
        gauge=f"{passive} --format prometheus",
        passed=f"{CHECK}; {STATE}",
        in_a_transfer=f"""{CORRUPT.format(1)}; peermem-check transfer --path dma-buf --duration 0.01 >/dev/null || :
            {passive} --json""",
        typo="echo prefer=mine >/etc/peermem.conf; peermem-check unload; peermem-check load",
        same_parameter="peermem-check load persistent_api_support=1",
        other_parameter="peermem-check load --json persistent_api_support=0",
    )
    for name, status in (("INT", 130), ("QUIT", 131)):
        assert f"status {status}" in steps[name].output
        assert "interrupted; our module had not been proved, and was unloaded" in steps[name].output
        assert state_after(steps[name]) == []
    assert (
        steps["no_time"].report["verdict"] == "unproven" and "status 3" in steps["no_time"].output
    )
    assert not any(name.startswith("error") for name in steps["no_time"].findings)
    assert state_after(steps["no_time"]) == []
    assert steps["no_memory"].outcome == [3, "unproven", "warning path-unproven"]
    assert "buffers need 4 GiB" in steps["no_memory"].output
    assert steps["no_files"].status == 3 and "limit on open files is 8" in steps["no_files"].output

    assert steps["failed"].findings == ["error data-mismatch"]
    assert state_after(steps["failed"]) == ["nvidia_peermem", "failed-proofs", "hold"]
    for name in ("remembered", "in_a_transfer"):
        assert steps[name].outcome == [1, "faulty", "error proof-failed"]
    assert 'peermem_finding{id="proof-failed",severity="error"' in steps["gauge"].output
    assert steps["passed"].outcome == [0, "gpudirect"]
    assert state_after(steps["passed"]) == ["nvidia_peermem"]

    steps["typo"].succeeded()
    steps["same_parameter"].succeeded()
    assert steps["other_parameter"].outcome == [1, "faulty", "error reload-needed"]


@pytest.mark.full
def test_waiting_is_no_fault():
    def suspended(whom):
        return f"""echo 1 >{GPU}/copy/hold; {CHECK} & {once_held("copy")}
            pkill -STOP {whom}; echo 0 >{GPU}/copy/hold; sleep 45; pkill -CONT {whom}; wait -f $!"""

    steps = in_scenario(
        "healthy",
        tool=suspended("peermem-check"),
        both=suspended("peermem-"),
        sweep=f"""set -m; for delay in 0 0.02 0.05 0.08 0.12 0.16 0.2 0.3; do
                peermem-check unload; peermem-check & until [ -e {HOLD} ]; do sleep 0.005; done
                sleep $delay; kill -INT $! || :; wait -f $! || :; test ! -e {HOLD}
            done""",
    )
    assert steps["tool"].outcome == [0, "gpudirect"]
    assert steps["both"].outcome in ([0, "gpudirect"], [3, "unproven", "warning path-unproven"])
    steps["sweep"].succeeded()
