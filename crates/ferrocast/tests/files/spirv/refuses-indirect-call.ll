; RUN: not compile -O0 %s | FileCheck %s
; CHECK: :6:3: error: OpenCL has no indirect calls
target triple = "spirv64"

define void @f(ptr %g) {
  call void %g()
  ret void
}
