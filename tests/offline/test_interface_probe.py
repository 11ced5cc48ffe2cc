"""A GPU driver without its header is accepted only if every CRC confirms our declarations."""

import random
import subprocess

import pytest
from lab import host

CALLS = ["get_pages", "put_pages", "dma_map_pages", "dma_unmap_pages"]
CALLS += ["get_pages_persistent", "put_pages_persistent"]
OURS = {f"nvidia_p2p_{call}": 0x5B3F3E79 + index for index, call in enumerate(CALLS)}


def is_confirmed(folder, driver, probe):
    rdma = {"ib_register_peer_memory_client": 7}
    for name, crcs in {"driver": {**rdma, **driver}, "probe": probe}.items():
        lines = (f"{crcs[it]:#010x}\t{it}\t{name}\tEXPORT_SYMBOL\t\n" for it in crcs)
        (folder / name).write_text("".join(lines))
    command = ["sh", host.CHECKOUT / "kmod/probe/compare", "driver", "probe"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode == 0) != done.stderr.startswith("error: gpu-header-missing: ")
    return done.returncode == 0


def test_one_wrong_bit_or_missing_symbol_refuses_the_driver(tmp_path):
    chance = random.Random(5)
    for name in OURS:
        crcs = {it: chance.getrandbits(32) for it in chance.sample(list(OURS), len(OURS))}
        assert is_confirmed(tmp_path, crcs, dict(sorted(crcs.items())))
        flipped = crcs[name] ^ 1 << chance.randrange(32)
        assert not is_confirmed(tmp_path, {**crcs, name: flipped}, crcs)
        assert not is_confirmed(tmp_path, crcs, {it: crcs[it] for it in crcs if it != name})


@pytest.mark.parametrize(
    "driver, probe", [(OURS, {}), ({}, OURS), (dict.fromkeys(OURS, 0), dict.fromkeys(OURS, 0))]
)
def test_nothing_to_compare_confirms_nothing(tmp_path, driver, probe):
    assert not is_confirmed(tmp_path, driver, probe)
