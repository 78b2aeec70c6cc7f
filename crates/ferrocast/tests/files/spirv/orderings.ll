; Scopes and semantics, which no run shows. 784 is seq_cst for local and global memory, 514 is
; acquire for global memory, and 272 is seq_cst for local memory.
; RUN: compile -O0 %s | FileCheck %s
; CHECK: OpCapability Int64Atomics
; CHECK: %7 = OpConstant %1 2
; CHECK-NEXT: %8 = OpConstant %1 784
; CHECK: OpMemoryBarrier %7 %8
; RUN: compile -O0 %s | FileCheck %s --check-prefix=BUILTIN
; BUILTIN: OpConstant %1 514
; BUILTIN: OpConstant %1 272
; BUILTIN: OpAtomicLoad
; BUILTIN: OpControlBarrier %7 %7
target triple = "spirv64-unknown-unknown"

define i32 @fenced(i32 %n) {
  %unused = add i32 %n, %n
  fence syncscope("workgroup") seq_cst
  ret i32 %unused
}

define i64 @builtins(ptr addrspace(1) %p) {
  %value = call i64 @_Z20atomic_load_explicitPU3AS1VU7_Atomicl12memory_order(ptr addrspace(1) %p, i32 2)
  call void @_Z7barrierj(i32 1)
  ret i64 %value
}

declare i64 @_Z20atomic_load_explicitPU3AS1VU7_Atomicl12memory_order(ptr addrspace(1), i32)
declare void @_Z7barrierj(i32)
