; A module asks for what it uses and no more, and a pointer to `half` is not arithmetic on it.
; RUN: llc %s -o - | FileCheck %s
; CHECK: ; Version: 1.4
; CHECK: OpCapability Kernel
; CHECK-NEXT: OpCapability Addresses
; CHECK-NEXT: OpCapability Int64
; CHECK-NEXT: OpCapability Float16Buffer
; CHECK-NEXT: OpExtInstImport "OpenCL.std"
; CHECK-NEXT: OpMemoryModel Physical64 OpenCL
; RUN: llc -mtriple=spirv32v1.0 %s -o - | FileCheck %s --check-prefix=OLD
; OLD: ; Version: 1.0
; OLD-NOT: Int64
; OLD: OpMemoryModel Physical32 OpenCL
target triple = "spirv64-unknown-unknown"

define spir_kernel void @widen(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %first = getelementptr half, ptr addrspace(1) %in, i32 1
  %value = call float @_Z10vload_halfjPU3AS1KDh(i32 3, ptr addrspace(1) %first)
  store float %value, ptr addrspace(1) %out
  ret void
}

declare float @_Z10vload_halfjPU3AS1KDh(i32, ptr addrspace(1))
