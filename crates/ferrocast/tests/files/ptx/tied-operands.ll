; RUN: llc -mtriple=nvptx64 %s -o - | FileCheck %s

; The phis before, in and after the loop share the accumulator's register.
; CHECK-LABEL: accumulate(
; CHECK: mov.b32 %r0, 0;
; CHECK: bra
; CHECK-NOT: mov.b32 %r0,
; CHECK: add.s32 %r0, %r0, 1;
; CHECK-NEXT: add.s32 %r0, %r0, 2;
; CHECK-NOT: mov.b32 {{.*}}%r0
; CHECK: st.param.b32 [func_retval0], %r0;
define i32 @accumulate(i32 %n) {
entry:
  %none = icmp eq i32 %n, 0
  br i1 %none, label %done, label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %second, %loop ]
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %first = call i32 asm sideeffect "add.s32 $0, $0, 1;", "=r,0"(i32 %sum)
  %second = call i32 asm sideeffect "add.s32 $0, $0, 2;", "=r,0"(i32 %first)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %result = phi i32 [ 0, %entry ], [ %second, %loop ]
  ret i32 %result
}

; CHECK-LABEL: input_lives_on(
; CHECK: mov.b32 %r1, %r0;
; CHECK-NEXT: add.s32 %r1, %r1, 1;
define i32 @input_lives_on(i32 %x) {
  %y = call i32 asm "add.s32 $0, $0, 1;", "=r,0"(i32 %x)
  %z = udiv i32 %x, %y
  ret i32 %z
}

; CHECK-LABEL: input_is_read_after_the_write(
; CHECK: mov.b32 %r1, %r0;
; CHECK-NEXT: not.b32 %r1, %r1; add.s32 %r1, %r1, %r0;
define i32 @input_is_read_after_the_write(i32 %x) {
  %y = call i32 asm "not.b32 $0, $0; add.s32 $0, $0, $2;", "=&r,0,r"(i32 %x, i32 %x)
  ret i32 %y
}
