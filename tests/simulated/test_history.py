"""What a node remembers from one check to the next."""

import json
import shutil

import pytest
from promises import STORED
from servers import dgx_spark, roce
from trees import changed, given, server, spark, with_second_ports, without_adapters

DAY = 86400


def flapped(count):
    return changed(server(1), "mlx5_0", files={"counters/link_downed": count})


def errors(machines, *options):
    result = machines.check("--passive", *options)
    found = [line.removeprefix("error ") for line in result.findings if line.startswith("error ")]
    assert result.status == (1 if found else 0)
    return found


def history_of(machines):
    return machines.folder / "node0/var/lib/peermem/history/ports"


def test_a_link_that_flaps_today_drains_an_old_node_until_it_has_been_quiet(simulate):
    machines = simulate(flapped(30))
    machines.uptime = 210 * DAY
    assert errors(machines) == []
    machines.uptime += 300
    result = machines.replace(0, flapped(42)).run("--passive", "--format", "line")
    assert result.status == 1
    assert result.output.startswith("link-errors mlx5_0:1: link_downed rose by 12 in ")
    machines.uptime += 4000
    assert errors(machines) == []


def test_readings_of_another_boot_are_not_compared(simulate):
    machines = simulate(flapped(0))
    assert errors(machines) == []
    machines.uptime += 300
    assert (
        errors(machines.replace(0, given(flapped(6), {"proc/sys/kernel/random/boot_id": "next"})))
        == []
    )


# Each of these looks healthy to a first check.
LOSSES = {
    "port-rate-low mlx5_0:1": (
        lambda: server(1),
        lambda: changed(server(1), "mlx5_0", gbps=100),
        "rate=100",
    ),
    "hardware-missing mlx5_1": (
        lambda: server(2),
        lambda: without_adapters(server(2), "mlx5_1"),
        "nics=1",
    ),
    "port-down mlx5_0b:1": (
        lambda: with_second_ports(server(1)),
        lambda: with_second_ports(server(1), state="1: DOWN"),
        "nics=1",
    ),
    "gid-index-wrong mlx5_0:1": (lambda: roce(1), lambda: changed(roce(1), "mlx5_0", ip=""), None),
}


@pytest.mark.parametrize("error", LOSSES)
def test_what_a_node_has_lost_is_missed_until_the_administrator_accepts_it(simulate, error):
    before, after, expect = LOSSES[error]
    machines = simulate(before())
    assert errors(machines) == []
    assert errors(machines.replace(0, after())) == errors(machines) == [error]
    assert not expect or errors(machines, "--expect", expect) == []
    machines.run("snapshot", "--no-redact", "-o", machines.folder / "saved")
    assert f"error {error}" in machines.check("--from", machines.folder / "saved").findings
    history_of(machines).unlink()
    assert errors(machines) == []


def test_a_cable_that_was_moved_to_the_other_port_is_no_loss(simulate):
    machines = simulate(dgx_spark())
    assert (
        errors(machines)
        == errors(machines.replace(0, spark(cabled=(1,))))
        == errors(machines)
        == []
    )


def test_a_disk_image_does_not_bring_its_history_to_another_machine(simulate):
    def identified(machine, uuid):
        return given(machine, {"sys/class/dmi/id/product_uuid": uuid})

    machines = simulate(identified(server(2), "4c4c4544-0001"))
    assert (
        errors(machines)
        == errors(machines.replace(0, identified(server(1), "ec2f01aa-0002")))
        == []
    )


@pytest.mark.parametrize("damage", ["empty", "cut", "wrong types", "a directory", "newer"])
def test_a_damaged_history_costs_only_itself(simulate, damage):
    machines = simulate(server(2))
    assert errors(machines) == []
    file = history_of(machines)
    text = file.read_text()
    machines.replace(0, changed(server(2), "mlx5_1", state="1: DOWN"))
    file.unlink()
    newer = json.dumps(json.loads(text) | {"version": 2})
    if damage == "a directory":
        file.mkdir()
    else:
        file.write_text(
            {
                "empty": "",
                "cut": text[:99],
                "wrong types": text.replace("true", "[]"),
                "newer": newer,
            }[damage]
        )
    assert errors(machines) == ["port-down mlx5_1:1"]
    assert damage == "a directory" or json.loads(file.read_text())["version"] == 1 + (
        damage == "newer"
    )


def test_the_first_format_of_the_history_is_read(simulate):
    machines = simulate(server(1))
    shutil.copytree(STORED / "0.3.0/history", history_of(machines).parent)
    assert errors(machines) == ["hardware-missing mlx5_1"]
