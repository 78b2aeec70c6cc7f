; `llc` takes the target's data layout, as LLVM's does; `compile` keeps the module's or refuses it.
; RUN: llc -mtriple=nvptx %s -o - | FileCheck %s --check-prefix=NARROW
; RUN: compile --target nvptx %s | FileCheck %s --check-prefix=NARROW
; RUN: llc -mtriple=nvptx64 %s -o - | FileCheck %s
; RUN: llc -mtriple=nvptx64 -nvptx-short-ptr %s -o - | FileCheck %s --check-prefix=SHORT
; RUN: not compile --target nvptx64 %s | FileCheck %s --check-prefix=REFUSED

; NARROW: .address_size 32
; CHECK: .address_size 64
; CHECK: .param .b64 f_param_0
; SHORT: .address_size 64
; SHORT: .param .b32 f_param_0
; REFUSED: `nvptx64` needs a little-endian data layout with 64-bit pointers
target datalayout = "e-p:32:32"

define void @f(ptr addrspace(3) %p) {
  store i32 0, ptr addrspace(3) %p
  ret void
}
