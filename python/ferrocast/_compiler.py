"""Compiling and optimizing."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict, Unpack, overload

from . import _native
from ._sources import Sources, read_all

Text: TypeAlias = Literal["asm", "llvm-ir", "mir"]
Binary: TypeAlias = Literal["obj", "relocatable", "llvm-bc"]


class Options(TypedDict, total=False):
    target: str | None
    cpu: str | None
    features: str | None
    level: int
    fast_math: bool
    contract: bool
    flush_to_zero: bool
    line_info: bool


@dataclass(frozen=True)
class Settings:
    """`Options`, with the defaults filled in."""

    target: str | None = None
    cpu: str | None = None
    features: str | None = None
    level: int = 3
    fast_math: bool = False
    contract: bool = False
    flush_to_zero: bool = False
    line_info: bool = True


class Compiler:
    """Holds libraries, such as libdevice, for any number of compilations on any threads."""

    def __init__(self, libraries: Sources = ()) -> None:
        self._native = _native.Compiler(read_all(libraries, "library"))

    @overload
    def compile(self, sources: Sources, *, emit: Text = ..., **options: Unpack[Options]) -> str: ...
    @overload
    def compile(self, sources: Sources, *, emit: Binary, **options: Unpack[Options]) -> bytes: ...
    def compile(
        self, sources: Sources, *, emit: Text | Binary = "asm", **options: Unpack[Options]
    ) -> str | bytes:
        """`ferrocast.compile`, with this compiler's libraries."""
        output = self._native.compile(read_all(sources), emit, Settings(**options))
        is_text = emit in ("asm", "llvm-ir", "mir")
        return output.decode(errors="surrogateescape") if is_text else output

    def optimize(self, sources: Sources, **options: Unpack[Options]) -> str:
        """`ferrocast.optimize`, with this compiler's libraries."""
        return self.compile(sources, emit="llvm-ir", **options)


@overload
def compile(
    sources: Sources, *, emit: Text = ..., libraries: Sources = ..., **options: Unpack[Options]
) -> str: ...
@overload
def compile(
    sources: Sources, *, emit: Binary, libraries: Sources = ..., **options: Unpack[Options]
) -> bytes: ...
def compile(
    sources: Sources,
    *,
    emit: Text | Binary = "asm",
    libraries: Sources = (),
    **options: Unpack[Options],
) -> str | bytes:
    """Links one or more modules, optimizes them and generates code, without the GIL.

    A source is LLVM IR in a `str`, text or bitcode in `bytes`, or a `pathlib.Path` to either. Only
    what is needed is taken from `libraries`. "asm", "llvm-ir" and "mir" give a `str`; "obj",
    "relocatable" and "llvm-bc" give `bytes`. What cannot be compiled raises `Error`.

    Options:
        target, cpu, features: such as "nvptx64-nvidia-cuda", "sm_80" and "+ptx88". By default,
            what the module names.
        level: 0 to 3, the default.
        fast_math: gives the sources' floating-point operations every fast-math flag.
        contract: lets their products and sums be fused.
        flush_to_zero: treats subnormal floats as zero, in PTX and AMDGPU code.
        line_info: keeps line information, as is the default.
    """
    return Compiler(libraries).compile(sources, emit=emit, **options)


def optimize(sources: Sources, *, libraries: Sources = (), **options: Unpack[Options]) -> str:
    """The optimized module as LLVM IR. The arguments are those of `compile`."""
    return Compiler(libraries).optimize(sources, **options)
