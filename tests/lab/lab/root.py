"""A mounted stack of layers, and running commands inside it."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Optional, Sequence

from .host import CACHE, Argument, LabError, execute, scratch_folder

ENVIRONMENT = {
    "PATH": "/usr/lib/ccache:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "CCACHE_DIR": "/ccache",
    "CCACHE_MAXSIZE": "2G",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros",
    **{name: os.environ[name] for name in ("http_proxy", "https_proxy") if name in os.environ},
}
JOBS = f"-j{os.cpu_count()}"


class Root:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __truediv__(self, inside: Argument) -> Path:
        return self.path / str(inside).lstrip("/")

    def attempt(self, *argv: Argument, timeout: int = 3600) -> "subprocess.CompletedProcess[str]":
        # The kernel is the host's, so nothing in here may be able to load a module.
        jail: list[Argument] = ["setpriv", "--bounding-set=-sys_module", "--pdeathsig=KILL"]
        return subprocess.run(
            [*jail, "chroot", self.path, *argv],
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout,
        )

    def run(self, *argv: Argument, timeout: int = 3600) -> str:
        result = self.attempt(*argv, timeout=timeout)
        if result.returncode:
            command = " ".join(map(str, argv))
            raise LabError(f"`{command}` exited with {result.returncode}:\n{result.stdout[-6000:]}")
        return result.stdout

    def install(self, *packages: Argument) -> str:
        return self.run("apt-get", "install", "-y", "-oDpkg::Use-Pty=0", *packages)

    def write(self, inside: Argument, text: str, mode: int = 0o644) -> None:
        path = self / inside
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def copy_in(self, source: Path, inside: Argument) -> None:
        (self / inside).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, self / inside, dirs_exist_ok=True)
        else:
            shutil.copy2(source, self / inside)


@contextlib.contextmanager
def mounted(*argv: Argument) -> Iterator[None]:
    execute("mount", *argv)
    try:
        yield
    finally:
        execute("umount", "--lazy", argv[-1])


@contextlib.contextmanager
def overlay(layers: Sequence[Path], upper: Optional[Path] = None) -> Iterator[Root]:
    """Mounts `layers`, topmost first. Changes go to `upper`, or are thrown away."""
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        upper = upper or scratch / "upper"
        root = Root(scratch / "root")
        for folder in (upper, root.path, scratch / "work", CACHE / "ccache"):
            folder.mkdir(exist_ok=True)
        options = f"lowerdir={':'.join(map(str, layers))},upperdir={upper},workdir={scratch}/work"
        stack.enter_context(mounted("-t", "overlay", "-o", options, "overlay", root.path))
        yield root


@contextlib.contextmanager
def furnished(root: Root) -> Iterator[Root]:
    """Adds what commands need. /sys is left out: the host's devices are none of their business."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mounted("-t", "proc", "proc", root / "proc"))
        stack.enter_context(mounted("-t", "tmpfs", "tmpfs", root / "tmp"))
        stack.enter_context(mounted("--bind", CACHE / "ccache", root / "ccache"))
        for name in ("/etc/hosts", "/etc/resolv.conf"):
            if Path(name).exists():
                stack.enter_context(mounted("--bind", "-o", "ro", name, root / name))
        yield root
