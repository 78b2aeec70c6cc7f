; RUN: opt -S -passes=early-cse %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; The call between may end some lanes, so only the first two are the same.
; CHECK: %a = call i32 @llvm.amdgcn.readfirstlane
; CHECK-NEXT: call void @use(i32 %a, i32 %a)
; CHECK-NEXT: %c = call i32 @llvm.amdgcn.readfirstlane
; CHECK-NEXT: %d = call i32 @llvm.amdgcn.readfirstlane
; CHECK: %e = call i32 @llvm.amdgcn.readfirstlane
define void @repeats(i32 %x, i32 %y, i1 %some) convergent {
  %a = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  %b = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  call void @use(i32 %a, i32 %b)
  %c = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  %d = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %y)
  br i1 %some, label %fewer, label %end
fewer:
  %e = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %y)
  call void @use(i32 %c, i32 %e)
  br label %end
end:
  call void @use(i32 %c, i32 %d)
  ret void
}

declare void @use(i32, i32) convergent
