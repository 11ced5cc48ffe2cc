"""Cached file-system layers. One is rebuilt when its recipe, inputs or parent change."""

import contextlib
import fcntl
import hashlib
import inspect
import shutil
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator, Optional, Sequence

from .host import CACHE, long_step
from .root import Root, furnished, overlay

LAYERS = CACHE / "layers"
KEEP_SUPERSEDED_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Layer:
    folder: Path
    parent: Optional["Layer"]

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def identity(self) -> str:
        return (self.folder / "identity").read_text()

    def stack(self) -> list[Path]:
        return [self.files, *(self.parent.stack() if self.parent else [])]

    def find(self, inside: str) -> Path:
        """A file that this layer or one below it made."""
        paths = (layer / inside.lstrip("/") for layer in self.stack())
        return next(path for path in paths if path.exists())

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Root]:
        """A chroot whose changes are thrown away."""
        with overlay(self.stack()) as root, furnished(root):
            yield root


def files_under(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                yield file


def digest(words: Iterable[object], inputs: Iterable[Path]) -> str:
    state = hashlib.sha256()
    for word in words:
        state.update(f"{inspect.getsource(word) if inspect.isfunction(word) else word}\0".encode())
    for file in files_under(inputs):
        state.update(f"{file.parent.name}/{file.name}\0".encode() + file.read_bytes())
    return state.hexdigest()[:12]


def drop_superseded(name: str) -> None:
    """Also drops the scratch folders of runs that were killed."""
    for folder in [*LAYERS.glob(f"{name}@*"), *CACHE.glob("tmp-*")]:
        with contextlib.suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > KEEP_SUPERSEDED_SECONDS:
                (folder / "identity").unlink(missing_ok=True)
                shutil.rmtree(folder)


def fill(layer: Layer, recipe: Callable[[Root], None]) -> None:
    shutil.rmtree(layer.folder, ignore_errors=True)
    layer.files.mkdir(parents=True)
    if layer.parent:
        with overlay(layer.parent.stack(), layer.files) as root, furnished(root):
            recipe(root)
    else:
        recipe(Root(layer.files))
    # Written last: a layer without it was interrupted.
    (layer.folder / "identity").write_text(uuid.uuid4().hex)


def build_layer(
    name: str,
    doing: str,
    parent: Optional[Layer],
    recipe: Callable[[Root], None],
    inputs: Sequence[Path] = (),
    depends: Sequence[object] = (),
) -> Layer:
    """`depends` holds the values and helper functions that the recipe uses."""
    key = digest([parent and parent.identity, recipe, *depends], inputs)
    layer = Layer(LAYERS / f"{name}@{key}", parent)
    LAYERS.mkdir(exist_ok=True)
    with open(LAYERS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (layer.folder / "identity").exists():
            drop_superseded(name)
            with long_step(doing):
                fill(layer, recipe)
        layer.folder.touch()
    return layer
