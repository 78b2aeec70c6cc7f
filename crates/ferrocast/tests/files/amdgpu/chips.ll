; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 %s -o - | FileCheck %s --check-prefix=OLD
; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -mattr=+wavefrontsize32 %s -o - | FileCheck %s --check-prefix=ASKED
; RUN: llc -mtriple=amdgpu9.42-amd-amdhsa %s -o - | FileCheck %s

; OLD: the AMD chip `gfx803` is not supported
; ASKED: gfx942 has no waves of 32 lanes

; Nothing here can tell the size of a wave, so the attribute binds nobody.
; CHECK: amdgcn-amd-amdhsa--gfx942
; CHECK: .wavefront_size: 64
define amdgpu_kernel void @clear(ptr addrspace(1) %out) "target-features"="+wavefrontsize32" {
  store i32 0, ptr addrspace(1) %out
  ret void
}
