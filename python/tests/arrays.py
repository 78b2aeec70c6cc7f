"""Seeded inputs for the kernels of the front ends."""

import numpy as np


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def integers(limit, *shape, dtype=np.int32):
    return np.random.default_rng(limit).integers(0, limit, shape).astype(dtype)
