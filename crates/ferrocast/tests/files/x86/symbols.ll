; RUN: llc -mtriple=x86_64-unknown-linux-gnu %s -o - | FileCheck %s

@far = external global i32

; In a program that is not position-independent, a linker would corrupt any but a plain `mov`.
; CHECK-LABEL: into_a_vector:
; CHECK: movq{{.}}far@GOTPCREL(%rip), %r
define <2 x ptr> @into_a_vector(ptr %other) {
  %one = insertelement <2 x ptr> poison, ptr @far, i32 0
  %both = insertelement <2 x ptr> %one, ptr %other, i32 1
  ret <2 x ptr> %both
}

; CHECK-LABEL: as_a_factor:
; CHECK: movq{{.}}far@GOTPCREL(%rip), %r
define i64 @as_a_factor(i64 %x) {
  %address = ptrtoint ptr @far to i64
  %product = mul i64 %x, %address
  ret i64 %product
}

@.pool = private global float 0.0

; CHECK-LABEL: beside_the_pool:
; CHECK: .L.pool(%rip)
; CHECK: .L.unnamed.{{[0-9]+}}(%rip)
define void @beside_the_pool(float %x) {
  %sum = fadd float %x, 2.0
  store float %sum, ptr @.pool
  ret void
}
