; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 %s -o - | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 %s -o - | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s --check-prefix=CDNA

; The memory may be the host's, and PCIe has no `or`.
; CHECK-LABEL: anywhere:
; CHECK: global_atomic_cmpswap
; CDNA-LABEL: anywhere:
; CDNA-NOT: cmpswap
; CDNA: global_atomic_or
define i32 @anywhere(ptr addrspace(1) %address, i32 %bits) {
  %old = atomicrmw or ptr addrspace(1) %address, i32 %bits syncscope("agent") monotonic
  ret i32 %old
}

; CHECK-LABEL: on_the_device:
; CHECK: global_atomic_or
define i32 @on_the_device(ptr addrspace(1) %address, i32 %bits) {
  %old = atomicrmw or ptr addrspace(1) %address, i32 %bits syncscope("agent") monotonic, !amdgpu.no.remote.memory !{}
  ret i32 %old
}
