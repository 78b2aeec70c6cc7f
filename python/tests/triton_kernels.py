"""Triton kernels. Each case gives a launch, whose last array is the result, and NumPy's answer."""

import math
from dataclasses import dataclass, field

import numpy as np
import triton
import triton.language as tl
from arrays import integers, normal
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice

TARGETS = {
    "sm_80": GPUTarget("cuda", 80, 32),
    "sm_90": GPUTarget("cuda", 90, 32),
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx1100": GPUTarget("hip", "gfx1100", 32),
}


@dataclass
class Launch:
    kernel: triton.JITFunction
    blocks: tuple
    arguments: list
    constants: dict
    expected: np.ndarray
    tolerance: float = 1e-5
    options: dict = field(default_factory=dict)


def compile_launch(case, target, **options):
    signature, attributes = dict.fromkeys(case.kernel.arg_names, "constexpr"), {}
    for number, argument in enumerate(case.arguments):
        name = argument.dtype.kind.replace("f", "fp") + str(8 * argument.dtype.itemsize)
        if isinstance(argument, np.ndarray):
            name, attributes[number,] = f"*{name}", [["tt.divisibility", 16]]
        signature[case.kernel.arg_names[number]] = name
    source = ASTSource(case.kernel, signature, case.constants, attributes)
    return triton.compile(source, target=target, options=case.options | options)


CASES = []


def case(function):
    CASES.append(function)
    return function


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@triton.jit
def scaled_sum(x, y, scale, n, out, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, scale * tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@case
def ragged_sum():
    x, y = normal(2, 700)
    arguments = [x, y, np.float32(1.5), np.int32(700), np.zeros_like(x)]
    return Launch(scaled_sum, (3,), arguments, {"N": 256}, 1.5 * x + y)


@triton.jit
def softmax(x, n, out, N: tl.constexpr):
    column = tl.arange(0, N)
    at = tl.program_id(0) * n + column
    row = tl.load(x + at, column < n, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), column < n)


@case
def row_softmax():
    x = normal(3, 200)
    return Launch(softmax, (3,), [x, np.int32(200), np.zeros_like(x)], {"N": 256}, softmax_of(x))


@triton.jit
def standardize(x, gain, out, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    row = tl.load(x + at)
    row -= tl.sum(row) / N
    tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / N) * tl.load(gain + tl.arange(0, N)))


@case
def layer_norm():
    x, gain = normal(2, 512), normal(512)
    expected = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * gain
    return Launch(standardize, (2,), [x, gain, np.zeros_like(x)], {"N": 512}, expected)


@triton.jit
def rms_half(x, out, N: tl.constexpr):
    row = tl.load(x + tl.arange(0, N)).to(tl.float32)
    tl.store(out + tl.arange(0, N), (row / tl.sqrt(tl.sum(row * row) / N)).to(tl.float16))


@case
def half_rms_norm():
    x = normal(1024, dtype=np.float16)
    expected = x / np.sqrt(np.mean(np.float64(x) ** 2))
    return Launch(rms_half, (1,), [x, np.zeros_like(x)], {"N": 1024}, expected, 2e-3)


@triton.jit
def gelu(x, out, N: tl.constexpr):
    value = tl.load(x + tl.arange(0, N))
    tl.store(out + tl.arange(0, N), 0.5 * value * (1 + tl.erf(value * 0.7071067811865476)))


@case
def exact_gelu():
    x = normal(256)
    expected = 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
    return Launch(gelu, (1,), [x, np.zeros_like(x)], {"N": 256}, expected)


@triton.jit
def waves(x, out, N: tl.constexpr):
    value = tl.load(x + tl.arange(0, N))
    mixed = libdevice.sin(100 * value) + libdevice.atan(value) + libdevice.log1p(value * value)
    tl.store(out + tl.arange(0, N), mixed)


@case
def double_library_math():
    x = normal(128, dtype=np.float64)
    expected = np.sin(100 * x) + np.arctan(x) + np.log1p(x * x)
    return Launch(waves, (1,), [x, np.zeros_like(x)], {"N": 128}, expected, 1e-12)


@triton.jit
def product(a, b, depth, out, N: tl.constexpr):
    side = tl.arange(0, N)
    rows, total = tl.program_id(0) * N + side, tl.zeros((N, N), out.dtype.element_ty)
    for start in range(0, depth, N):
        left = tl.load(a + rows[:, None] * depth + (start + side)[None, :])
        right = tl.load(b + (start + side)[:, None] * N + side[None, :])
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(out + rows[:, None] * N + side[None, :], total)


@case
def half_matrix_product():
    a, b = normal(128, 192, dtype=np.float16), normal(192, 64, dtype=np.float16)
    expected = np.float32(a) @ np.float32(b)
    arguments = [a, b, np.int32(192), np.zeros_like(expected)]
    return Launch(product, (2,), arguments, {"N": 64}, expected, 1e-3)


@case
def float_matrix_product():
    a, b = normal(16, 48), normal(48, 16)
    return Launch(product, (1,), [a, b, np.int32(48), np.zeros_like(a @ b)], {"N": 16}, a @ b, 1e-4)


@triton.jit
def attend(q, k, v, length, out, N: tl.constexpr):
    tile = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    query, total = tl.load(q + tile), tl.zeros((N, N), tl.float32)
    peak, weight = tl.full((N,), -float("inf"), tl.float32), tl.zeros((N,), tl.float32)
    for start in range(0, length * N, N * N):
        scores = tl.dot(query, tl.trans(tl.load(k + start + tile))) * 0.125
        higher = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = total * decay[:, None] + tl.dot(powers.to(tl.float16), tl.load(v + start + tile))
        peak, weight = higher, weight * decay + tl.sum(powers, 1)
    tl.store(out + tile, total / weight[:, None])


@case
def online_attention():
    q, (k, v) = normal(32, 32, dtype=np.float16), normal(2, 96, 32, dtype=np.float16)
    expected = softmax_of(np.float32(q) @ np.float32(k).T / 8) @ np.float32(v)
    arguments = [q, k, v, np.int32(96), np.zeros_like(expected)]
    return Launch(attend, (1,), arguments, {"N": 32}, expected, 3e-3)


@triton.jit
def transpose(x, out, N: tl.constexpr):
    rows, columns = tl.program_id(0) * N + tl.arange(0, N), tl.program_id(1) * N + tl.arange(0, N)
    tile = tl.load(x + rows[:, None] * tl.num_programs(1) * N + columns[None, :])
    tl.store(out + columns[:, None] * tl.num_programs(0) * N + rows[None, :], tl.trans(tile))


@case
def tiled_transpose():
    x = normal(64, 96)
    return Launch(transpose, (2, 3), [x, np.zeros((96, 64), np.float32)], {"N": 32}, x.T, 0)


@triton.jit
def running_sum(x, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), tl.cumsum(tl.load(x + tl.arange(0, N))))


@case
def long_prefix_sum():
    x = integers(2**40, 512, dtype=np.int64)
    return Launch(running_sum, (1,), [x, np.zeros_like(x)], {"N": 512}, x.cumsum(), 0)


@triton.jit
def chain(gain_a, bias_a, gain_b, bias_b):
    return gain_a * gain_b, bias_a * gain_b + bias_b


@triton.jit
def smooth(x, decay, out, N: tl.constexpr):
    pairs = tl.full((N,), decay, tl.float32), tl.load(x + tl.arange(0, N))
    tl.store(out + tl.arange(0, N), tl.associative_scan(pairs, 0, chain)[1])


@case
def linear_recurrence():
    x = normal(256)
    expected = np.convolve(x, 0.75 ** np.arange(256))[:256]
    return Launch(smooth, (1,), [x, np.float32(0.75), np.zeros_like(x)], {"N": 256}, expected)


@triton.jit
def best(x, out, N: tl.constexpr):
    row = tl.load(x + tl.program_id(0) * N + tl.arange(0, N))
    tl.store(out + tl.program_id(0), tl.argmax(row, 0))


@case
def row_argmax():
    x = normal(4, 256)
    return Launch(best, (4,), [x, np.zeros(4, np.int32)], {"N": 256}, x.argmax(1), 0)


@triton.jit
def order(x, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), tl.sort(tl.load(x + tl.arange(0, N))))


@case
def sorted_keys():
    x = integers(1000, 128)
    return Launch(order, (1,), [x, np.zeros_like(x)], {"N": 128}, np.sort(x), 0)


@triton.jit
def tally(keys, out, N: tl.constexpr):
    tl.atomic_add(out + tl.load(keys + tl.program_id(0) * N + tl.arange(0, N)), 1)


@case
def atomic_histogram():
    keys = integers(19, 512)
    return Launch(tally, (2,), [keys, np.zeros(19, np.int32)], {"N": 256}, np.bincount(keys), 0)


@triton.jit
def peak(x, out, N: tl.constexpr):
    tl.atomic_max(out, tl.max(tl.load(x + tl.program_id(0) * N + tl.arange(0, N))))


@case
def atomic_float_maximum():
    x = normal(384)
    return Launch(peak, (3,), [x, np.full(1, -9, np.float32)], {"N": 128}, x.max(keepdims=True), 0)


@triton.jit
def embed(table, tokens, out, N: tl.constexpr):
    row = tl.load(table + tl.load(tokens + tl.program_id(0)) * N + tl.arange(0, N))
    tl.store(out + tl.program_id(0) * N + tl.arange(0, N), row)


@case
def embedding_lookup():
    table, tokens = normal(11, 64, dtype=np.float16), integers(11, 5, dtype=np.int64)
    arguments = [table, tokens, np.zeros((5, 64), np.float16)]
    return Launch(embed, (5,), arguments, {"N": 64}, table[tokens], 0)


@triton.jit
def unpack(packed, scale, out, N: tl.constexpr):
    pairs = tl.load(packed + tl.arange(0, N))
    nibbles = tl.interleave(pairs & 15, pairs >> 4)
    tl.store(out + tl.arange(0, 2 * N), (nibbles.to(tl.float32) - 8) * scale)


@case
def four_bit_weights():
    packed = integers(256, 256, dtype=np.uint8)
    expected = (np.stack([packed & 15, packed >> 4], 1).ravel() - 8.0) * 0.25
    arguments = [packed, np.float32(0.25), np.zeros(512, np.float32)]
    return Launch(unpack, (1,), arguments, {"N": 256}, expected, 0)


@triton.jit
def mix(x, modulus, out, N: tl.constexpr):
    state = tl.load(x + tl.arange(0, N))
    for _ in tl.static_range(3):
        state = (state ^ (state >> 29)) * 0x2545F4914F6CDD1D
    tl.store(out + tl.arange(0, N), state % modulus)


@case
def long_hash():
    x = expected = integers(2**62, 128, dtype=np.uint64)
    for _ in range(3):
        expected = (expected ^ (expected >> 29)) * np.uint64(0x2545F4914F6CDD1D)
    modulus = np.uint64(10**12 + 39)
    return Launch(mix, (1,), [x, modulus, np.zeros_like(x)], {"N": 128}, expected % modulus, 0)


@triton.jit
def euclid(x, y, out, N: tl.constexpr):
    a, b = tl.load(x + tl.arange(0, N)), tl.load(y + tl.arange(0, N))
    while tl.max(b) > 0:
        a, b = tl.where(b > 0, b, a), tl.where(b > 0, a % tl.maximum(b, 1), 0)
    tl.store(out + tl.arange(0, N), a)


@case
def greatest_divisors():
    x, y = integers(5000, 2, 128)
    return Launch(euclid, (1,), [x, y, np.zeros_like(x)], {"N": 128}, np.gcd(x, y), 0)


@triton.jit
def coarsen(x, out, N: tl.constexpr):
    tl.store(out + tl.arange(0, N), tl.load(x + tl.arange(0, N)).to(tl.bfloat16).to(tl.float32))


@case
def bfloat_rounding():
    x = normal(256)
    bits = x.view(np.uint32)
    expected = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)
    return Launch(coarsen, (1,), [x, np.zeros_like(x)], {"N": 256}, expected, 0)
