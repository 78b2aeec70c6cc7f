"""Launches a case on a GPU through its front end. Each gives a function that launches it, one
that fetches its result, and its PTX."""

import numpy as np
import torch
import triton
from numba import cuda
from triton_kernels import compile_launch


def with_triton(case):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    kernel = compile_launch(case, triton.runtime.driver.active.get_current_target())
    arguments = [
        torch.tensor(argument.copy(), device="cuda") if argument.ndim else argument.item()
        for argument in case.arguments
    ]
    launch = kernel[(*case.blocks, 1, 1)[:3]]
    return (
        lambda: launch(*arguments, *case.constants.values()),
        lambda: arguments[-1].cpu().numpy(),
        kernel.asm["ptx"],
    )


def with_numba(case):
    arguments = [
        cuda.to_device(np.ascontiguousarray(argument)) if argument.ndim else argument
        for argument in case.arguments
    ]
    kernel = cuda.jit(case.kernel).specialize(*arguments)
    (ptx,) = kernel.inspect_asm().values()
    launch = kernel[case.blocks, case.threads]
    return lambda: launch(*arguments), arguments[-1].copy_to_host, ptx
