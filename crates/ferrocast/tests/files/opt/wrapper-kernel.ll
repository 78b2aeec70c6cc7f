; A kernel that only calls a function ends up with that function's code, and its own promises apply.
; RUN: opt -O3 -S %s | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; CHECK-LABEL: @work(
; CHECK: icmp
define void @work(ptr addrspace(1) %out) alwaysinline {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %is_inside = icmp ult i32 %lane, 64
  br i1 %is_inside, label %inside, label %end
inside:
  store i32 %lane, ptr addrspace(1) %out
  br label %end
end:
  ret void
}

; CHECK-LABEL: @kernel(
; CHECK-NOT: {{alloca|icmp|@work}}
; CHECK: store i32 %lane, ptr addrspace(1) %out
define amdgpu_kernel void @kernel(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,64" {
  %slot = alloca ptr addrspace(1), addrspace(5)
  store ptr addrspace(1) %out, ptr addrspace(5) %slot
  %same = load ptr addrspace(1), ptr addrspace(5) %slot
  call void @work(ptr addrspace(1) %same)
  ret void
}
