"""The front ends' own launchers on an NVIDIA GPU. pytest runs this file only when it is named."""

import ferrocast
import large_kernels
import numba_kernels
import numpy as np
import pytest
import triton_kernels
from launchers import with_numba, with_triton


def cases(of_triton, of_numba):
    return pytest.mark.parametrize(
        ("make", "adapter", "prepare"),
        [
            pytest.param(m, ferrocast.triton, with_triton, id=f"triton-{m.__name__}")
            for m in of_triton
        ]
        + [
            pytest.param(m, ferrocast.numba, with_numba, id=f"numba-{m.__name__}") for m in of_numba
        ],
    )


def result(prepare, case, is_ours):
    launch, fetch, ptx = prepare(case)
    assert ("ferrocast" in ptx.partition(".version")[0]) == is_ours
    launch()
    return fetch()


def assert_close(found, expected, tolerance):
    if tolerance:
        np.testing.assert_allclose(found, expected, tolerance, tolerance)
    else:
        np.testing.assert_array_equal(found, expected)


@cases(triton_kernels.CASES, numba_kernels.CASES)
def test_kernel_matches_numpy(make, adapter, prepare):
    case = make()
    with adapter.enable(strict=True):
        assert_close(result(prepare, case, True), case.expected, case.tolerance)


@cases(large_kernels.TRITON, large_kernels.NUMBA)
def test_large_kernel_matches_the_other_compiler(make, adapter, prepare):
    case = make()
    expected = result(prepare, case, False)
    assert expected.any()
    with adapter.enable(strict=True):
        assert_close(result(prepare, case, True), expected, case.tolerance)
