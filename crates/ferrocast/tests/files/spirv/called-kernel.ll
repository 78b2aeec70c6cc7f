; An entry point cannot be called, so the body moves to a function that both kernels call.
; RUN: compile -O0 %s | FileCheck %s
; CHECK: OpEntryPoint Kernel {{.*}} "inner"
; CHECK: OpEntryPoint Kernel {{.*}} "outer"
; CHECK: OpFunctionCall
; CHECK: OpFunctionCall
; CHECK: OpStore
target triple = "spirv64-unknown-unknown"

define spir_kernel void @inner(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}

define spir_kernel void @outer(ptr addrspace(1) %p) {
  call spir_kernel void @inner(ptr addrspace(1) %p)
  ret void
}
