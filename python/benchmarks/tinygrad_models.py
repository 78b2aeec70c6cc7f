"""Prints the seconds of a model's first step, which compiles, and of its fastest later one."""

import sys
from collections.abc import Callable

import ferrocast
import numpy as np
from front_ends import seconds
from tinygrad import Context, Tensor, TinyJit, nn

LATER_STEPS = 12


def normal(*shape: int) -> Tensor:
    return Tensor(np.random.default_rng(0).standard_normal(shape, np.float32) / 8).realize()


def training() -> Callable[[], Tensor]:
    images, labels = normal(32, 1, 28, 28), Tensor(np.arange(32, dtype=np.int32) % 10).realize()
    first, second, dense = weights = [normal(8, 1, 5, 5), normal(16, 8, 3, 3), normal(400, 10)]
    optimizer = nn.optim.SGD(weights, 0.1)

    def step() -> Tensor:
        optimizer.zero_grad()
        maps = images.conv2d(first).relu().max_pool2d().conv2d(second).relu().max_pool2d()
        loss = (maps.flatten(1) @ dense).sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimizer.schedule_step())

    return step


def attention() -> Callable[[], Tensor]:
    query, key, value = (normal(2, 8, 256, 64) for _ in range(3))
    return lambda: query.scaled_dot_product_attention(key, value, is_causal=True).realize()


if __name__ == "__main__":
    if "--ferrocast" in sys.argv:
        ferrocast.tinygrad.enable(strict=True)
    with Context(TRAINING=1):
        step = TinyJit({"training": training, "attention": attention}[sys.argv[1]]())
        first, *later = (seconds(lambda: step().numpy()) for _ in range(1 + LATER_STEPS))
    print(first, min(later))
