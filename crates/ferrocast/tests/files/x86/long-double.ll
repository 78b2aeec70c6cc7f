; RUN: not llc -mtriple=x86_64-unknown-linux-gnu %s -o - | FileCheck %s
; CHECK: long-double.ll:5:{{.*}} `x86_fp80` is not supported

define double @f(ptr %p) {
  %long = load x86_fp80, ptr %p
  %r = fptrunc x86_fp80 %long to double
  ret double %r
}
