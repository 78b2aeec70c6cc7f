; RUN: opt -O3 -S %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: @strided(
; CHECK: phi ptr
; CHECK-NOT: mul
; CHECK: store
; CHECK-NOT: store
define void @strided(ptr %p, i64 %stride, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %offset = mul i64 %i, %stride
  %at = getelementptr i8, ptr %p, i64 %offset
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; CHECK-LABEL: @python_range(
; CHECK-NOT: select
; CHECK: ret void
define void @python_range(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %left = phi i64 [ %n, %entry ], [ %left.next, %body ]
  %i = phi i64 [ 0, %entry ], [ %i.next, %body ]
  %more = icmp sgt i64 %left, 0
  %fewer = add nsw i64 %left, -1
  %after = add i64 %i, 3
  %left.next = select i1 %more, i64 %fewer, i64 %left
  %i.next = select i1 %more, i64 %after, i64 %i
  %item = select i1 %more, i64 %i, i64 0
  br i1 %more, label %body, label %end
body:
  store volatile i64 %item, ptr %p
  br label %loop
end:
  ret void
}

; CHECK-LABEL: @asked_not_to_unroll(
; CHECK: store
; CHECK-NOT: store
define void @asked_not_to_unroll(ptr %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr %p
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, 3
  br i1 %more, label %loop, label %end, !llvm.loop !0
end:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
