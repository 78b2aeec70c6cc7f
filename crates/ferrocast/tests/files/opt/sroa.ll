; RUN: opt -passes=sroa -S %s | FileCheck %s

; CHECK-LABEL: @swap(
; CHECK-NOT: alloca
; CHECK: ret i32 %b
define i32 @swap(i32 %a, i32 %b) {
  %pair = alloca [2 x i32]
  %second = getelementptr i32, ptr %pair, i32 1
  store i32 %a, ptr %pair
  store i32 %b, ptr %second
  %r = load i32, ptr %second
  ret i32 %r
}

; An index that is not known keeps the array in memory.
; CHECK-LABEL: @indexed(
; CHECK: alloca [2 x i32]
define i32 @indexed(i32 %a, i32 %i) {
  %pair = alloca [2 x i32]
  store i32 %a, ptr %pair
  %at = getelementptr i32, ptr %pair, i32 %i
  %r = load i32, ptr %at
  ret i32 %r
}
