"""The forms in which LLVM IR can be given."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
Sources: TypeAlias = Source | Iterable[Source]


def read(source: Source, name: str = "<input>") -> tuple[str, bytes]:
    """A source's name for errors, and its bytes."""
    if isinstance(source, os.PathLike):
        return os.fsencode(source).decode(errors="replace"), Path(source).read_bytes()
    if isinstance(source, str):
        return name, source.encode()
    return name, memoryview(source).tobytes()


def read_all(sources: Sources, kind: str = "input") -> list[tuple[str, bytes]]:
    if isinstance(sources, str | bytes | bytearray | memoryview | os.PathLike):
        return [read(sources, f"<{kind}>")]
    return [read(source, f"<{kind} {number}>") for number, source in enumerate(sources, 1)]
