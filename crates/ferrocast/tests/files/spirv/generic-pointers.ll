; `to_global` is an explicit cast, which goes where the space is known. No runtime that the tests
; use gives null for one that fails.
; RUN: compile %s | FileCheck %s
; CHECK-LABEL: = OpFunction %
; CHECK: OpGenericCastToPtrExplicit {{.*}} CrossWorkgroup
; CHECK-LABEL: = OpFunction %
; CHECK-NOT: Generic
; CHECK: OpAtomicIAdd
; CHECK-NOT: Generic
; CHECK-LABEL: = OpFunction %
; CHECK: OpPtrCastToGeneric
; CHECK: OpGenericCastToPtr %
target triple = "spirv64-unknown-unknown"

define ptr addrspace(1) @unknown(ptr addrspace(4) %p) {
  %global = call ptr addrspace(1) @__to_global(ptr addrspace(4) %p)
  ret ptr addrspace(1) %global
}

define i32 @known(ptr addrspace(3) %local) {
  %p = addrspacecast ptr addrspace(3) %local to ptr addrspace(4)
  %global = call ptr addrspace(1) @__to_global(ptr addrspace(4) %p)
  %is_global = icmp ne ptr addrspace(1) %global, null
  %step = zext i1 %is_global to i32
  %old = atomicrmw add ptr addrspace(4) %p, i32 1 monotonic
  %sum = add i32 %old, %step
  ret i32 %sum
}

define ptr addrspace(3) @both_ways(ptr addrspace(1) %global, ptr addrspace(4) %p) {
  %wide = addrspacecast ptr addrspace(1) %global to ptr addrspace(4)
  store ptr addrspace(4) %wide, ptr addrspace(4) %p
  %local = addrspacecast ptr addrspace(4) %p to ptr addrspace(3)
  ret ptr addrspace(3) %local
}

declare ptr addrspace(1) @__to_global(ptr addrspace(4))
