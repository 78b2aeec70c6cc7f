; Only a number that is known not to be negative may take the signed conversion alone.
; RUN: llc -mtriple=x86_64-unknown-linux-gnu %s -o - | FileCheck %s

; CHECK-LABEL: not_negative:
; CHECK-NOT: shr
; CHECK: cvtsi2sdq
; CHECK-NEXT: ret
define double @not_negative(i64 %x) {
  %r = uitofp nneg i64 %x to double
  ret double %r
}

; CHECK-LABEL: unsigned:
; CHECK: shr
; CHECK: cvtsi2sdq
; CHECK: addsd
define double @unsigned(i64 %x) {
  %r = uitofp i64 %x to double
  ret double %r
}

; CHECK-LABEL: signed_pointer:
; CHECK: movslq %edi
define i32 @signed_pointer(ptr addrspace(270) %p) {
  %r = load i32, ptr addrspace(270) %p
  ret i32 %r
}

; CHECK-LABEL: unsigned_pointer:
; CHECK: movl %edi, %e
define i32 @unsigned_pointer(ptr addrspace(271) %p) {
  %r = load i32, ptr addrspace(271) %p
  ret i32 %r
}
