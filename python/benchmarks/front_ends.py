"""Measures what a user of each front end waits for, with ferrocast and without it."""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import ferrocast

HERE = Path(__file__).parent
ROUNDS = 3

Job = Callable[[], object]


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def compare(
    name: str, jobs: list[Job], enable: Callable[..., AbstractContextManager[object, bool | None]]
) -> None:
    """The compilers take turns, so that a busy machine slows both."""
    pairs = []
    for job in jobs:
        theirs, ours = [], []
        for _ in range(ROUNDS):
            theirs.append(seconds(job))
            with enable(strict=True):
                ours.append(seconds(job))
        pairs.append((min(theirs), min(ours)))
    before, after = (1000 * statistics.geometric_mean(side) for side in zip(*pairs, strict=True))
    gains = [theirs / ours for theirs, ours in pairs]
    print(
        f"{name}: {len(jobs)} kernels, {before:.0f} ms without and {after:.0f} ms with ferrocast, "
        f"{before / after:.2f} times as fast ({min(gains):.2f} to {max(gains):.2f})"
    )


def triton() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1")
        from triton_kernels import CASES, TARGETS, compile_launch

        for chip, target in TARGETS.items():
            jobs: list[Job] = [functools.partial(compile_launch, make(), target) for make in CASES]
            compare(f"Triton, {chip}", jobs, ferrocast.triton.enable)


def numba() -> None:
    from numba_kernels import CASES, compile_launch, imagined_gpu

    with imagined_gpu():
        jobs: list[Job] = [functools.partial(compile_launch, make()) for make in CASES]
        compare("Numba, sm_80", jobs, ferrocast.numba.enable)


def tinygrad() -> None:
    """tinygrad keeps its programs in memory, so each run is a process."""
    compilers = {"clang": ["CPU:CLANG"], "LLVM": ["CPU:LLVM"], "ferrocast": ["CPU", "--ferrocast"]}
    for model in ("training", "attention"):
        runs: dict[str, list[list[float]]] = {name: [] for name in compilers}
        for _ in range(ROUNDS):
            for name, (device, *flags) in compilers.items():
                printed = subprocess.check_output(
                    [sys.executable, HERE / "tinygrad_models.py", model, *flags],
                    env=os.environ | {"DEV": device, "CACHELEVEL": "0", "PARALLEL": "0"},
                )
                runs[name].append([float(word) for word in printed.split()])
        for name, times in runs.items():
            first, later = (1000 * min(column) for column in zip(*times, strict=True))
            print(f"tinygrad, {model}, {name}: first step {first:.0f} ms, later {later:.1f} ms")


if __name__ == "__main__":
    benchmarks = {"triton": triton, "numba": numba, "tinygrad": tinygrad}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("front_end", choices=benchmarks)
    sys.path.append(str(HERE.parent / "tests"))
    benchmarks[parser.parse_args().front_end]()
