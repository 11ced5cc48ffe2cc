"""What defeats a job on a sound machine, where only a live run can show it."""

import errno

from servers import behaving, dgx_spark, roce
from trees import changed, server


def test_queue_pairs_in_use_and_a_transfer_that_gets_none(simulate):
    machine = behaving(server(2), "mlx5_0", queue_pairs_in_use=60000)
    behaving(machine, "mlx5_1", queue_pairs_in_use=131000, create_qp_error=errno.ENOMEM)
    simulation = simulate(machine)
    passive = simulation.check("--passive")
    assert (passive.status, passive.outcome[1:]) == (0, ["warning queue-pairs-exhausted mlx5_1"])
    assert "131000 of 131072 queue pairs are in use" in passive.text
    assert simulation.check().outcome == ["faulty", "error queue-pairs-exhausted mlx5_1"]


def test_packets_that_the_remote_port_loses_explain_a_low_rate(simulate):
    machines = [roce(1, host) for host in (1, 2)]
    for machine in machines:
        changed(machine, "mlx5_0", gbps=25, files={"hw_counters/packet_seq_err": 7})
        behaving(machine, "mlx5_0", gbps_of_a_queue=16)
    behaving(machines[1], "mlx5_0", lost_packets=5007)
    options = ["--queues", "1", "--path", "dma-buf", "--direction", "out"]
    result = simulate(*machines).transfer(*options, duration="0.11")
    assert result.outcome[1:] == [
        "warning packet-loss mlx5_0:1",
        "so warning bandwidth-low 0000:19:00.0/mlx5_0",
    ]
    assert "packet_seq_err of mlx5_0:1 on node1 rose by 5000" in result.text


def test_sparks_whose_ranks_load_a_release_that_hangs(simulate):
    sparks = [
        behaving(dgx_spark(host), "nccl", version=22809, lacks_gpudirect=1) for host in (1, 2)
    ]
    result = simulate(*sparks).nccl("-x", "NCCL_IB_TIMOUT=22")
    assert result.outcome[:2] == ["host-memory", "warning nccl-known-bug libnccl.so.2.28.9"]
    assert "Use NCCL 2.29.3 or later" in result.advice
    assert "warning setting-suspect NCCL_IB_TIMOUT" in result.outcome
