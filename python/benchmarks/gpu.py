"""Times kernels on an NVIDIA GPU, compiled by ferrocast and by each front end's own compiler."""

import argparse
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import ferrocast
import torch

ROUNDS = 15
LAUNCHES = 10
# Keeps the GPU busy while Python queues the launches, so that none of them waits for Python.
HEAD_START_CYCLES = 10_000_000


def microseconds(launch: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(HEAD_START_CYCLES)
    start.record()
    for _ in range(LAUNCHES):
        launch()
    end.record()
    end.synchronize()
    return float(1000 * start.elapsed_time(end) / LAUNCHES)


def main(front_end: str) -> None:
    import large_kernels
    import launchers

    cases, prepare, enable = {
        "triton": (large_kernels.TRITON, launchers.with_triton, ferrocast.triton.enable),
        "numba": (large_kernels.NUMBA, launchers.with_numba, ferrocast.numba.enable),
    }[front_end]
    print(f"{torch.cuda.get_device_name()}, microseconds with ferrocast and without")
    ratios = []
    for make in cases:
        case = make()
        with enable(strict=True):
            launches = [prepare(case)[0]]
        launches.append(prepare(case)[0])
        # The two take turns, so that a change of the clock meets both.
        rounds = [[microseconds(launch) for launch in launches] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(ours / theirs)
        print(f"{make.__name__:32} {ours:9.1f} / {theirs:9.1f} = {ratios[-1]:.3f}", flush=True)
    print(f"geometric mean: {statistics.geometric_mean(ratios):.3f} over {len(ratios)} kernels")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("front_end", choices=["triton", "numba"])
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    main(parser.parse_args().front_end)
