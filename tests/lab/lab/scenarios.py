"""The states in which a guest can start."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from . import kernel, product, standins
from .layer import Layer, build_layer
from .root import Root


def add_stub(root: Root, release: str) -> None:
    stub = f"{standins.BUILT}/stub/nvidia-peermem.ko"
    standins.place(root, release, stub, "kernel/drivers/video")
    root.run("depmod", release)


def only_a_stub(root: Root, release: str) -> None:
    root.run(
        "dkms", "remove", next((root / "usr/src").glob("peermem-*")).name.replace("-", "/"), "--all"
    )
    root.run("rm", "-r", "/var/lib/peermem/kernels")
    add_stub(root, release)


def provider_replaced(root: Root, release: str) -> None:
    standins.replace(root, release, "provider", "ib_peer_core.ko", "ABI_TAG=two")


def no_provider(root: Root, release: str) -> None:
    (root / f"lib/modules/{release}/updates/lab/ib_peer_core.ko").unlink()
    standins.replace(root, release, "adapter", "rdma_rxe.ko", "PEER_API=0")
    root.attempt("peermem-check", "sync")


@dataclass(frozen=True)
class Scenario:
    change: Optional[Callable[[Root, str], None]] = None
    module_options: str = ""
    # Two guests as spark.py describes them.
    is_unboxed_pair: bool = False


SCENARIOS = {
    "healthy": Scenario(),
    "vendor-stub": Scenario(only_a_stub),
    "stale": Scenario(provider_replaced),
    "upstream": Scenario(no_provider),
    "gb10": Scenario(only_a_stub, "nvidia.gb10=1"),
    "spark-unboxed": Scenario(only_a_stub, is_unboxed_pair=True),
    "blocked": Scenario(None, "ib_peer_core.blocked=1"),
    "corrupt": Scenario(None, "ib_peer_core.corrupt=1"),
}


def healthy(kernel_name: str) -> Layer:
    return product.installed(
        product.with_providers(kernel_name), kernel.FLAVOURS[kernel_name].suite
    )


def changed(parent: Layer, change: Callable[[Root, str], None], *depends: object) -> Layer:
    """Rebuilt when the file that defines `change` is edited, or one of `depends` differs."""
    release = kernel.release_of(parent)
    name = f"{change.__name__}-{release}"
    doing = f"preparing a guest: {change.__name__.replace('_', ' ')}"
    inputs = [Path(inspect.getfile(change))]
    return build_layer(name, doing, parent, lambda root: change(root, release), inputs, depends)


def prepare(kernel_name: str, scenario: Scenario) -> Layer:
    layer = healthy(kernel_name)
    return changed(layer, scenario.change) if scenario.change else layer
