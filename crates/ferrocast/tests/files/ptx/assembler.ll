; What ptxas gets wrong or does slowly, which the emulator cannot show.
; RUN: llc -mtriple=nvptx64 -mcpu=sm_80 %s -o - | FileCheck %s

; CHECK-LABEL: negation(
; CHECK: sub.u16
define i16 @negation(i16 %x) {
  %r = sub i16 0, %x
  ret i16 %r
}

; CHECK-LABEL: magnitude(
; CHECK-NOT: {{(abs|neg|sub)\.s16}}
; CHECK: ret;
define i16 @magnitude(i16 %x) {
  %r = call i16 @llvm.abs.i16(i16 %x, i1 false)
  ret i16 %r
}

; CHECK-LABEL: wide_magnitude(
; CHECK-NOT: abs
; CHECK: max.s32
; CHECK: abs.s32
define i32 @wide_magnitude(i32 %x, i32 %y) {
  %may.wrap = call i32 @llvm.abs.i32(i32 %x, i1 false)
  %may.not = call i32 @llvm.abs.i32(i32 %y, i1 true)
  %r = xor i32 %may.wrap, %may.not
  ret i32 %r
}

@table = addrspace(1) constant [4 x i32] [i32 3, i32 1, i32 4, i32 1]

; CHECK-LABEL: from_table(
; CHECK: ld.global.nc
define i32 @from_table(i64 %i) {
  %at = getelementptr i32, ptr addrspace(1) @table, i64 %i
  %r = load i32, ptr addrspace(1) %at
  ret i32 %r
}

; CHECK-LABEL: free_sign(
; CHECK: neg.f32
define float @free_sign(float %x, float %y, i1 %c) {
  %n = fneg float %x
  %s = select i1 %c, float %n, float %y
  %r = fmul float %s, %y
  ret float %r
}

; CHECK-LABEL: both_and_either(
; CHECK: and.pred
; CHECK-NOT: or.pred
; CHECK: ret;
define void @both_and_either(i1 %a, i1 %b, ptr %p, ptr %q) {
  %both = and i1 %a, %b
  %either = or i1 %b, %a
  store volatile i1 %both, ptr %p
  store volatile i1 %either, ptr %q
  ret void
}

; CHECK-LABEL: by_constants(
; CHECK-NOT: {{div|rem}}
; CHECK: ret;
define i64 @by_constants(i64 %x, i32 %y) {
  %q = sdiv i64 %x, 10
  %r = urem i32 %y, 7
  %wide = zext i32 %r to i64
  %sum = add i64 %q, %wide
  ret i64 %sum
}

; CHECK-LABEL: one_quotient(
; CHECK-NOT: rem
; CHECK: div.u32
; CHECK: div.s64
; CHECK-NOT: {{div|rem}}
; CHECK: ret;
define i64 @one_quotient(i64 %x, i64 %y) {
  %r = srem i64 %x, %y
  %q = sdiv i64 %x, %y
  %sum = xor i64 %q, %r
  ret i64 %sum
}
