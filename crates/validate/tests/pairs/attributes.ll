; What attributes and metadata promise or allow.

;; proved: a call may repeat what its callee promises
declare void @f() nounwind
define void @src() {
  call void @f()
  ret void
}
define void @tgt() {
  call void @f() nounwind
  ret void
}

;; proved: nothing unwinds out of a `nounwind` caller
declare void @f()
define void @src() nounwind {
  call void @f()
  ret void
}
define void @tgt() nounwind {
  call void @f() nounwind
  ret void
}

;; undecided: a call that is followed may not promise more
define void @g(ptr %p) {
  store i8 1, ptr %p
  ret void
}
define void @src(ptr %p) {
  call void @g(ptr %p)
  ret void
}
define void @tgt(ptr %p) {
  call void @g(ptr readonly %p)
  ret void
}

;; undecided: nor may one of an intrinsic
define void @src(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false)
  ret void
}
define void @tgt(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 false) memory(none)
  ret void
}

;; undecided: one call does not vouch for another
declare i8 @f(i8) memory(none)
define void @src(i8 noundef %a, i8 noundef %b) {
  call i8 @f(i8 %a) nounwind
  call i8 @f(i8 %b)
  ret void
}
define void @tgt(i8 noundef %a, i8 noundef %b) {
  call i8 @f(i8 %a) nounwind
  call i8 @f(i8 %b) nounwind
  ret void
}

;; undecided: a volatile store is an effect on memory
define void @src(ptr %p) {
  store volatile i8 0, ptr %p
  ret void
}
define void @tgt(ptr %p) memory(none) {
  store volatile i8 0, ptr %p
  ret void
}

;; refuted: an argument is extended differently
declare void @f(i8)
define void @src(i8 %p) {
  call void @f(i8 signext %p)
  ret void
}
define void @tgt(i8 %p) {
  call void @f(i8 zeroext %p)
  ret void
}

;; undecided: a result is extended differently
define signext i8 @src(i8 %p) {
  ret i8 %p
}
define zeroext i8 @tgt(i8 %p) {
  ret i8 %p
}

;; undecided: the target may not begin to flush
define float @src(float %p) {
  %r = fadd float %p, %p
  ret float %r
}
define float @tgt(float %p) "denormal-fp-math"="preserve-sign,preserve-sign" {
  %r = fadd float %p, %p
  ret float %r
}

;; undecided: the target may not be less accurate
!0 = !{float 2.5}
define float @src(float %p, float %q) {
  %r = fdiv float %p, %q
  ret float %r
}
define float @tgt(float %p, float %q) {
  %r = fdiv float %p, %q, !fpmath !0
  ret float %r
}
