"""Programs from conda-forge, for the tests that need a release which Debian lacks."""

import shutil

from .host import CACHE, LabError, execute
from .root import Root


def install(root: Root, prefix: str, package: str, with_dependencies: bool = False) -> None:
    if not shutil.which("micromamba"):
        raise LabError(f"{package} comes from conda-forge; install micromamba and put it on PATH")
    execute(
        *("micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge"),
        *("--root-prefix", CACHE / "conda", "--prefix", root / prefix, "--relocate-prefix", prefix),
        *("--always-copy", *([] if with_dependencies else ["--no-deps"]), package),
    )
