; RUN: opt -S -passes=instcombine %s | FileCheck %s

; CHECK-LABEL: @already_chosen(
; CHECK-NOT: select
; CHECK: ret i32 %phi
define i32 @already_chosen(i1 %c, i32 %old, ptr %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %new = load i32, ptr %p
  br label %join
join:
  %phi = phi i32 [ %new, %then ], [ %old, %entry ]
  %again = select i1 %c, i32 %phi, i32 %old
  ret i32 %again
}

; CHECK-LABEL: @chosen_the_other_way(
; CHECK: select
define i32 @chosen_the_other_way(i1 %c, i32 %old, ptr %p) {
entry:
  br i1 %c, label %join, label %else
else:
  %new = load i32, ptr %p
  br label %join
join:
  %phi = phi i32 [ %new, %else ], [ %old, %entry ]
  %again = select i1 %c, i32 %phi, i32 %old
  ret i32 %again
}
