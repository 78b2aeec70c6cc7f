; RUN: opt -S -passes=amdgpu-promote-alloca %s -o - | FileCheck %s

target triple = "amdgcn-amd-amdhsa"

; CHECK-LABEL: @whole_bytes(
; CHECK: select i1
define i8 @whole_bytes(i32 %index) {
  %array = alloca [4 x i8], addrspace(5)
  store i8 200, ptr addrspace(5) %array
  %place = getelementptr i8, ptr addrspace(5) %array, i32 %index
  store i8 1, ptr addrspace(5) %place
  %first = load i8, ptr addrspace(5) %array
  ret i8 %first
}

; Written back as an `i1`, the first element would no longer be 200.
; CHECK-LABEL: @one_bit(
; CHECK-NOT: select
; CHECK: store i1 true, ptr addrspace(5) %place
define i8 @one_bit(i32 %index) {
  %array = alloca [4 x i8], addrspace(5)
  store i8 200, ptr addrspace(5) %array
  %place = getelementptr i8, ptr addrspace(5) %array, i32 %index
  store i1 true, ptr addrspace(5) %place
  %first = load i8, ptr addrspace(5) %array
  ret i8 %first
}
