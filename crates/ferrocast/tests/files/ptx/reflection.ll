; Code for a later chip goes at every level, even if it ends up in a function that is not optimized.
; RUN: compile %s --cpu sm_80 -O0 | FileCheck %s
; RUN: compile %s --cpu sm_80 -O3 | FileCheck %s
; RUN: compile %s --cpu sm_90 -O3 | FileCheck %s --check-prefix=LATER
target triple = "nvptx64-nvidia-cuda"

@question = private constant [12 x i8] c"__CUDA_ARCH\00"
declare i32 @__nvvm_reflect(ptr)

define internal i32 @rank() alwaysinline {
entry:
  %chip = call i32 @__nvvm_reflect(ptr @question)
  %has_clusters = icmp uge i32 %chip, 900
  br i1 %has_clusters, label %cluster, label %alone
cluster:
  %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
  ret i32 %rank
alone:
  ret i32 0
}

; CHECK: .entry f
; CHECK-NOT: %cluster_ctarank
; LATER: %cluster_ctarank
define ptx_kernel void @f(ptr %out) noinline optnone {
  %rank = call i32 @rank()
  store i32 %rank, ptr %out
  ret void
}
