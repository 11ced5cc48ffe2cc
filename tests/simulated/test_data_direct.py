"""GB200 with ConnectX-8, where jobs reach the GPU through a second PCI function."""

import sys

import pytest
from servers import GB200_PAIRS, behaving, gb200
from simulator import ENTER, FAKES
from tool import PROGRAM
from trees import given

REGISTER_THROUGH_THE_BRIDGE = """
from ctypes import *
cuda, program = CDLL("libcuda.so.1"), CDLL(None)
CDLL("libmlx5.so.1")
for name in "ibv_open_device ibv_alloc_pd ibv_reg_mr".split():
    getattr(program, name).restype = c_void_p
program.ibv_get_device_list.restype = POINTER(c_void_p)
device = program.ibv_get_device_list(byref(c_int()))[0]
domain = c_void_p(program.ibv_alloc_pd(c_void_p(program.ibv_open_device(c_void_p(device)))))
for gpu in (1, 0):
    context, memory = c_void_p(), c_void_p()
    cuda.cuDevicePrimaryCtxRetain(byref(context), gpu), cuda.cuCtxSetCurrent(context)
    cuda.cuMemAlloc_v2(byref(memory), c_size_t(1 << 20))
    region = program.ibv_reg_mr(domain, c_void_p(memory.value + 100), c_size_t(5000), 7)
    address, length = (c_size_t * 4).from_address(region)[2:]
    print(address - memory.value, length)
"""


def registered(simulation):
    return {line.split()[1] for line in simulation.calls if line.startswith("register")}


def test_the_check_pairs_by_it_and_proves_it(simulate):
    simulation = simulate(gb200())
    result = simulation.check()
    assert result.pairs() == GB200_PAIRS
    assert registered(simulation) == {"host", "peer-memory", "data-direct"}
    assert result.outcome == ["gpudirect"]
    assert all(it["data_direct"] == (it["path"] == "dma-buf") for it in result.report["transfers"])
    assert {pair["expected_gbps"] for pair in result.report["pairs"]} == {794}
    assert "went through Data Direct" in simulation.run().text


def test_management_devices_are_no_findings(simulate):
    assert "smi" not in simulate(gb200()).check("--passive").output


def test_each_path_between_two_machines_has_its_own_ceiling(simulate):
    result = simulate(gb200(), gb200()).transfer("--path", "peer-memory,dma-buf")
    assert (result.expected("dma-buf"), result.expected("peer-memory")) == ({794}, {452})
    assert all(it["data_direct"] and it["far"]["data_direct"] for it in result.transfers("dma-buf"))
    assert result.outcome == ["gpudirect"]


def test_a_cluster_uses_it(simulate):
    simulation = simulate(gb200(), gb200())
    result = simulation.cluster()
    assert "dma-buf" not in registered(simulation)
    assert result.outcome == ["gpudirect"]
    rails = [rail for node in result.report["nodes"] for rail in node["rails"]]
    assert [(rail["data_direct"], round(rail["expected_gbps"])) for rail in rails] == [
        (True, 794)
    ] * 8


@pytest.mark.parametrize("lacking", ["libmlx5", "CUDA"])
def test_where_it_cannot_be_tested_nothing_is_proved(simulate, lacking):
    machine = behaving(gb200(), "gpus", maps_for_pcie=int(lacking != "CUDA"))
    result = simulate(machine, has_mlx5=lacking != "libmlx5").check()
    assert sorted(result.outcome) == ["unproven"] + [
        f"warning path-unproven mlx5_{n}:1" for n in range(4)
    ]
    assert (result.status, "Data Direct was not tested" in result.output) == (3, True)
    assert {it["status"] for it in result.transfers("dma-buf")} == {"ok"}


def test_one_end_without_it_keeps_two_machines_unproven(simulate):
    result = simulate(gb200(), behaving(gb200(), "gpus", maps_for_pcie=0)).transfer(
        "--path", "dma-buf", "--nic", "mlx5_0", "--gpu", "1"
    )
    assert result.outcome == ["unproven", "warning path-unproven node1:mlx5_0:1"]


def test_a_refused_mapping_is_a_fault_although_peer_memory_works(simulate):
    result = simulate(behaving(gb200(), "mlx5_2", data_direct_gpu=9)).check()
    assert result.outcome == ["faulty", "error dma-buf-unavailable 0019:06:00.0/mlx5_2"]


def test_jobs_that_are_told_not_to_use_it(simulate):
    simulation = simulate(given(gb200(), NCCL_IB_DATA_DIRECT="0"))
    assert simulation.check().outcome == ["gpudirect"]
    assert registered(simulation) == {"host", "peer-memory", "dma-buf"}


def test_the_bridge_uses_it_for_the_gpu_beside_it(simulate):
    machine = given(gb200(), LD_PRELOAD=f"{PROGRAM.with_name('libpeermem-bridge.so')} {FAKES}")
    del machine.files["sys/module/nvidia_peermem/version"]
    simulation = simulate(machine)
    result = simulation.start(ENTER, "node0", sys.executable, "-c", REGISTER_THROUGH_THE_BRIDGE)
    assert result.output == "100 5000\n" * 2
    assert [line.split()[1] for line in simulation.calls if "register" in line] == [
        "data-direct",
        "dma-buf",
    ]


def test_every_plane_is_tested(simulate):
    result = simulate(gb200(planes=10)).transfer("--path", "dma-buf", "--size", "1K")
    assert len(result.pairs()) == 40
    assert result.outcome == ["gpudirect"]


@pytest.mark.full
def test_rails_past_the_limit_keep_a_run_unproven(simulate):
    result = simulate(gb200(planes=17)).transfer("--path", "dma-buf", "--size", "1K")
    assert (result.outcome[0], len(result.outcome[1:]), len(result.pairs())) == ("unproven", 4, 64)
    assert "at most 64 rails" in result.output
