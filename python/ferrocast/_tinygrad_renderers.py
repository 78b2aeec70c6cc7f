"""tinygrad's LLVM renderers, with ferrocast as their compiler.

tinygrad keys its programs by a renderer's class, and sends only the class and the target to its
worker processes. So the strict renderers are classes too.
"""

import functools
import threading
from contextlib import ExitStack
from typing import Any

from tinygrad.device import Compiler
from tinygrad.helpers import amdgpu_disassemble, cpu_objdump, getenv
from tinygrad.renderer.llvmir import AMDLLVMRenderer, CPULLVMRenderer
from tinygrad.runtime.support import compiler_llvm

from ._adapter import cache_key, patch, refuse
from ._compiler import Options, compile
from ._errors import Error

_constructing = threading.Lock()


class _Compiler(Compiler):  # type: ignore[misc]
    def __init__(self, arch: str, options: Options, strict: bool) -> None:
        self.arch, self.options, self.strict = arch, options, strict
        options["level"] = 3 if getenv("LLVMOPT", 1) else 0
        super().__init__(f"{cache_key('tinygrad', strict)}-{arch}-O{options['level']}")

    def compile(self, src: str) -> Any:
        try:
            return compile(src, emit="relocatable", **self.options)
        except Error as error:
            refuse(error, "LLVM", self.strict)
        return self.llvm.compile(src)


class CPUCompiler(_Compiler):
    def __init__(self, arch: list[str], strict: bool) -> None:
        machine, cpu, *features = arch
        signed = ",".join(name if name.startswith("-") else f"+{name}" for name in features)
        options = Options(target=f"{machine}-none-unknown-elf", cpu=cpu, features=signed)
        super().__init__(",".join(arch), options, strict)

    @functools.cached_property
    def llvm(self) -> Any:
        return compiler_llvm.CPULLVMCompiler(self.arch.split(","))

    def disassemble(self, lib: bytes) -> None:
        cpu_objdump(lib)


class AMDCompiler(_Compiler):
    def __init__(self, arch: str, strict: bool) -> None:
        options = Options(target="amdgcn-amd-amdhsa", cpu=arch, features="+cumode")
        super().__init__(arch, options, strict)

    @functools.cached_property
    def llvm(self) -> Any:
        return compiler_llvm.AMDLLVMCompiler(self.arch)

    def disassemble(self, lib: bytes) -> None:
        amdgpu_disassemble(lib)


class _Renderer:
    strict = False

    def __init__(self, target: Any) -> None:
        # The original constructors would load LLVM, which need not be installed.
        with _constructing, ExitStack() as patches:
            for name, ours in (("CPULLVMCompiler", CPUCompiler), ("AMDLLVMCompiler", AMDCompiler)):
                patch(patches, compiler_llvm, name, functools.partial(ours, strict=self.strict))
            super().__init__(target)  # type: ignore[call-arg]


class CPURenderer(_Renderer, CPULLVMRenderer):  # type: ignore[misc]
    pass


class AMDRenderer(_Renderer, AMDLLVMRenderer):  # type: ignore[misc]
    pass


class StrictCPURenderer(CPURenderer):
    strict = True


class StrictAMDRenderer(AMDRenderer):
    strict = True


RENDERERS = {
    False: {CPULLVMRenderer: CPURenderer, AMDLLVMRenderer: AMDRenderer},
    True: {CPULLVMRenderer: StrictCPURenderer, AMDLLVMRenderer: StrictAMDRenderer},
}
