"""Programs from conda-forge, for the tests that need a release which Debian lacks."""

import shutil
from pathlib import Path

from .host import CACHE, LabError, execute
from .root import Root


def micromamba() -> Path:
    if not (found := shutil.which("micromamba")):
        raise LabError(
            "this test needs packages from conda-forge; install micromamba and put it on PATH"
        )
    return Path(found)


def install(root: Root, prefix: str, package: str, with_dependencies: bool = False) -> None:
    execute(
        *(micromamba(), "create", "--yes", "--quiet", "--channel", "conda-forge"),
        *("--root-prefix", CACHE / "conda", "--prefix", root / prefix, "--relocate-prefix", prefix),
        *("--always-copy", *([] if with_dependencies else ["--no-deps"]), package),
    )
