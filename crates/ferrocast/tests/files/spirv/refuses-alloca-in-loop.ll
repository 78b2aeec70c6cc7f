; RUN: not compile -O0 %s | FileCheck %s
; CHECK: :8:3: error: an alloca in OpenCL must have a constant size and be outside loops
target triple = "spirv64"

define void @f() {
  br label %again
again:
  %slot = alloca i32
  store volatile i32 0, ptr %slot
  br label %again
}
