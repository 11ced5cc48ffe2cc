"""What the lab needs from the machine it runs on."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path
from typing import Union

CHECKOUT = Path(__file__).resolve().parents[3]
LAB = CHECKOUT / "tests/lab"
CACHE = Path(os.environ.get("PEERMEM_CACHE", "/var/cache/peermem-lab"))

Argument = Union[str, Path]


class LabError(Exception):
    """The lab itself failed, as opposed to the command that was run in it."""


def progress(text: str) -> None:
    """Silent unless someone is watching, because `run` prints only its command's output."""
    if sys.stderr.isatty() or os.environ.get("LAB_PROGRESS"):
        print(f"  [lab] {text}", file=sys.stderr, flush=True)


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


def require_packages() -> None:
    execute(CHECKOUT / "scripts/install-deps", "lab")
