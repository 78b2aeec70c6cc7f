; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s

; CHECK: a parameter or result has too many scalars
define void @unused([4000000000 x {}] %nothing) {
  ret void
}
