; RUN: opt -O3 -S %s | FileCheck %s

; CHECK-LABEL: @not_negative(
; CHECK: uitofp nneg
define float @not_negative(i32 %x) {
  %low = and i32 %x, 1023
  %real = sitofp i32 %low to float
  ret float %real
}

; CHECK-LABEL: @any_sign(
; CHECK: sitofp
define float @any_sign(i32 %x) {
  %real = sitofp i32 %x to float
  ret float %real
}

; CHECK-LABEL: @hoisted(
; CHECK: add nsw i32
; CHECK-NOT: add
define void @hoisted(i1 %c, i32 %x, i32 %y) {
  br i1 %c, label %yes, label %no
yes:
  %a = add nuw nsw i32 %x, %y
  call void @first(i32 %a)
  ret void
no:
  %b = add nsw i32 %x, %y
  call void @second(i32 %b)
  ret void
}

; CHECK-LABEL: @sunk(
; CHECK-NOT: mul
; CHECK: phi i32
; CHECK-NEXT: mul nuw i32
define i32 @sunk(i1 %c, i32 %x, i32 %y, i32 %z) {
  br i1 %c, label %yes, label %no
yes:
  call void @first(i32 0)
  %a = mul nuw nsw i32 %x, %z
  br label %end
no:
  call void @second(i32 0)
  %b = mul nuw i32 %y, %z
  br label %end
end:
  %r = phi i32 [ %a, %yes ], [ %b, %no ]
  ret i32 %r
}

declare void @first(i32)
declare void @second(i32)
