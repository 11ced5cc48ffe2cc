"""peermem-check on machines that lack something, or that hang."""

from steps import AS_NOBODY, CLIENT_IS_LOADED, NO_DMA_BUF, in_scenario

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


def test_the_deadline_holds_when_the_worker_cannot_be_killed():
    steps = in_scenario(
        "healthy",
        # Were the pipe to stay open, or the tool to wait for its worker, this would never end.
        check=f"set -o pipefail; {NO_DMA_BUF}; echo 1 >{GPU}/get_pages/hold; {CHECK} --timeout 40 | cat",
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
    assert steps["worker"].output.startswith("D")
    assert steps["in_use"].outcome == [1, "faulty", "error peermem-still-loaded"]
    assert steps["unload"].succeeded() == "Our module is unloaded."


def test_an_interrupted_check_takes_back_its_load():
    steps = in_scenario(
        "healthy",
        interrupted=f"""echo 1 >{GPU}/copy/hold; peermem-check & {once_held("copy")}
            {CLIENT_IS_LOADED}; kill -TERM $!; echo 0 >{GPU}/copy/hold; wait $!""",
        loaded=CLIENT_IS_LOADED,
    )
    assert (steps["interrupted"].status, steps["loaded"].status) == (128 + 15, 1)
