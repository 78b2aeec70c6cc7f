; RUN: not llc -mtriple=x86_64-unknown-linux-gnu %s -o - | FileCheck %s
; CHECK: missing-feature.ll:5:{{.*}} needs the feature `avx2`

define <32 x i8> @f(<32 x i8> %a) "target-features"="+avx" {
  %r = call <32 x i8> @llvm.x86.avx2.pshuf.b(<32 x i8> %a, <32 x i8> %a)
  ret <32 x i8> %r
}

declare <32 x i8> @llvm.x86.avx2.pshuf.b(<32 x i8>, <32 x i8>)
