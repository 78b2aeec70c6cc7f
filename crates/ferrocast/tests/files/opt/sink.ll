; RUN: opt -S -passes=sink %s -o - | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

; The address waits for nothing. The sum of two loads would leave both of them waiting.
; CHECK-LABEL: entry:
; CHECK-NOT: getelementptr
; CHECK: %sum = add
; CHECK-LABEL: after:
; CHECK-NEXT: %row = shl
; CHECK-NEXT: %place = getelementptr
define ptx_kernel void @results(ptr %first, ptr %second, ptr %out) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = shl i32 %thread, 4
  %place = getelementptr i32, ptr %out, i32 %row
  %a = load i32, ptr %first
  %b = load i32, ptr %second
  %sum = add i32 %a, %b
  br label %loop
loop:
  %flag = load volatile i1, ptr %first
  br i1 %flag, label %loop, label %after
after:
  store i32 %sum, ptr %place
  ret void
}
