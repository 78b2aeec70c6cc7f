"""Compiles Triton's kernels with ferrocast in place of LLVM."""

import hashlib
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ._adapter import Adapter, cache_key, compiler_with, patch, refuse
from ._compiler import Options
from ._errors import Error

__all__ = ["disable", "enable"]

Metadata = dict[str, Any]
Stage = Callable[[Any, Metadata], Any]


def enable(*, strict: bool = False) -> AbstractContextManager[object, bool | None]:
    """Compiles Triton's kernels from now on, or until the end of a `with` block.

    A kernel that ferrocast refuses goes to LLVM with a `FallbackWarning`, or with `strict` raises.
    """
    return _ADAPTER.enable(strict)


def disable() -> None:
    """Gives Triton its own compiler back."""
    _ADAPTER.disable()


@dataclass
class _Job:
    """One kernel's way through the stages `llir`, `ptx` or `amdgcn`, and `hsaco`."""

    options: Options
    is_amd: bool
    strict: bool
    libraries: list[str] = field(default_factory=list)
    has_fallen_back: bool = False
    llir: str | None = None
    assembly: str | None = None
    hsaco: bytes | None = None

    def compile(self, ir: str) -> bool:
        """Gives whether ferrocast took the kernel."""
        from triton import knobs

        self.assembly = self.hsaco = None
        try:
            if knobs.compilation.enable_asan:
                raise Error("the address sanitizer is not supported")
            compiler = compiler_with(*self.libraries)
            if self.is_amd:
                self.hsaco = compiler.compile(ir, emit="obj", **self.options)
            self.assembly = compiler.compile(ir, **self.options)
        except Error as error:
            refuse(error, "LLVM", self.strict)
            self.has_fallen_back = True
        return not self.has_fallen_back

    def replace(self, stages: dict[str, Stage]) -> None:
        original = dict(stages)
        text = "amdgcn" if self.is_amd else "ptx"

        def make_llir(module: Any, metadata: Metadata) -> Any:
            token = _lowering.set(self)
            try:
                self.llir = original["llir"](module, metadata)
            finally:
                _lowering.reset(token)
            return self.llir

        def make_text(ir: str, metadata: Metadata) -> Any:
            # The user can start from an `.llir` file, or override that stage's result.
            if ir != self.llir and not self.has_fallen_back:
                self.compile(ir)
            if self.assembly is None:
                return original[text](ir, metadata)
            heading = r"^\s*\.amdhsa_kernel (\S+)" if self.is_amd else r"^\.visible \.entry ([^(]+)"
            (metadata["name"],) = re.findall(heading, self.assembly, re.MULTILINE)
            return self.assembly

        def make_hsaco(assembly: str, metadata: Metadata) -> Any:
            is_ours = assembly == self.assembly
            return self.hsaco if is_ours else original["hsaco"](assembly, metadata)

        stages.update({"llir": make_llir, text: make_text})
        if self.is_amd:
            stages["hsaco"] = make_hsaco


# Triton compiles on several threads.
_lowering: ContextVar[_Job | None] = ContextVar("lowering", default=None)


class _Llvm:
    """Stands for a back end's `llvm` module, which links and optimizes inside the `llir` stage.

    The kernel is compiled at that point, since only there can LLVM still take over as usual.
    """

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def link_extern_libs(self, module: Any, paths: list[str]) -> None:
        if job := _lowering.get():
            job.libraries += paths
        else:
            self._real.link_extern_libs(module, paths)

    def optimize_module(self, module: Any, *arguments: Any, **keywords: Any) -> None:
        if job := _lowering.get():
            if job.compile(str(module)):
                return
            if job.libraries:
                self._real.link_extern_libs(module, job.libraries)
        self._real.optimize_module(module, *arguments, **keywords)


def _install(patches: ExitStack, strict: bool) -> None:
    from triton import knobs
    from triton.backends.amd import compiler as amd
    from triton.backends.nvidia import compiler as nvidia

    previous, own_key = knobs.runtime.add_stages_inspection_hook, cache_key("triton", strict)

    def hook(*arguments: Any) -> tuple[str, str] | None:
        if not arguments:
            key = own_key + (previous()[0] if previous else "")
            return key, hashlib.sha256(key.encode()).hexdigest()
        backend, stages, given, _, capability = arguments
        if isinstance(backend, amd.HIPBackend | nvidia.CUDABackend):
            options = Options(cpu=given.arch, contract=given.enable_fp_fusion)
            if not (is_amd := isinstance(backend, amd.HIPBackend)):
                options["target"] = "nvptx64-nvidia-cuda"
                options["cpu"] = nvidia.sm_arch_from_capability(capability)
                options["features"] = nvidia.get_features(given, capability)
            _Job(options, is_amd, strict).replace(stages)
        if previous:
            previous(*arguments)
        return None

    patch(patches, knobs.runtime, "add_stages_inspection_hook", hook)
    for module in (amd, nvidia):
        patch(patches, module, "llvm", _Llvm(module.llvm))


_ADAPTER = Adapter("triton", "3.9", _install)
