import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]

# The front ends read these when they are imported. No result may come from an earlier run.
CACHE = tempfile.TemporaryDirectory()
os.environ.update(TRITON_CACHE_DIR=CACHE.name, CACHEDB=f"{CACHE.name}/tinygrad.db", DEV="CPU")
# For tinygrad to fall back to. It would take an older LLVM that cannot read its IR.
os.environ.setdefault("LLVM_PATH", "/usr/lib/llvm-22/lib/libLLVM.so.1")


@pytest.fixture(scope="session")
def xtask():
    build = ["cargo", "build", "--quiet", "--profile", "quick", "--package", "xtask"]
    subprocess.run(build, cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "quick" / "xtask"


@pytest.fixture
def launch(xtask, tmp_path):
    """Runs PTX or a code object in its emulator. Arrays are passed by address and updated."""

    def run(code, kernel, arguments, blocks, threads, shared=0):
        is_ptx = isinstance(code, str)
        path = tmp_path / ("code.ptx" if is_ptx else "code.hsaco")
        path.write_bytes(code.encode() if is_ptx else code)
        words, buffers = [], {}
        for number, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray):
                buffers[file := tmp_path / str(number)] = argument
                file.write_bytes(argument.tobytes())
                words.append(f"@{file}")
            else:
                words.append(argument.tobytes().hex())
        for flag, shape in (("--blocks", blocks), ("--threads", threads)):
            words += [flag, *map(str, (*shape, 1, 1)[:3])]
        subprocess.run([xtask, "launch", path, kernel, *words, f"--shared={shared}"], check=True)
        for file, array in buffers.items():
            array[...] = np.fromfile(file, array.dtype).reshape(array.shape)

    return run
