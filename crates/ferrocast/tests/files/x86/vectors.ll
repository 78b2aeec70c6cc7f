; What is one instruction must not be done lane by lane. The differential runs check the results.
; RUN: llc -mtriple=x86_64-unknown-linux-gnu -mcpu=x86-64-v3 -verify-machineinstrs %s -o - | FileCheck %s

; CHECK-LABEL: blend:
; CHECK: vblendps
; CHECK-NEXT: ret
define <8 x float> @blend(<8 x float> %a, <8 x float> %b) {
  %r = shufflevector <8 x float> %a, <8 x float> %b, <8 x i32> <i32 0, i32 9, i32 2, i32 3, i32 12, i32 5, i32 14, i32 7>
  ret <8 x float> %r
}

; CHECK-LABEL: interleave:
; CHECK: vpunpckhwd
; CHECK-NEXT: ret
define <8 x i16> @interleave(<8 x i16> %a, <8 x i16> %b) {
  %r = shufflevector <8 x i16> %a, <8 x i16> %b, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  ret <8 x i16> %r
}

; CHECK-LABEL: reverse:
; CHECK: vpermd
; CHECK-NEXT: ret
define <8 x i32> @reverse(<8 x i32> %a) {
  %r = shufflevector <8 x i32> %a, <8 x i32> poison, <8 x i32> <i32 7, i32 6, i32 5, i32 4, i32 3, i32 2, i32 1, i32 0>
  ret <8 x i32> %r
}

; CHECK-LABEL: divide:
; CHECK: vpmulhuw
; CHECK-NEXT: vpsrlw
; CHECK-NEXT: ret
define <16 x i16> @divide(<16 x i16> %a) {
  %r = udiv <16 x i16> %a, splat (i16 3)
  ret <16 x i16> %r
}

; CHECK-LABEL: saturate:
; CHECK-NOT: vpm{{in|ax}}
; CHECK: vpackuswb
define <16 x i8> @saturate(<16 x i16> %a) {
  %raised = call <16 x i16> @llvm.smax.v16i16(<16 x i16> %a, <16 x i16> zeroinitializer)
  %within = call <16 x i16> @llvm.smin.v16i16(<16 x i16> %raised, <16 x i16> splat (i16 255))
  %r = trunc <16 x i16> %within to <16 x i8>
  ret <16 x i8> %r
}

; CHECK-LABEL: indexed:
; CHECK: vaddps 32(%rdi,%rsi,4), %ymm0, %ymm0
; CHECK-NEXT: ret
define <8 x float> @indexed(ptr %p, i64 %i, <8 x float> %a) {
  %next = add i64 %i, 8
  %at = getelementptr float, ptr %p, i64 %next
  %b = load <8 x float>, ptr %at, align 4
  %r = fadd <8 x float> %a, %b
  ret <8 x float> %r
}

; CHECK-LABEL: own_features:
; CHECK: vpaddd {{.*}}%zmm0
define <16 x i32> @own_features(<16 x i32> %a) "target-features"="+avx512vl,+avx512bw,+avx512dq" {
  %r = add <16 x i32> %a, splat (i32 1)
  ret <16 x i32> %r
}
