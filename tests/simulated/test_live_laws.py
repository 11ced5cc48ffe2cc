"""The three laws of docs/check.md, for the commands that run on the machine itself."""

import random

import pytest
from generated import errors_of, healthy, reordered, seeds, with_company, worse
from servers import behaving

# An unthrottled simulated wire is as slow as this host is busy.
QUIET = ["--ignore", "bandwidth-low,rates-unequal"]
COMMANDS = {
    "check": (1, lambda machines: machines.check()),
    "transfer": (2, lambda machines: machines.transfer(*QUIET)),
    "nccl": (2, lambda machines: machines.nccl(*QUIET)),
    "cluster": (3, lambda machines: machines.cluster(*QUIET)),
}


@pytest.mark.parametrize("view", ["--passive", "--node"])
@pytest.mark.parametrize("seed", seeds(1, 24))
def test_a_health_check_that_has_seen_the_node_healthy(simulate, seed, view):
    chance, node = random.Random(seed), healthy(seed)
    machines = simulate(node.machine)
    assert machines.check(view).status == 0
    for count in (1, len(node.rails) // 2, len(node.rails)):
        node = worse(node, chance, count)
        result = machines.replace(0, node.machine).check(view)
        assert result.status == 1
    assert machines.replace(0, with_company(node, chance).machine).check(view).status == 1
    assert machines.replace(0, healthy(seed).machine).check(view).status == 0


@pytest.mark.parametrize("view", ["--passive", "--node"])
@pytest.mark.parametrize("seed", seeds(1, 12))
def test_a_first_health_check(simulate, seed, view):
    chance, node = random.Random(seed), healthy(seed)
    node = worse(node, chance, chance.randint(1, len(node.rails)), has_baseline=False)
    errors = errors_of(simulate(node.machine).check(view))
    assert errors and errors_of(simulate(with_company(node, chance).machine).check(view)) == errors
    shuffled, old_names = reordered(node, chance)
    assert errors_of(simulate(shuffled.machine).check(view), old_names) == errors


@pytest.mark.full
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("seed", range(4))
def test_a_command_that_transfers(simulate, seed, command):
    chance, (size, run) = random.Random(seed), COMMANDS[command]
    nodes = [healthy(seed, host, sizes=(4,)) for host in range(1, size + 1)]
    for node in nodes:
        suffix = "_dma" * (node.kind == "gb200")
        behaving(node.machine, "nccl", adapters=",".join(name + suffix for name in node.rails))
    assert run(simulate(*(it.machine for it in nodes))).status == 0

    def errors_with(bad, position, old_names=None):
        order = [it.machine for it in nodes[:-1]]
        order.insert(position, bad.machine)
        result = run(simulate(*order))
        assert result.status == 1
        return {
            line.replace(f"node{position}:", "")
            for line in errors_of(result, old_names)
            if " port-" in line
        }

    bad = worse(nodes[-1], chance, 1, has_baseline=False)
    assert errors_with(bad, size - 1)
    bad = worse(bad, chance, len(bad.rails), has_baseline=False)
    errors = errors_with(bad, size - 1)
    shuffled, old_names = reordered(with_company(bad, chance), chance)
    assert errors and errors_with(shuffled, 0, old_names) == errors
