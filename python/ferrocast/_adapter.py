"""What the adapters share: patches that can be undone, versions, and falling back."""

import functools
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

from ._compiler import Compiler
from ._errors import Error, FallbackWarning
from ._native import VERSION

Install = Callable[[ExitStack, bool], None]


class Adapter:
    """Switches one front end. `install` takes the stack that undoes it, and `strict`."""

    def __init__(self, package: str, supported: str, install: Install) -> None:
        self._package, self._supported, self._install = package, supported, install
        self._patches = ExitStack()
        self._strict: bool | None = None

    def enable(self, strict: bool) -> ExitStack:
        """Gives a context manager that goes back to the state before this call."""
        self._check_version()
        restore = ExitStack()
        restore.callback(self._switch, self._strict)
        self._switch(strict)
        return restore

    def disable(self) -> None:
        self._switch(None)

    def _switch(self, strict: bool | None) -> None:
        self._patches.close()
        self._strict = None
        if strict is not None:
            with ExitStack() as patches:
                self._install(patches, strict)
                self._patches, self._strict = patches.pop_all(), strict

    def _check_version(self) -> None:
        need = f"ferrocast {VERSION} supports {self._package} {self._supported}"
        try:
            found = metadata.version(self._package)
        except metadata.PackageNotFoundError:
            raise ImportError(f"{need}, which is not installed") from None
        if found.split(".")[:2] != self._supported.split("."):
            raise ImportError(f"{need}, and {found} is installed")


def patch(patches: ExitStack, owner: object, name: str, replacement: object) -> None:
    patches.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, replacement)


def cache_key(package: str, strict: bool) -> str:
    """Has `strict` in it, so that a strict run never takes a kernel that once fell back."""
    return f"ferrocast-{VERSION}-{package}-{metadata.version(package)}{'-strict' * strict}"


def refuse(error: Error, original: str, strict: bool) -> None:
    """Raises `error`, or warns that the `original` compiler takes over."""
    if strict:
        raise error
    message = f"ferrocast cannot compile this kernel, so {original} does: {error}"
    warnings.warn(message, FallbackWarning, stacklevel=2)


def compiler_with(*libraries: str) -> Compiler:
    """A compiler that has these files. They are read again only when they change."""
    return _compiler_with(tuple((Path(path), Path(path).stat().st_mtime_ns) for path in libraries))


@functools.lru_cache(maxsize=16)
def _compiler_with(libraries: tuple[tuple[Path, int], ...]) -> Compiler:
    return Compiler(path for path, _ in libraries)
