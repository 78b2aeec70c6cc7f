import ctypes
import pickle
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ferrocast
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NVPTX = {"target": "nvptx64-nvidia-cuda", "cpu": "sm_80"}
JOBS = [
    (EXAMPLES / "saxpy.ll", {"cpu": "sm_80"}),
    (EXAMPLES / "histogram.ll", {"cpu": "gfx942", "emit": "obj"}),
    (EXAMPLES / "sharpen.ll", {"emit": "obj"}),
    ("define i32 @f(i32 %x) {\n%y = udiv i32 %x, 7\nret i32 %y\n}", {"target": "x86_64"}),
]
MULTIPLY_ADD = """
define ptx_kernel void @f(ptr %p) {
  %x = load float, ptr %p
  %square = fmul float %x, %x
  %y = fadd float %square, -1.0
  store float %y, ptr %p
  ret void
}"""
HALVE = "define i32 @f(i32 %x) {{\n  %y = {}\n  ret i32 %y\n}}"


def test_every_form_of_a_source_gives_the_same_code():
    path = EXAMPLES / "saxpy.ll"
    text, bitcode = path.read_text(), ferrocast.compile(path, emit="llvm-bc", level=0)
    saved = "\ufeff" + text.replace("\n", "\r\n").rstrip()
    forms = [text, saved, [text], bitcode, bytearray(bitcode), memoryview(bitcode)]
    assert {ferrocast.compile(form) for form in forms} == {ferrocast.compile(path)}


def test_a_compiler_keeps_its_libraries(tmp_path):
    library = tmp_path / "seven.ll"
    library.write_text("define i32 @seven() { ret i32 7 }")
    compiler = ferrocast.Compiler([library])
    library.unlink()
    caller = "declare i32 @seven()\n" + HALVE.format("call i32 @seven()")
    assert "ret i32 7" in compiler.optimize(caller)
    assert "call i32 @seven" in ferrocast.optimize(caller)


def test_an_error_has_its_place_and_survives_pickling():
    with pytest.raises(ferrocast.Error, match="<input 2>:2:8: error") as raised:
        ferrocast.compile(["", "\ndefine oops"])
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.file, error.line, error.column) == ("<input 2>", 2, 8)
    assert error.message in str(error) == str(raised.value)


@pytest.mark.parametrize(
    "options, kind",
    [({"level": 4}, ValueError), ({"emit": "exe"}, ValueError), ({"levle": 1}, TypeError)],
)
def test_a_bad_option_is_named(options, kind):
    with pytest.raises(kind, match=next(iter(options))):
        ferrocast.compile("", **options)


@pytest.mark.parametrize("option", ["contract", "fast_math", "line_info"])
def test_only_contraction_keeps_the_low_bits_of_a_product(launch, option):
    x = np.array([1 + 2**-12], np.float32)
    launch(ferrocast.compile(MULTIPLY_ADD, **NVPTX, **{option: True}), "f", [x], [1], [1])
    assert x[0] == 2**-11 + 2**-24 * (option != "line_info")


def test_fast_math_leaves_libraries_exact():
    library = "define float @g(float %x) {\n%y = fsub float %x, %x\nret float %y\n}"
    caller = "declare float @g(float)\ndefine float @f(float %x) {\n%y = call float @g(float %x)\n"
    caller += "ret float %y\n}"
    assert "fsub float" in ferrocast.optimize(caller, libraries=library, fast_math=True)
    assert "fsub float" not in ferrocast.optimize([caller, library], fast_math=True)


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("cpu", ["sm_80", "gfx942"])
def test_flush_to_zero(launch, cpu, flushes):
    ir, options = MULTIPLY_ADD.replace("-1.0", "%x"), NVPTX
    if cpu == "gfx942":
        ir = ir.replace("ptx_kernel", "amdgpu_kernel")
        options = {"target": "amdgcn-amd-amdhsa", "cpu": cpu, "emit": "obj"}
    x = np.array([1e-40], np.float32)
    launch(ferrocast.compile(ir, flush_to_zero=flushes, **options), "f", [x], [1], [1])
    assert x[0] == np.float32(0 if flushes else 1e-40)


def test_line_info_can_be_dropped():
    ir = """
    define void @f(ptr %p) !dbg !3 {
      store i32 1, ptr %p, !dbg !4
      ret void
    }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
    !1 = !DIFile(filename: "f.c", directory: "")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
    !4 = !DILocation(line: 42, scope: !3)"""
    assert ".loc 1 42" in ferrocast.compile(ir, **NVPTX)
    assert ".loc " not in ferrocast.compile(ir, line_info=False, **NVPTX)
    assert "!dbg" not in ferrocast.optimize(ir, line_info=False)


def test_check_proves_and_refutes():
    shifted = HALVE.format("lshr i32 %x, 1")
    proof = ferrocast.check(HALVE.format("udiv i32 %x, 2"), shifted)
    assert proof and proof.functions == {"f": "proved"}
    refutation = ferrocast.check(HALVE.format("sdiv i32 %x, 2"), shifted)
    assert not refutation and str(refutation).startswith("@f: refuted")


def test_eight_threads_give_the_bytes_of_one():
    compiler = ferrocast.Compiler()

    def run(job):
        return compiler.compile(job[0], **job[1])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, JOBS * 50)) == list(map(run, JOBS)) * 50


def test_other_threads_run_during_a_compilation():
    source = "".join(MULTIPLY_ADD.replace("@f", f"@f{number}") for number in range(20000))
    finished = []
    worker = threading.Thread(target=lambda: finished.append(ferrocast.compile(source, **NVPTX)))
    # The worker then keeps the GIL until it lets go of it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        assert not finished
    finally:
        sys.setswitchinterval(interval)
        worker.join()
    assert finished


def test_ten_thousand_compilations_leak_nothing():
    class Usage(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Usage

    def allocated_after(rounds):
        for source, options in JOBS * rounds:
            ferrocast.compile(source, **options)
        counts = mallinfo().counts
        return counts[4] + counts[7]  # mapped blocks, and those in use in the heap

    before = allocated_after(100)
    # Less than the smallest block for each compilation.
    assert allocated_after(2500) - before < 10000 * 16


def test_the_command_is_installed():
    command = Path(sysconfig.get_path("scripts")) / "ferrocast"
    printed = subprocess.check_output([command, "compile", JOBS[0][0]], text=True)
    assert printed == ferrocast.compile(JOBS[0][0])
    assert subprocess.run([command, "compile"], capture_output=True, check=False).returncode == 2


@pytest.mark.parametrize("adapter", [ferrocast.triton, ferrocast.numba, ferrocast.tinygrad])
def test_an_unsupported_version_is_named(monkeypatch, adapter):
    monkeypatch.setattr("importlib.metadata.version", lambda package: "0.1.2")
    with pytest.raises(ImportError, match=r"supports \S+ \d+\.\d+, and 0.1.2 is installed"):
        adapter.enable()
