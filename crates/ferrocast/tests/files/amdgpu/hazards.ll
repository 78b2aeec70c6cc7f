; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s

; CHECK-LABEL: second_byte_then_read:
; CHECK: v_cvt_sr_fp8_f32
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: v_add_u32
define i32 @second_byte_then_read(float %x, i32 %seed, i32 %old) {
  %packed = call i32 @llvm.amdgcn.cvt.sr.fp8.f32(float %x, i32 %seed, i32 %old, i32 1)
  %sum = add i32 %packed, %seed
  ret i32 %sum
}

; CHECK-LABEL: first_byte_then_read:
; CHECK: v_cvt_sr_fp8_f32
; CHECK-NEXT: v_add_u32
define i32 @first_byte_then_read(float %x, i32 %seed, i32 %old) {
  %packed = call i32 @llvm.amdgcn.cvt.sr.fp8.f32(float %x, i32 %seed, i32 %old, i32 0)
  %sum = add i32 %packed, %seed
  ret i32 %sum
}

; CHECK-LABEL: high_half_then_write:
; CHECK: v_cvt_pk_fp8_f32
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: v_mov_b32
define void @high_half_then_write() {
  call void asm sideeffect "v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]\0Av_mov_b32 v0, 1", "~{v[0:2]}"()
  ret void
}

; CHECK-LABEL: doubles:
; CHECK: v_mfma_f64
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_fma_f64
define double @doubles(double %a, double %b, double %c, double %d) {
  %matrix = call double @llvm.amdgcn.mfma.f64.4x4x4f64(double %a, double %b, double %c, i32 0, i32 0, i32 0)
  %fused = call double @llvm.fma.f64(double %a, double %b, double %d)
  %sum = fadd double %matrix, %fused
  ret double %sum
}

; CHECK-LABEL: store_then_product:
; CHECK: global_store_dwordx4
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_mfma
define void @store_then_product() {
  call void asm sideeffect "global_store_dwordx4 v[0:1], v[4:7], off\0Av_mfma_f32_4x4x4_16b_f16 v[4:7], v[0:1], v[2:3], 0", "~{v[0:7]}"()
  ret void
}
