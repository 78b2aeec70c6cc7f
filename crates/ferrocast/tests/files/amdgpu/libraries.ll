; RUN: compile %s --cpu gfx942 --emit asm -o - | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; AMD's device libraries leave the denormal mode to their callers, and tinygrad spells out a type.
; CHECK-LABEL: power:
; CHECK-NOT: s_swappc_b64
; CHECK: v_exp_f32
define amdgpu_kernel void @power(ptr addrspace(1) %out, float %x) {
  %y = call float @library(float %x)
  store float %y, ptr addrspace(1) %out
  ret void
}

define internal float @library(float %x) "denormal-fp-math"="dynamic,dynamic" {
  %y = call float @llvm.exp2.float(float %x)
  ret float %y
}

declare float @llvm.exp2.float(float)
