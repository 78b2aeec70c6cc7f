; An offset in bytes becomes a path through the type, with no cast.
; RUN: compile %s | FileCheck %s
; CHECK-NOT: OpBitcast
; CHECK: OpInBoundsPtrAccessChain
; CHECK-NOT: OpBitcast
target triple = "spirv64-unknown-unknown"

define float @field(ptr addrspace(1) %p, i64 %i) {
  %record = getelementptr inbounds { i32, [3 x float] }, ptr addrspace(1) %p, i64 %i
  %member = getelementptr inbounds i8, ptr addrspace(1) %record, i64 8
  %value = load float, ptr addrspace(1) %member
  ret float %value
}
