; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s
; CHECK: refuses-one-symbol-twice.ll:8:{{.*}} the symbol `a` is defined twice

define void @a() {
  ret void
}

define void @"\01a"() {
  ret void
}
