"""Compiles numba-cuda's kernels with ferrocast in place of libNVVM."""

import functools
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from ._adapter import Adapter, cache_key, patch, refuse
from ._compiler import Compiler
from ._errors import Error

__all__ = ["disable", "enable"]

# libNVVM's defaults for the options that ferrocast honours.
_DEFAULTS = {"arch": "compute_75", "opt": 3, "ftz": 0, "fma": 1, "prec_div": 1, "prec_sqrt": 1}
_FAST_MATH = {"ftz": 1, "fma": 1, "prec_div": 0, "prec_sqrt": 0}
_REFUSALS = {
    "g": "debug=True needs variables' debug information, and only lines are written",
    "gen-lto": "link-time optimization needs NVIDIA's LTO-IR",
}
# What libdevice is told when it asks.
_PRECISION = """
!llvm.module.flags = !{{!0, !1}}
!0 = !{{i32 4, !"nvvm-reflect-prec-div", i32 {prec_div:d}}}
!1 = !{{i32 4, !"nvvm-reflect-prec-sqrt", i32 {prec_sqrt:d}}}
"""


def enable(*, strict: bool = False) -> AbstractContextManager[object, bool | None]:
    """Compiles Numba's CUDA kernels from now on, or until the end of a `with` block.

    A kernel that ferrocast refuses goes to libNVVM with a `FallbackWarning`, or with `strict`
    raises.
    """
    return _ADAPTER.enable(strict)


def disable() -> None:
    """Gives Numba its own compiler back."""
    _ADAPTER.disable()


@functools.cache
def _compiler() -> Compiler:
    from numba.cuda.cudadrv import nvvm

    return Compiler(nvvm.LibDevice().get())


def _compile(modules: list[str], given: dict[str, Any]) -> bytes:
    from numba.cuda.cudadrv import nvvm

    options: dict[str, Any] = _DEFAULTS | given | (_FAST_MATH if given.get("fastmath") else {})
    if unknown := sorted(options.keys() - {*_DEFAULTS, "fastmath"}):
        raise Error(_REFUSALS.get(unknown[0], f"libNVVM's option `{unknown[0]}` is not supported"))
    ptx = _compiler().compile(
        [*map(nvvm.llvm_replace, modules), _PRECISION.format(**options)],
        cpu=options["arch"].replace("compute_", "sm_"),
        level=options["opt"],
        contract=bool(options["fma"]),
        flush_to_zero=bool(options["ftz"]),
    )
    return ptx.encode()


def _install(patches: ExitStack, strict: bool) -> None:
    from numba.cuda import codegen, dispatcher
    from numba.cuda.cudadrv import nvvm

    with_nvvm, start_kernel = nvvm.compile_ir, dispatcher._Kernel.__init__
    magic_tuple, key = codegen.JITCUDACodegen.magic_tuple, cache_key("numba-cuda", strict)

    def compile_ir(llvmir: str | list[str], **options: Any) -> Any:
        try:
            return _compile([llvmir] if isinstance(llvmir, str) else llvmir, options)
        except Error as error:
            refuse(error, "libNVVM", strict)
        return with_nvvm(llvmir, **options)

    def start_without_lto(*arguments: Any, **options: Any) -> None:
        # `cuda.jit` asks for LTO-IR by default, though a kernel that links nothing needs none.
        start_kernel(*arguments, **options | ({} if options.get("link") else {"lto": False}))

    patch(patches, nvvm, "compile_ir", compile_ir)
    patch(patches, dispatcher._Kernel, "__init__", start_without_lto)
    patch(patches, codegen.JITCUDACodegen, "magic_tuple", lambda self: (*magic_tuple(self), key))


_ADAPTER = Adapter("numba-cuda", "0.30", _install)
