"""The three laws of docs/check.md, for copied trees and snapshots of generated machines."""

import random
import shutil

import pytest
from generated import errors_of, healthy, reordered, seeds, with_company, worse
from tool import tool


@pytest.fixture
def examine(tmp_path_factory):
    return lambda node, *options: tool(
        "--json", "--root", node.machine.write(tmp_path_factory.mktemp("root")), *options
    )


@pytest.mark.parametrize("expects", [False, True])
@pytest.mark.parametrize("seed", seeds(4, 40))
def test_worse_is_never_better(examine, seed, expects):
    chance, node = random.Random(seed), healthy(seed)
    options = ["--expect", node.expect] * expects
    assert examine(node, *options).status == 3
    for count in (1, len(node.rails) // 2, len(node.rails)):
        node = worse(node, chance, count, has_baseline=expects)
        assert examine(node, *options).status == 1


@pytest.mark.parametrize("expects", [False, True])
@pytest.mark.parametrize("seed", seeds(2, 40))
def test_neither_healthy_company_nor_the_order_of_devices_hides_anything(examine, seed, expects):
    chance, node = random.Random(seed), healthy(seed)
    options = ["--expect", node.expect] * expects
    node = worse(node, chance, chance.randint(1, len(node.rails)), has_baseline=False)
    errors = errors_of(examine(node, *options))
    assert errors and errors_of(examine(with_company(node, chance), *options)) == errors
    shuffled, old_names = reordered(node, chance)
    assert errors_of(examine(shuffled, *options), old_names) == errors


@pytest.mark.parametrize("seed", seeds(1, 16))
def test_the_laws_hold_for_a_fleet_of_snapshots(tmp_path, seed):
    chance, node = random.Random(seed), healthy(seed)

    def save(name, generated):
        file = tmp_path / f"{name}.json"
        tool("snapshot", "--root", generated.machine.write(tmp_path / name), "-o", file)
        return file

    def copies(file, count):
        return [shutil.copy(file, file.with_stem(f"{file.stem}{index}")) for index in range(count)]

    good, other = save("good", node), save("other", healthy(seed + 2))
    bad = save("bad", worse(node, chance, chance.randint(1, len(node.rails))))
    assert tool("--from", good, other, *copies(good, 2)).status == 3
    errors = errors_of(tool("--json", "--from", good, bad))
    assert errors and all(" bad" in line for line in errors)
    files = [good, bad, *copies(good, 3), *copies(other, 5)]
    chance.shuffle(files)
    assert errors_of(tool("--json", "--from", *files)) == errors
    assert errors_of(tool("--json", "--from", *copies(bad, 3), bad, good)) >= errors
