import math
import re
import subprocess

import ferrocast
import numba_kernels
import numpy as np
import pytest
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof
from numba_kernels import compile_launch
from triton import knobs


@pytest.fixture(autouse=True)
def device():
    with numba_kernels.imagined_gpu():
        yield


def flattened(argument):
    """An array is passed as the fields of Numba's struct."""
    if not isinstance(argument, np.ndarray):
        return [argument]
    heading = np.array([0, 0, argument.size, argument.itemsize], np.int64)
    return [*heading, argument, *np.array(argument.shape + argument.strides, np.int64)]


def run(launch, case, ptx):
    arguments = [field for argument in case.arguments for field in flattened(argument)]
    launch(ptx, re.search(r"\.entry ([^(]+)", ptx)[1], arguments, case.blocks, case.threads)
    return case.arguments[-1]


def is_ours(ptx):
    return "NVVM Compiler" not in ptx


@pytest.mark.parametrize("optimizes", [True, False])
@pytest.mark.parametrize("make", numba_kernels.CASES)
def test_kernel_matches_numpy(launch, tmp_path, make, optimizes):
    case = make()
    with ferrocast.numba.enable(strict=True):
        ptx = compile_launch(case, opt=optimizes)
    assert is_ours(ptx)
    np.testing.assert_allclose(run(launch, case, ptx), case.expected, *[case.tolerance] * 2)
    assemble = [knobs.nvidia.ptxas.path, "-arch=sm_80", tmp_path / "code.ptx"]
    subprocess.run(assemble, cwd=tmp_path, check=True)


@pytest.mark.parametrize("is_fast", [False, True])
def test_fast_math_approximates_and_flushes(launch, is_fast):
    def kernel(x):
        x[0] = math.sqrt(x[0])
        x[1] += x[1]

    case = numba_kernels.Launch(kernel, [np.array([4, 1e-40], np.float32)], None, (1,), (1,))
    with ferrocast.numba.enable(strict=True):
        ptx = compile_launch(case, fastmath=is_fast)
    assert ("sqrt.approx.ftz" if is_fast else "sqrt.rn.f32") in ptx
    assert list(run(launch, case, ptx)) == [2, 0 if is_fast else 2 * np.float32(1e-40)]


def test_line_info():
    with ferrocast.numba.enable(strict=True):
        assert ".loc " in compile_launch(numba_kernels.strided_saxpy(), lineinfo=True)


def test_a_refused_kernel_falls_back_with_one_warning():
    case = numba_kernels.strided_saxpy()
    with ferrocast.numba.enable(), pytest.warns(ferrocast.FallbackWarning, match="debug") as seen:
        assert not is_ours(compile_launch(case, debug=True, opt=False))
    assert len(seen) == 1
    with ferrocast.numba.enable(strict=True), pytest.raises(ferrocast.Error, match="debug"):
        compile_launch(case, debug=True, opt=False)
    assert not is_ours(compile_launch(case))


def test_a_jitted_kernel_is_ours_and_has_its_own_cache_key():
    case = numba_kernels.strided_saxpy()
    jitted = cuda.jit(case.kernel)
    with ferrocast.numba.enable(strict=True):
        signature = tuple(map(typeof, case.arguments))
        kernel = dispatcher._Kernel(case.kernel, signature, **jitted.targetoptions)
        assert not kernel.library._lto and is_ours(kernel.inspect_asm((8, 0)))
        key = kernel.library.codegen.magic_tuple()
    assert ferrocast.__version__ in key[-1] and key[:-1] == kernel.library.codegen.magic_tuple()
