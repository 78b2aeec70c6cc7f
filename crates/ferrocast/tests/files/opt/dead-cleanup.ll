; RUN: opt -O3 -S %s | FileCheck %s
; An unreachable `resume` keeps neither a callee nor a caller from being inlined.

; CHECK-NOT: call
; CHECK: ret i32 8

define internal i32 @next(i32 %x) personality ptr null {
  %y = add i32 %x, 1
  ret i32 %y
cleanup:
  resume { ptr, i32 } poison
}

define i32 @eight() personality ptr null {
  %y = call i32 @next(i32 7)
  ret i32 %y
cleanup:
  resume { ptr, i32 } poison
}
