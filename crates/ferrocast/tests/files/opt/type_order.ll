; RUN: opt -S -passes=sroa %s -o - | FileCheck %s

; Which of two types a slot gets does not depend on which the module saw first.
; CHECK-LABEL: @floats_first(
; CHECK: phi <3 x float>
define void @floats_first(i1 %c, ptr %p) {
entry:
  %slot = alloca [16 x i8]
  br i1 %c, label %one, label %other
one:
  %a = load volatile <3 x float>, ptr %p
  store <3 x float> %a, ptr %slot
  br label %join
other:
  %b = load volatile <3 x i32>, ptr %p
  store <3 x i32> %b, ptr %slot
  br label %join
join:
  %r = load <3 x float>, ptr %slot
  store volatile <3 x float> %r, ptr %p
  ret void
}

; CHECK-LABEL: @integers_first(
; CHECK: phi <5 x float>
define void @integers_first(i1 %c, ptr %p) {
entry:
  %slot = alloca [32 x i8]
  br i1 %c, label %one, label %other
one:
  %a = load volatile <5 x i32>, ptr %p
  store <5 x i32> %a, ptr %slot
  br label %join
other:
  %b = load volatile <5 x float>, ptr %p
  store <5 x float> %b, ptr %slot
  br label %join
join:
  %r = load <5 x i32>, ptr %slot
  store volatile <5 x i32> %r, ptr %p
  ret void
}
