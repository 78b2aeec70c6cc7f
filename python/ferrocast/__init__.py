"""A fast optimizing compiler from LLVM IR to PTX, AMDGPU, SPIR-V and x86-64.

`ferrocast.triton`, `ferrocast.numba` and `ferrocast.tinygrad` put it inside those front ends.
"""

from . import numba, tinygrad, triton
from ._check import Verdict, check
from ._compiler import Compiler, compile, optimize
from ._errors import Error, FallbackWarning
from ._native import VERSION as __version__

__all__ = [
    "Compiler",
    "Error",
    "FallbackWarning",
    "Verdict",
    "__version__",
    "check",
    "compile",
    "numba",
    "optimize",
    "tinygrad",
    "triton",
]
