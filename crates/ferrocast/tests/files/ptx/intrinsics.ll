; Instructions that the emulator does not run, or whose names begin like another's.
; RUN: llc -mtriple=nvptx64 -mcpu=sm_100a -O0 %s -o - | FileCheck %s
; RUN: not llc -mtriple=nvptx64 -mcpu=sm_90 %s -o - | FileCheck %s --check-prefix=HOPPER

; CHECK-LABEL: bits(
; CHECK: prmt.b32.f4e %r1, %r0, 1, 2;
; CHECK-NEXT: bfind.s32 %r2, %r1;
; CHECK-NEXT: bfind.shiftamt.u32 %r3, %r2;
define i32 @bits(i32 %x) {
  %a = call i32 @llvm.nvvm.prmt.f4e(i32 %x, i32 1, i32 2)
  %b = call i32 @llvm.nvvm.flo.s.i32(i32 %a, i1 false)
  %c = call i32 @llvm.nvvm.flo.u.i32(i32 %b, i1 true)
  ret i32 %c
}

; CHECK-LABEL: images(
; CHECK: tex.a2d.v4.f32.f32 {%r3, %r4, %r5, %r6}, [%rd0, {%r0, %r1, %r2, %r2}];
; CHECK-NEXT: sust.b.1d.b32.trap [%rd0, {%r0}], {%r4};
define void @images(i64 %object, i32 %layer, float %x, float %y) {
  %texel = call { float, float, float, float } @llvm.nvvm.tex.unified.2d.array.v4f32.f32(i64 %object, i32 %layer, float %x, float %y)
  %green = extractvalue { float, float, float, float } %texel, 1
  %bits = bitcast float %green to i32
  call void @llvm.nvvm.sust.b.1d.i32.trap(i64 %object, i32 %layer, i32 %bits)
  ret void
}

; CHECK-LABEL: tensors(
; CHECK: tile.mbarrier::complete_tx::bytes [%rd0], [%rd2, {%r0}], [%rd1];
; CHECK-NEXT: bytes.L2::cache_hint.cta_group::2 [%rd0], [%rd2, {%r0}], [%rd1], %rd3;
; HOPPER: error: a group of blocks needs sm_100a or {{.*}}, not sm_90
; HOPPER-NEXT: call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d
define void @tensors(ptr addrspace(7) %d, ptr addrspace(3) %b, ptr %m, i32 %x, i64 %h) {
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d(ptr addrspace(7) %d, ptr addrspace(3) %b, ptr %m, i32 %x, i16 0, i64 %h, i1 false, i1 false, i32 0)
  call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d(ptr addrspace(7) %d, ptr addrspace(3) %b, ptr %m, i32 %x, i16 0, i64 %h, i1 false, i1 true, i32 2)
  ret void
}
