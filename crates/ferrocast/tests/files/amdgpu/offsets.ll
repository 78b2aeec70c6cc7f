; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 %s -o - | FileCheck %s

; CHECK-LABEL: may_wrap:
; CHECK: v_add_u32_e32 v0, 60, v0
; CHECK-NEXT: buffer_load_dword v0, v0, s[0:3], 0 offen{{$}}
define amdgpu_ps float @may_wrap(<4 x i32> inreg %buffer, i32 %base) {
  %offset = add i32 %base, 60
  %value = call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %buffer, i32 %offset, i32 0)
  ret float %value
}

; CHECK-LABEL: promised:
; CHECK-NOT: v_add
; CHECK: buffer_load_dword v0, v0, s[0:3], s4 offen offset:60
define amdgpu_ps float @promised(<4 x i32> inreg %buffer, i32 inreg %row, i32 %column) {
  %base = add nuw i32 %row, %column
  %offset = add nuw i32 %base, 60
  %value = call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %buffer, i32 %offset, i32 0)
  ret float %value
}

; CHECK-LABEL: bounded:
; CHECK: buffer_load_dword v0, v0, s[0:3], 0 offen offset:60
define amdgpu_ps float @bounded(<4 x i32> inreg %buffer, i32 %any) {
  %base = lshr i32 %any, 4
  %offset = add i32 %base, 60
  %value = call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %buffer, i32 %offset, i32 0)
  ret float %value
}

; CHECK-LABEL: uniform:
; CHECK: s_buffer_load_dword s{{[0-9]+}}, s[0:3], s4
define amdgpu_ps float @uniform(<4 x i32> inreg %buffer, i32 inreg %offset) {
  %value = call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %buffer, i32 %offset, i32 0)
  ret float %value
}

; A scalar load drops the low two bits of each field before it adds them.
; CHECK-LABEL: odd_base:
; CHECK: s_add_u32 s{{[0-9]+}}, s0, 3
; CHECK: s_load_dword s{{[0-9]+}}, s[{{[0-9:]+}}], 4{{$}}
define amdgpu_ps float @odd_base(ptr addrspace(4) inreg %base) {
  %address = getelementptr i8, ptr addrspace(4) %base, i64 7
  %value = load float, ptr addrspace(4) %address, align 4
  ret float %value
}

; CHECK-LABEL: odd_offset:
; CHECK: s_add_i32 s{{[0-9]+}}, s4, 3
; CHECK-NEXT: s_buffer_load_dword s{{[0-9]+}}, s[0:3], s{{[0-9]+$}}
define amdgpu_ps float @odd_offset(<4 x i32> inreg %buffer, i32 inreg %base) {
  %offset = add nuw i32 %base, 3
  %value = call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %buffer, i32 %offset, i32 0)
  ret float %value
}
