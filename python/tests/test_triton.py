import re

import ferrocast
import large_kernels
import numpy as np
import pytest
import triton
import triton.language as tl
import triton_kernels
from arrays import normal
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton_kernels import TARGETS, compile_launch

UNKNOWN_CHIP = GPUTarget("hip", "gfx1201", 32)


def is_ours(kernel):
    return "ferrocast" in kernel.asm.get("ptx", kernel.asm.get("amdgcn"))


def check(launch, case, target):
    with ferrocast.triton.enable(strict=True):
        kernel = compile_launch(case, target)
    is_amd, metadata = target.backend == "hip", kernel.metadata
    assert is_ours(kernel) and kernel.asm["hsaco" if is_amd else "cubin"].startswith(b"\x7fELF")
    scratch = [np.uint64(0)] * 2
    code, threads = kernel.asm["hsaco" if is_amd else "ptx"], metadata.num_warps * target.warp_size
    launch(code, metadata.name, case.arguments + scratch, case.blocks, [threads], metadata.shared)
    if case.tolerance:
        np.testing.assert_allclose(case.arguments[-1], case.expected, *[case.tolerance] * 2)
    else:
        np.testing.assert_array_equal(case.arguments[-1], case.expected)
    return kernel


@pytest.mark.parametrize("chip", TARGETS)
@pytest.mark.parametrize("make", triton_kernels.CASES)
def test_kernel_matches_numpy(launch, make, chip):
    check(launch, make(), TARGETS[chip])


@pytest.mark.parametrize(
    ("dtype", "depth", "most_spilled"), [(np.float16, 64, 0), (np.float32, 32, 512)]
)
def test_a_product_that_fills_the_registers_spills_little(launch, dtype, depth, most_spilled):
    a, b = normal(2, 256, 256, dtype=dtype)
    expected = np.float32(a) @ np.float32(b).T
    constants = {"SIZE": 256, "M": 128, "N": 256, "K": depth}
    arguments = [a, b, np.zeros_like(expected)]
    case = triton_kernels.Launch(large_kernels.tiled, (2,), arguments, constants, expected, 1e-3)
    case.options["num_warps"] = 8
    assembly = check(launch, case, TARGETS["gfx1100"]).asm["amdgcn"]
    assert int(re.search(r"\.private_segment_fixed_size: *(\d+)", assembly)[1]) <= most_spilled


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_the_launcher_sees_the_same_metadata_under_another_key(chip):
    case = triton_kernels.row_softmax()
    with ferrocast.triton.enable():
        ours = compile_launch(case, TARGETS[chip])
    theirs = compile_launch(case, TARGETS[chip])
    assert is_ours(ours) and not is_ours(theirs) and ours.hash != theirs.hash
    assert ours.metadata._replace(hash=theirs.hash) == theirs.metadata


def test_fusion_is_optional():
    case = triton_kernels.ragged_sum()
    with ferrocast.triton.enable(strict=True):
        for fuses in (False, True):
            ptx = compile_launch(case, TARGETS["sm_80"], enable_fp_fusion=fuses).asm["ptx"]
            assert ("fma.rn" in ptx) == fuses


def test_a_refused_kernel_falls_back_with_one_warning():
    case = triton_kernels.double_library_math()
    with (
        ferrocast.triton.enable(),
        pytest.warns(ferrocast.FallbackWarning, match="gfx1201") as seen,
    ):
        kernel = compile_launch(case, UNKNOWN_CHIP)
    assert len(seen) == 1
    assert kernel.asm["hsaco"] == compile_launch(case, UNKNOWN_CHIP).asm["hsaco"]
    with ferrocast.triton.enable(strict=True), pytest.raises(ferrocast.Error, match="gfx1201"):
        compile_launch(case, UNKNOWN_CHIP)


def test_another_hook_keeps_running(monkeypatch):
    @triton.jit
    def mark(out):
        tl.store(out, 1)

    seen = []

    def hook(*arguments):
        seen.append(len(arguments))
        return "other", "other"

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)
    ferrocast.triton.enable()
    with ferrocast.triton.enable(strict=True):
        pass
    kernel = triton.compile(ASTSource(mark, {"out": "*i32"}), target=TARGETS["sm_80"])
    ferrocast.triton.disable()
    assert is_ours(kernel) and seen == [0, 5]
    assert triton.knobs.runtime.add_stages_inspection_hook is hook
