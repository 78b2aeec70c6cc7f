; RUN: compile -O0 %s | FileCheck %s
; Each of these steers around a fault of Intel's CPU runtime.

target triple = "spirv64"

; Only the array without a start of its own gets one.
; CHECK-LABEL: = OpFunction %
; CHECK: OpVariable
; CHECK-NEXT: OpVariable
; CHECK-NEXT: OpVariable
; CHECK-NEXT: OpLifetimeStart
; CHECK-NEXT: OpStore
; CHECK-NEXT: OpLifetimeStart
; CHECK-NOT: OpLifetimeStart
; CHECK: OpFunctionEnd
define spir_kernel void @arrays(ptr addrspace(1) %out, i32 %at) {
  %bare = alloca [8 x i32]
  %marked = alloca [8 x i32]
  %scalar = alloca i32
  store i32 %at, ptr %scalar
  call void @llvm.lifetime.start.p0(ptr %marked)
  call void @llvm.memset.p0.i32(ptr align 4 %bare, i8 0, i32 32, i1 false)
  store i32 %at, ptr %marked
  %element = getelementptr i32, ptr %bare, i32 %at
  %value = load i32, ptr %element
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: = OpFunction %
; CHECK: OpFOrdGreaterThan
; CHECK-NEXT: OpSelect
; CHECK-NEXT: OpConvertFToU
define spir_kernel void @saturates(ptr addrspace(1) %out, float %x) {
  %converted = call spir_func i32 @_Z16convert_uint_satf(float %x)
  store i32 %converted, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: = OpFunction %
; CHECK-NOT: OpFunctionCall
; CHECK: OpFunctionEnd
define spir_kernel void @reads(ptr addrspace(1) %out, ptr byval({ i32 }) %given) {
  %value = load i32, ptr %given
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: = OpFunction %
; CHECK-NOT: OpStore
; CHECK: OpFunctionCall
define spir_kernel void @writes(ptr byval({ i32 }) %given) {
  store i32 1, ptr %given
  ret void
}

declare spir_func i32 @_Z16convert_uint_satf(float)

; Only the negation that outlasts the barrier is hidden.
; CHECK-LABEL: = OpFunction %
; CHECK: OpFNegate
; CHECK-NOT: OpFNegate
; CHECK: rotate
; CHECK-NEXT: OpBitwiseXor
; CHECK-NEXT: rotate
; CHECK: OpControlBarrier
define spir_kernel void @negates(ptr addrspace(1) %out) {
  %x = load float, ptr addrspace(1) %out
  %stored = fneg float %x
  store float %stored, ptr addrspace(1) %out
  %square = fmul float %x, %x
  %kept = fneg float %square
  %twice = fadd float %kept, %kept
  call spir_func void @_Z7barrierj(i32 1)
  store float %twice, ptr addrspace(1) %out
  ret void
}

declare spir_func void @_Z7barrierj(i32)
