"""`nccl` leaves a busy GPU alone, and takes no memory unless there is enough for all of a machine's ranks."""

import pytest
from servers import behaving, dgx_spark, roce
from simulator import ENTER, FAKES
from tool import PROGRAM
from trees import MIB, given

TOO_LITTLE = "There is too little free memory for NCCL's ranks"
CGROUP_FILES = {
    1: ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
    2: ("memory.max", "memory.current", "memory.stat"),
}


def with_nvml(simulation):
    library = simulation.folder / "lib/libnvidia-ml.so.1"
    library.unlink()
    library.symlink_to(FAKES)
    return simulation


def without_adapters(machine):
    machine.ports.clear()
    return machine


def in_a_container(machine, version, limit, used, cached):
    cache = f"{'total_' * (version == 1)}inactive_file {cached * MIB}"
    names = [f"sys/fs/cgroup/{name}" for name in CGROUP_FILES[version]]
    return given(machine, dict(zip(names, (str(limit * MIB), str(used * MIB), cache))))


def assert_refused(simulation, result, headline, evidence=""):
    assert result.status == 3 and headline in " ".join(result.output.split("\n\n")[0].split())
    assert evidence in result.text
    assert simulation.calls["allocate"] == 0


@pytest.mark.parametrize("change", [without_adapters, given])
def test_a_busy_gpu_is_left_alone_unless_it_is_named(simulate, change):
    simulation = with_nvml(simulate(change(behaving(roce(1), "gpus", busy=1))))
    result = simulation.nccl(form="text")
    assert_refused(simulation, result, "Other processes are using every GPU", "gpu-busy")
    assert simulation.calls["create context"] == 0
    assert simulation.nccl("--gpu=0").report["nccl"]["outcome"].startswith("passed")


def test_the_idle_gpus_run_and_the_report_says_that_others_did_not(simulate):
    result = with_nvml(simulate(behaving(roce(3), "gpus", busy=0b010))).nccl()
    assert result.report["nccl"]["ranks"] == 2 and "warning gpu-busy NCCL" in result.findings


@pytest.mark.parametrize("command", ["nccl", "cluster"])
def test_a_busy_gpu_of_another_machine_without_adapters_is_left_alone(simulate, command):
    busy = without_adapters(behaving(roce(1, 2), "gpus", busy=1))
    simulation = with_nvml(simulate(roce(1, 1), busy))
    options = ["--nccl", "--nccl-size=1M"] if command == "cluster" else []
    result = getattr(simulation, command)(*options)
    assert result.report["nccl"]["ranks"] == 0 and "warning gpu-busy NCCL" in result.findings


@pytest.mark.parametrize("library", [with_nvml, lambda simulation: simulation])
def test_two_ranks_that_each_fit_a_gpu_are_refused_together(simulate, library):
    simulation = library(simulate(without_adapters(behaving(roce(1), "gpus", free_mib=2000))))
    result = simulation.nccl(form="text")
    assert_refused(
        simulation, result, TOO_LITTLE, "2 ranks would take 3076 MiB of the memory of GPU"
    )


def test_a_gb10_takes_its_buffers_from_the_system(simulate):
    simulation = simulate(behaving(dgx_spark(), "nccl", lacks_gpudirect=1))
    meminfo = simulation.folder / "meminfo"
    meminfo.write_text(f"MemAvailable: {4370 << 10} kB\n")

    def nccl(size):
        # The mount ends with the simulated machine's namespace.
        script = 'mount --bind "$0" /proc/meminfo && exec "$@"'
        command = [PROGRAM, "nccl", "--duration=0.02", "--size", size]
        return simulation.start(ENTER, "node0", "sh", "-c", script, meminfo, *command)

    assert_refused(simulation, nccl("8M"), TOO_LITTLE, "4384 MiB of system memory")
    assert nccl("1M").status == 0


@pytest.mark.parametrize("version", CGROUP_FILES)
def test_a_container_limit_counts_without_its_page_cache(simulate, version):
    full = simulate(in_a_container(roce(1), version, limit=4096, used=4000, cached=100))
    assert_refused(full, full.nccl(form="text"), TOO_LITTLE, "196 MiB is available")
    roomy = simulate(in_a_container(roce(1), version, limit=4096, used=4000, cached=3000))
    assert roomy.nccl().status == 0
