; RUN: compile %s -O0 --cpu gfx942 --emit asm -o - | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

@__oclc_ISA_version = internal addrspace(4) constant i32 9402

; Code for other chips goes even without optimization.
; CHECK-NOT: only_on_rdna
; CHECK: .amdhsa_kernel choose
define amdgpu_kernel void @choose(ptr addrspace(1) %out, i32 %x) {
entry:
  %version = load i32, ptr addrspace(4) @__oclc_ISA_version
  %old = icmp slt i32 %version, 10000
  br i1 %old, label %done, label %new
new:
  %moved = call i32 @only_on_rdna(i32 %x)
  br label %done
done:
  %y = phi i32 [ %x, %entry ], [ %moved, %new ]
  store i32 %y, ptr addrspace(1) %out
  ret void
}

define internal i32 @only_on_rdna(i32 %x) {
  %y = call i32 @llvm.amdgcn.permlanex16.i32(i32 poison, i32 %x, i32 0, i32 0, i1 false, i1 true)
  ret i32 %y
}
