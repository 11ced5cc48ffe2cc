"""Addresses, ports and routes, as a job gets them."""

import pytest
from servers import behaving, dgx_spark, flat_virtual_machine, macvlan_pod, roce, with_storage_port
from steps import CAPTURES
from trees import changed, given, server

TOPOLOGY = """<system version="1"><!-- The pairs are crossed. --><cpu numaid="0">
  <pci busid="ffff:ff:01.0"><pci busid="0001:00:00.0"/><pci busid="0102:00:00.0"/></pci>
  <pci busid="ffff:ff:02.0"><pci busid="0002:00:00.0"/><pci busid="0101:00:00.0"/></pci>
</cpu></system>"""


def gid_indexes(result):
    return {transfer["route"]["gid_index"] for transfer in result.report["transfers"]}


def two_gpus():
    return flat_virtual_machine(["0001:00:00.0", "0002:00:00.0"], ["0101:00:00.0", "0102:00:00.0"])


@pytest.mark.parametrize("sysfs_hides_them", [True, False])
def test_a_pod_uses_its_own_gids(simulate, sysfs_hides_them):
    result = simulate(macvlan_pod(sysfs_hides_them)).check()
    assert result.outcome == ["gpudirect"]
    assert gid_indexes(result) == {7}


def test_a_pod_without_an_address_on_a_kernel_that_shows_the_hosts(simulate):
    simulation = simulate(roce(1))
    (simulation.folder / "node0/sys/simulated/addresses").write_text("eth0 172.17.0.2\n")
    assert gid_indexes(simulation.check()) == {3}


def test_nccls_gid_index_counts_on_roce_alone(simulate):
    simulation = simulate(given(roce(1), NCCL_IB_GID_INDEX="2"))
    assert gid_indexes(simulation.check()) == gid_indexes(simulation.transfer()) == {2}
    assert gid_indexes(simulation.transfer("--gid-index", "3")) == {3}
    assert simulate(given(server(1), NCCL_IB_GID_INDEX="3")).check().outcome == ["gpudirect"]


def test_nccls_list_of_adapters_narrows_the_rails(simulate):
    simulation = simulate(given(with_storage_port(roce(), 1), NCCL_IB_HCA="^mlx5_0"))
    pairs = {("0000:19:00.0", "mlx5_9"), ("0000:29:00.0", "mlx5_1")}
    assert simulation.check().pairs() == simulation.transfer().pairs() == pairs
    assert "so they were not tested: mlx5_0:1." in simulation.run().text
    assert simulation.check("--nic", "mlx5_0", "--gpu", "0").pairs() == {("0000:19:00.0", "mlx5_0")}


def test_every_port_that_is_named_is_tested(simulate):
    simulation = simulate(server(3))
    named = ("--gpu", "0", "--nic", "mlx5_0,mlx5_2")
    pairs = {("0000:19:00.0", "mlx5_0"), ("0000:19:00.0", "mlx5_2")}
    assert simulation.check(*named).pairs() == simulation.transfer(*named).pairs() == pairs


def test_a_partition_behind_a_hole_is_found_when_asked_for(simulate):
    machine = changed(server(1), "mlx5_0", files={"pkeys/100": "0x8003"})
    result = simulate(machine).transfer("--pkey", "0x8003")
    assert {transfer["route"]["pkey"] for transfer in result.report["transfers"]} == {0x8003}


@pytest.mark.parametrize("place", ["NCCL_TOPO_FILE", "the default"])
def test_a_flat_bus_is_paired_by_the_topology_file(simulate, place):
    named = place == "NCCL_TOPO_FILE"
    machine = given(
        two_gpus(),
        {"run/mine.xml" if named else "run/nvidia-topologyd/virtualTopology.xml": TOPOLOGY},
    )
    result = simulate(given(machine, NCCL_TOPO_FILE="/run/mine.xml") if named else machine).check()
    assert result.pairs() == {("0001:00:00.0", "mlx5_1"), ("0002:00:00.0", "mlx5_0")}
    assert {pair["distance"] for pair in result.report["pairs"]} == {"PIX"}


@pytest.mark.parametrize(
    "text, problem",
    [
        (None, "No such file"),
        (TOPOLOGY[:-9], "not well-formed XML"),
        ("<pci>" * 40 + "</pci>" * 40, "nested more than 32"),
        (" " * 2**20, "over 1 MiB"),
    ],
    ids=["missing", "cut", "deep", "large"],
)
def test_a_bad_topology_file_is_named(simulate, text, problem):
    machine = given(
        two_gpus(), {"run/mine.xml": text} if text else {}, NCCL_TOPO_FILE="/run/mine.xml"
    )
    result = simulate(machine).check()
    assert result.outcome == ["gpudirect", "warning nccl-conf-ignored NCCL_TOPO_FILE"]
    assert problem in result.output


@pytest.mark.captures
def test_azures_real_topology_file(simulate):
    gpus = [f"000{domain}:00:00.0" for domain in "1234bcde"]
    machine = flat_virtual_machine(gpus, [f"010{domain}:00:00.0" for domain in range(8, 0, -1)])
    text = (CAPTURES / "azhpc-images/ndv4-topo.xml").read_text()
    result = simulate(
        given(machine, {"run/topo.xml": text}, NCCL_TOPO_FILE="/run/topo.xml")
    ).check()
    assert result.pairs() == set(zip(gpus, [f"mlx5_{index}" for index in (6, 7, 4, 5, 2, 3, 0, 1)]))


def routed_beside_storage(**first_rail):
    machines = [with_storage_port(roce(2, host, routed=True), host) for host in (1, 2)]
    return [behaving(machine, "mlx5_1", **first_rail) for machine in machines]


ALL_PORTS = "mlx5_0,mlx5_1,mlx5_9"


def test_routed_rails_beside_a_shared_subnet(simulate):
    simulation = simulate(*routed_beside_storage())
    result = simulation.transfer("--path", "dma-buf")
    assert {nic for _, nic in result.pairs()} == {"mlx5_0", "mlx5_1"}
    assert result.outcome == simulation.cluster().outcome == ["gpudirect"]
    result = simulation.transfer("--path", "dma-buf", "--nic", ALL_PORTS, "--far-nic", ALL_PORTS)
    assert ({nic for _, nic in result.pairs()}, result.status) == (set(ALL_PORTS.split(",")), 0)


@pytest.mark.full
def test_a_gpu_whose_only_rail_has_no_route_does_not_pass(simulate):
    simulation = simulate(*routed_beside_storage(has_no_gateway=1))
    assert "error roce-unreachable mlx5_1" in simulation.transfer().outcome
    result = simulation.transfer("--nic", ALL_PORTS, "--far-nic", ALL_PORTS)
    assert result.outcome == ["unproven", "warning path-unproven mlx5_1:1"]
    assert simulation.cluster("--nic", ALL_PORTS).outcome == [
        "unproven",
        "warning path-unproven cluster",
    ]


def test_a_port_that_is_cabled_to_a_third_machine_is_no_fault(simulate):
    machines = [
        behaving(with_storage_port(roce(1, host, routed=True), host), "mlx5_0", has_no_gateway=1)
        for host in (1, 2)
    ]
    result = simulate(*machines).transfer()
    assert result.outcome == ["gpudirect"]
    assert "info path-unproven mlx5_0:1" in result.findings


def test_remote_ports_without_a_partner_are_named(simulate):
    result = simulate(roce(1, 1), roce(2, 2)).transfer("--path", "dma-buf")
    assert (result.status, "info path-unproven node1:mlx5_1:1" in result.findings) == (0, True)


@pytest.mark.parametrize(
    "lost, outcome", [(3, ["gpudirect"]), (99, ["faulty", "error roce-unreachable mlx5_0"])]
)
def test_a_slow_neighbour_is_asked_again(simulate, lost, outcome):
    machine = behaving(roce(1, 1), "mlx5_0", lost_neighbour_requests=lost)
    assert simulate(machine, roce(1, 2)).transfer().outcome == outcome


@pytest.mark.parametrize(
    "theirs, environment, agreed",
    [(0x6, {}, "0x2"), (0, {}, "0"), (0x6, {"NCCL_IB_ECE_ENABLE": "0"}, "0")],
)
def test_ece_is_used_where_both_ends_offer_it(simulate, theirs, environment, agreed):
    remote = behaving(given(roce(1, 2), **environment), "mlx5_0", ece=theirs)
    simulation = simulate(behaving(roce(1, 1), "mlx5_0", ece=0x3), remote)
    assert simulation.transfer("--path", "host").outcome[0] == "host-memory"
    assert [line for line in simulation.calls if line.startswith("connect")] == [
        f"connect ece={agreed}"
    ]


@pytest.mark.full
def test_an_adapter_that_gives_up_late_is_heard(simulate):
    result = simulate(behaving(server(1), "mlx5_0", gives_up_after_seconds=12)).check()
    assert "completion status 12" in result.output


def test_two_sparks(simulate):
    result = simulate(dgx_spark(1), dgx_spark(2)).transfer()
    assert result.outcome == ["host-memory"]
    assert result.expected("pinned-host") == {98}
