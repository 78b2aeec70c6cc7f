; RUN: opt -O3 -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; Each side has its own set of active threads, so the calls neither rise nor sink.
; CHECK-LABEL: @apart(
; CHECK: br i1
; CHECK: call i32 @llvm.nvvm.activemask()
; CHECK: call i32 @llvm.nvvm.activemask()
; CHECK: phi
define i32 @apart(i1 %c) convergent {
  br i1 %c, label %yes, label %no
yes:
  %a = call i32 @llvm.nvvm.activemask()
  br label %end
no:
  %b = call i32 @llvm.nvvm.activemask()
  br label %end
end:
  %r = phi i32 [ %a, %yes ], [ %b, %no ]
  ret i32 %r
}

; Threading would give each way in its own copy of the barrier.
; CHECK-LABEL: @together(
; CHECK: call void @llvm.nvvm.barrier
; CHECK-NOT: call void @llvm.nvvm.barrier
define void @together(i1 %c, ptr %p) convergent {
entry:
  br i1 %c, label %yes, label %join
yes:
  store volatile i32 1, ptr %p
  br label %join
join:
  %came = phi i1 [ true, %yes ], [ false, %entry ]
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  br i1 %came, label %again, label %end
again:
  store volatile i32 2, ptr %p
  br label %end
end:
  ret void
}

declare i32 @llvm.nvvm.activemask()
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
