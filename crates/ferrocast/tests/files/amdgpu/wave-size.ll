; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s

; CHECK: gfx942 has no waves of 32 lanes
define i32 @vote(i1 %yes) "target-features"="+wavefrontsize32" {
  %votes = call i32 @llvm.amdgcn.ballot.i32(i1 %yes)
  ret i32 %votes
}
