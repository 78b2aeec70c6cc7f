"""Numba kernels. Each case gives a launch, whose last array is the result, and NumPy's answer."""

import math
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from arrays import integers, normal
from numba import cuda
from numba.cuda import codegen, dispatcher
from numba.cuda.typing.typeof import typeof

EVERY_LANE = 0xFFFFFFFF
WEIGHTS = np.array([1, 4, 6, 4, 1], np.float32) / 16


@dataclass
class Launch:
    kernel: Callable
    arguments: list
    expected: np.ndarray
    blocks: tuple = (2,)
    threads: tuple = (64,)
    tolerance: float = 0


@contextmanager
def imagined_gpu():
    """Numba asks the GPU for its generation."""
    device = SimpleNamespace(compute_capability=(8, 0))
    with (
        patch.object(dispatcher, "get_current_device", lambda: device),
        patch.object(codegen.devices, "get_context", lambda: SimpleNamespace(device=device)),
        patch.object(codegen.runtime.runtime, "get_version", lambda: (12, 9)),
    ):
        yield


def compile_launch(case, **options):
    signature = tuple(map(typeof, case.arguments))
    return cuda.compile_ptx(case.kernel, signature, cc=(8, 0), **options)[0]


CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def strided_saxpy():
    def kernel(a, x, y):
        for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
            y[i] += a * x[i]

    x, y = normal(2, 300)
    return Launch(kernel, [np.float32(3), x, y], 3 * x + y, tolerance=1e-6)


@case
def tiled_product():
    def kernel(a, b, out):
        left, right = cuda.shared.array((8, 8), np.float32), cuda.shared.array((8, 8), np.float32)
        column, row = cuda.grid(2)
        x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, np.float32(0)
        for start in range(0, a.shape[1], 8):
            left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
            cuda.syncthreads()
            for k in range(8):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        out[row, column] = total

    a, b = normal(16, 24), normal(24, 8)
    return Launch(kernel, [a, b, np.zeros_like(a @ b)], a @ b, (1, 2), (8, 8), 1e-5)


@case
def warp_sums():
    def kernel(x, out):
        value = x[cuda.grid(1)]
        for distance in (16, 8, 4, 2, 1):
            value += cuda.shfl_down_sync(EVERY_LANE, value, distance)
        if cuda.laneid == 0:
            out[cuda.grid(1) // 32] = value

    x = normal(128, dtype=np.float64)
    return Launch(kernel, [x, np.zeros(4)], x.reshape(4, 32).sum(1), tolerance=1e-12)


@case
def every_shuffle():
    def kernel(x, out):
        i = cuda.grid(1)
        out[0, i] = cuda.shfl_sync(EVERY_LANE, x[i], 5)
        out[1, i] = cuda.shfl_up_sync(EVERY_LANE, x[i], 1)
        out[2, i] = cuda.shfl_xor_sync(EVERY_LANE, x[i], 3)

    x, i = integers(999, 128), np.arange(128)
    expected = x[np.stack([i // 32 * 32 + 5, i - (i % 32 > 0), i ^ 3])]
    return Launch(kernel, [x, np.zeros_like(expected)], expected)


@case
def every_vote():
    def kernel(x, out):
        holds, warp = x[cuda.grid(1)] > 0, cuda.grid(1) // 32
        out[0, warp] = cuda.all_sync(EVERY_LANE, holds)
        out[1, warp] = cuda.any_sync(EVERY_LANE, holds)
        out[2, warp] = cuda.eq_sync(EVERY_LANE, holds)
        out[3, warp] = cuda.ballot_sync(EVERY_LANE, holds)

    x = integers(2, 4, 32)
    x[0], x[1] = 0, 1
    votes = [x.all(1), x.any(1), x.all(1) == x.any(1), x @ 2 ** np.arange(32)]
    return Launch(kernel, [x.ravel(), np.zeros((4, 4), np.uint32)], np.stack(votes))


@case
def matching_lanes():
    def kernel(x, out):
        i = cuda.grid(1)
        out[0, i] = cuda.match_any_sync(EVERY_LANE, x[i])
        out[1, i] = cuda.match_all_sync(EVERY_LANE, x[i])[1]

    x = integers(3, 4, 32, dtype=np.int64)
    x[2] = 7
    same = x[:, :, None] == x[:, None, :]
    expected = np.stack([same @ 2 ** np.arange(32), same.all(2)]).reshape(2, 128)
    return Launch(kernel, [x.ravel(), np.zeros((2, 128), np.uint32)], expected)


@case
def shared_histogram():
    def kernel(keys, out):
        counts = cuda.shared.array(64, np.int32)
        counts[cuda.threadIdx.x] = 0
        cuda.syncthreads()
        cuda.atomic.add(counts, keys[cuda.grid(1)], 1)
        cuda.syncthreads()
        cuda.atomic.add(out, cuda.threadIdx.x, counts[cuda.threadIdx.x])

    keys = integers(64, 128)
    return Launch(kernel, [keys, np.zeros(64, np.int32)], np.bincount(keys, minlength=64))


@case
def double_atomics():
    def kernel(x, out):
        cuda.atomic.max(out, 0, x[cuda.grid(1)])
        cuda.atomic.min(out, 1, x[cuda.grid(1)])
        cuda.atomic.sub(out, 2, x[cuda.grid(1)])

    x = normal(128, dtype=np.float64)
    return Launch(kernel, [x, np.zeros(3)], [x.max(), x.min(), -x.sum()], tolerance=1e-12)


@case
def great_circles():
    def kernel(latitude, longitude, out):
        i = cuda.grid(1)
        across = math.cos(latitude[i]) * math.sin(longitude[i] / 2) ** 2
        out[i] = 2 * math.asin(math.sqrt(abs(math.sin(latitude[i] / 2) ** 2 + across)))

    a, b = normal(2, 128, dtype=np.float64) / 3
    expected = 2 * np.arcsin(np.sqrt(abs(np.sin(a / 2) ** 2 + np.cos(a) * np.sin(b / 2) ** 2)))
    return Launch(kernel, [a, b, np.zeros_like(a)], expected, tolerance=1e-13)


@case
def float_math():
    def kernel(x, out):
        value = x[cuda.grid(1)]
        out[cuda.grid(1)] = math.tanh(value) + math.exp(value) * math.log(abs(value))

    x = normal(128)
    expected = np.tanh(x) + np.exp(x) * np.log(abs(x))
    return Launch(kernel, [x, np.zeros_like(x)], expected, tolerance=1e-5)


@case
def complex_iteration():
    def kernel(c, out):
        z = 0j
        for _ in range(6):
            z = z * z / (1 + abs(z)) + c[cuda.grid(1)]
        out[cuda.grid(1)] = z

    c, z = normal(256, dtype=np.float64).view(np.complex128), 0
    for _ in range(6):
        z = z * z / (1 + abs(z)) + c
    return Launch(kernel, [c, np.zeros_like(c)], z, tolerance=1e-10)


@case
def local_median():
    def kernel(x, out):
        window, i = cuda.local.array(7, np.int32), cuda.grid(1)
        for taken in range(7):
            at = taken
            while at > 0 and window[at - 1] > x[i + taken]:
                window[at] = window[at - 1]
                at -= 1
            window[at] = x[i + taken]
        out[i] = window[3]

    x = integers(500, 134)
    expected = np.median(np.lib.stride_tricks.sliding_window_view(x, 7), 1)
    return Launch(kernel, [x, np.zeros(128, np.int32)], expected)


@case
def constant_filter():
    def kernel(x, out):
        weights = cuda.const.array_like(WEIGHTS)
        for tap, weight in enumerate(weights):
            out[cuda.grid(1)] += weight * x[cuda.grid(1) + tap]

    x = normal(132)
    expected = np.convolve(x, WEIGHTS, "valid")
    return Launch(kernel, [x, np.zeros_like(expected)], expected, tolerance=1e-6)


@case
def device_function():
    @cuda.jit(device=True)
    def divisor(a, b):
        while b:
            a, b = b, a % b
        return a

    def kernel(x, y, out):
        i = cuda.grid(1)
        out[i] = (x[i] - 5000) // divisor(x[i], y[i] + 1)

    x, y = integers(9000, 2, 128, dtype=np.int64)
    return Launch(kernel, [x, y, np.zeros_like(x)], (x - 5000) // np.gcd(x, y + 1))


@case
def bit_counts():
    def kernel(x, out):
        value = x[cuda.grid(1)]
        out[cuda.grid(1)] = cuda.popc(value) + 100 * cuda.clz(value) + 10000 * cuda.ffs(value)

    x = integers(2**30, 128, dtype=np.uint32) + 1
    first = np.log2(x & -x).astype(int) + 1
    expected = np.bitwise_count(x) + 100 * (31 - np.log2(x).astype(int)) + 10000 * first
    return Launch(kernel, [x, np.zeros_like(x)], expected)


@case
def block_counts():
    def kernel(x, out):
        out[cuda.blockIdx.x] = cuda.syncthreads_count(np.int32(x[cuda.grid(1)] > 0))

    x = normal(128)
    return Launch(kernel, [x, np.zeros(2, np.int32)], (x.reshape(2, 64) > 0).sum(1))
