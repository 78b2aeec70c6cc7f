"""Launches that fill a GPU. They are too large for NumPy, so the answer is the other compiler's."""

import math

import numba_kernels
import numpy as np
import triton
import triton.language as tl
import triton_kernels
from arrays import integers, normal
from numba import cuda

TRITON, NUMBA = [], []
SIDE = 4096


def triton_case(function):
    TRITON.append(function)
    return function


def numba_case(function):
    NUMBA.append(function)
    return function


def on_triton(kernel, blocks, arguments, constants, tolerance=1e-4, **options):
    return triton_kernels.Launch(kernel, blocks, arguments, constants, None, tolerance, options)


def on_numba(kernel, arguments, blocks, threads=(256,), tolerance=1e-4):
    return numba_kernels.Launch(kernel, arguments, None, blocks, threads, tolerance)


@triton_case
def vector_sum():
    x, y = normal(2, SIDE * SIDE)
    arguments = [x, y, np.float32(1.5), np.int32(x.size), np.zeros_like(x)]
    return on_triton(triton_kernels.scaled_sum, (x.size // 1024,), arguments, {"N": 1024})


@triton_case
def softmax():
    x = normal(SIDE, 4000)
    arguments = [x, np.int32(4000), np.zeros_like(x)]
    return on_triton(triton_kernels.softmax, (SIDE,), arguments, {"N": SIDE}, num_warps=8)


@triton_case
def layer_norm():
    x = normal(SIDE, SIDE)
    arguments = [x, normal(SIDE), np.zeros_like(x)]
    return on_triton(triton_kernels.standardize, (SIDE,), arguments, {"N": SIDE}, num_warps=8)


@triton_case
def transpose():
    x = normal(SIDE, SIDE)
    return on_triton(triton_kernels.transpose, (64, 64), [x, np.zeros_like(x)], {"N": 64}, 0)


@triton_case
def argmax():
    arguments = [normal(SIDE, SIDE), np.zeros(SIDE, np.int32)]
    return on_triton(triton_kernels.best, (SIDE,), arguments, {"N": SIDE}, 0)


@triton.jit
def by_rows(x, out, N: tl.constexpr, WORK: tl.constexpr):
    WORK(x + tl.program_id(0) * N, out + tl.program_id(0) * N, N)


def on_rows(work, x):
    rows, length = x.shape
    return on_triton(by_rows, (rows,), [x, np.zeros_like(x)], {"N": length, "WORK": work})


@triton_case
def sort():
    return on_rows(triton_kernels.order, integers(10**6, SIDE, 1024))


@triton_case
def prefix_sum():
    return on_rows(triton_kernels.running_sum, integers(2**40, SIDE, 2048, dtype=np.int64))


@triton_case
def gelu():
    return on_rows(triton_kernels.gelu, normal(4 * SIDE, 1024))


@triton_case
def double_library_math():
    return on_rows(triton_kernels.waves, normal(4 * SIDE, 512, dtype=np.float64))


@triton.jit
def tiled(a, b, out, SIZE: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows, columns = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1) * N + tl.arange(0, N)
    left = a + rows[:, None] * SIZE + tl.arange(0, K)[None, :]
    right = b + columns[None, :] * SIZE + tl.arange(0, K)[:, None]
    total = tl.zeros((M, N), out.dtype.element_ty)
    for _ in range(0, SIZE, K):
        total = tl.dot(tl.load(left), tl.load(right), total, out_dtype=total.dtype)
        left, right = left + K, right + K
    tl.store(out + rows[:, None] * SIZE + columns[None, :], total)


@triton.jit
def copied(a, b, out, SIZE: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [SIZE, SIZE], [SIZE, 1], [M, K])
    right = tl.make_tensor_descriptor(b, [SIZE, SIZE], [SIZE, 1], [N, K])
    row, column, total = tl.program_id(0) * M, tl.program_id(1) * N, tl.zeros((M, N), tl.float32)
    for start in range(0, SIZE, K):
        total = tl.dot(left.load([row, start]), right.load([column, start]).T, total)
    tl.make_tensor_descriptor(out, [SIZE, SIZE], [SIZE, 1], [M, N]).store([row, column], total)


def product(kernel, factors, result, depth):
    arguments = [*factors, np.zeros((SIDE, SIDE), result)]
    constants = {"SIZE": SIDE, "M": 128, "N": 256, "K": depth}
    return on_triton(kernel, (SIDE // 128, SIDE // 256), arguments, constants, num_warps=8)


@triton_case
def half_product():
    return product(tiled, normal(2, SIDE, SIDE, dtype=np.float16), np.float32, 64)


@triton_case
def byte_product():
    return product(tiled, integers(100, 2, SIDE, SIDE, dtype=np.int8), np.int32, 128)


@triton_case
def float_product():
    return product(tiled, normal(2, SIDE, SIDE), np.float32, 32)


@triton_case
def half_product_by_tensor_copies():
    return product(copied, normal(2, SIDE, SIDE, dtype=np.float16), np.float32, 64)


@triton.jit
def attend(q, k, v, out, LENGTH: tl.constexpr, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    head = tl.program_id(1) * LENGTH * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * M + tl.arange(0, M)
    query, total = tl.load(q + head + rows[:, None] * D), tl.zeros((M, D), tl.float32)
    peak, weight = tl.full((M,), -float("inf"), tl.float32), tl.zeros((M,), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * M, N):
        columns = start + tl.arange(0, N)
        scores = tl.dot(query, tl.load(k + head + columns[:, None] * D).T) * 0.125
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -1e6)
        higher = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        values = tl.load(v + head + columns[:, None] * D)
        total = tl.dot(powers.to(tl.float16), values, total * decay[:, None])
        peak, weight = higher, weight * decay + tl.sum(powers, 1)
    tl.store(out + head + rows[:, None] * D, (total / weight[:, None]).to(tl.float16))


@triton_case
def causal_attention():
    q, k, v = normal(3, 32, SIDE, 128, dtype=np.float16)
    constants = {"LENGTH": SIDE, "M": 128, "N": 64, "D": 128}
    arguments = [q, k, v, np.zeros_like(q)]
    return on_triton(attend, (SIDE // 128, 32), arguments, constants, 2e-3, num_warps=8)


def repeated(make, times=1 << 16):
    """A small case whose threads each take one element, on that many copies of its arrays."""
    small = make()
    arguments = [np.tile(array, times) for array in small.arguments]
    return on_numba(small.kernel, arguments, (128 * times // 256,), tolerance=small.tolerance)


for small in (
    numba_kernels.great_circles,
    numba_kernels.float_math,
    numba_kernels.complex_iteration,
    numba_kernels.local_median,
    numba_kernels.constant_filter,
    numba_kernels.device_function,
    numba_kernels.bit_counts,
):
    numba_case(lambda small=small: repeated(small)).__name__ = small.__name__


@numba_case
def saxpy():
    arguments = [np.float32(3), *normal(2, 4 * SIDE * SIDE)]
    return on_numba(numba_kernels.strided_saxpy().kernel, arguments, (SIDE,))


@numba_case
def tiled_product():
    a, b = normal(2, 2048, 2048)
    kernel = numba_kernels.tiled_product().kernel
    return on_numba(kernel, [a, b, np.zeros_like(a)], (256, 256), (8, 8))


@numba_case
def histogram():
    keys = integers(64, SIDE * SIDE)
    kernel = numba_kernels.shared_histogram().kernel
    return on_numba(kernel, [keys, np.zeros(64, np.int32)], (keys.size // 64,), (64,), 0)


@numba_case
def stencil():
    def kernel(x, out):
        column, row = cuda.grid(2)
        if 0 < row < x.shape[0] - 1 and 0 < column < x.shape[1] - 1:
            around = x[row - 1, column] + x[row + 1, column] + x[row, column - 1]
            out[row, column] = (around + x[row, column + 1]) / 4

    x = normal(SIDE, SIDE)
    return on_numba(kernel, [x, np.zeros_like(x)], (SIDE // 32, SIDE // 8), (32, 8))


@numba_case
def gravity():
    def kernel(places, out):
        i, pull = cuda.grid(1), np.float32(0)
        for j in range(places.shape[0]):
            x, y = places[j, 0] - places[i, 0], places[j, 1] - places[i, 1]
            pull += x / math.sqrt(x * x + y * y + np.float32(0.01))
        out[i] = pull

    places = normal(8 * SIDE, 2)
    return on_numba(kernel, [places, np.zeros(8 * SIDE, np.float32)], (256,), (128,), 1e-2)
