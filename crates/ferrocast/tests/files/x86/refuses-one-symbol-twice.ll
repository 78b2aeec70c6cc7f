; RUN: not llc -mtriple=x86_64-unknown-linux-gnu %s -o - | FileCheck %s
; CHECK: refuses-one-symbol-twice.ll:8:{{.*}} the symbol `a` is defined twice

define void @a() {
  ret void
}

define void @"\01a"() {
  ret void
}
