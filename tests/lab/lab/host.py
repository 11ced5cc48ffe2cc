"""What the lab needs from the machine it runs on."""

import contextlib
import ctypes
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Iterator, Union

CHECKOUT = Path(__file__).resolve().parents[3]
LAB = CHECKOUT / "tests/lab"
CACHE = Path(os.environ.get("PEERMEM_CACHE", "/var/cache/peermem-lab"))

Argument = Union[str, Path]


class LabError(Exception):
    """The lab itself failed, as opposed to the command that was run in it."""


class NeedsX86(LabError):
    """The guests' kernels and the stand-ins are built with the host's own compiler, for x86-64."""


def require_x86() -> None:
    if platform.machine() != "x86_64":
        raise NeedsX86(
            f"the lab's guests need an x86-64 host, and this one is {platform.machine()}. "
            "On a machine with a GPU, run `make setup` instead: it installs the packages and "
            "checks the real hardware. `make test` runs all tests that need no guest."
        )


def progress(text: str) -> None:
    """Silent unless someone is watching, because `run` prints only its command's output."""
    if sys.stderr.isatty() or os.environ.get("LAB_PROGRESS"):
        print(f"  [lab] {text}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def long_step(doing: str) -> Iterator[None]:
    started = time.monotonic()
    finished = threading.Event()

    def tick() -> None:
        while not finished.wait(15):
            progress(f"    still at it after {time.monotonic() - started:.0f} s")

    progress(f"{doing} ...")
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    progress(f"    done in {time.monotonic() - started:.0f} s")


def execute(*argv: Argument, timeout: int = 1800) -> str:
    result = subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout
    )
    if result.returncode:
        raise LabError(f"{argv[0]} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
    return result.stdout


def become_root() -> None:
    if os.geteuid() != 0:
        keep = "--preserve-env=PEERMEM_CACHE,LAB_PROGRESS,http_proxy,https_proxy"
        os.execvp("sudo", ["sudo", keep, sys.executable, "-B", *sys.argv])


def isolate_mounts() -> None:
    """Whatever this process mounts from here on is invisible outside, and ends with it."""
    clone_newns = 0x20000
    if ctypes.CDLL(None, use_errno=True).unshare(clone_newns):
        reason = os.strerror(ctypes.get_errno())
        raise LabError(f"cannot make a mount namespace ({reason}); the lab needs real root")
    execute("mount", "--make-rprivate", "/")
    os.umask(0o022)
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """In the cache, whose file system can carry an overlay where /tmp may not."""
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="tmp-") as name:
        folder = Path(name) / "files"
        folder.mkdir()
        yield folder


def require_packages() -> None:
    execute(CHECKOUT / "scripts/install-deps", "lab")
