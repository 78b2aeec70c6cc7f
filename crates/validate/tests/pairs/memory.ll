; Memory, calls and loops.
declare void @use(ptr)
declare void @other()

;; proved: a load reads what was stored
define i32 @src(ptr %p, i32 noundef %x) {
  store i32 %x, ptr %p
  %r = load i32, ptr %p
  ret i32 %r
}
define i32 @tgt(ptr %p, i32 noundef %x) {
  store i32 %x, ptr %p
  ret i32 %x
}

;; refuted: a store between may be to the same place
define i32 @src(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}
define i32 @tgt(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  ret i32 1
}

;; refuted: a callee writes the local that it is given
define i32 @src() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @use(ptr %a)
  %r = load i32, ptr %a
  ret i32 %r
}
define i32 @tgt() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @use(ptr %a)
  ret i32 1
}

;; refuted: a callee reads the local that it is given
define void @src() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @use(ptr %a)
  ret void
}
define void @tgt() {
  %a = alloca i32
  store i32 2, ptr %a
  call void @use(ptr %a)
  ret void
}

;; undecided: a callee keeps only the address of a local
declare void @note(ptr readonly captures(address))
define i32 @src() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @note(ptr %a)
  %r = load i32, ptr %a
  ret i32 %r
}
define i32 @tgt() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @note(ptr %a)
  ret i32 1
}

;; proved: a callee does not write a local that it has not seen
define i32 @src() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @other()
  %r = load i32, ptr %a
  ret i32 %r
}
define i32 @tgt() {
  call void @other()
  ret i32 1
}

;; proved: `llvm.sideeffect` writes nothing
define i32 @src(ptr %p) {
  store i32 1, ptr %p
  call void @llvm.sideeffect()
  %r = load i32, ptr %p
  ret i32 %r
}
define i32 @tgt(ptr %p) {
  store i32 1, ptr %p
  call void @llvm.sideeffect()
  ret i32 1
}

;; undecided: `llvm.sideeffect` is said to have none
define void @src() {
  call void @llvm.sideeffect() memory(none)
  ret void
}
define void @tgt() { ret void }

;; refuted: a call is dropped
define void @src() {
  call void @other()
  ret void
}
define void @tgt() { ret void }

;; refuted: a load is wider than what is known to be there
define i8 @src(ptr dereferenceable(1) %p) {
  %r = load i8, ptr %p
  ret i8 %r
}
define i8 @tgt(ptr dereferenceable(1) %p) {
  %w = load <2 x i8>, ptr %p, align 1
  %r = extractelement <2 x i8> %w, i32 0
  ret i8 %r
}

;; bounded: a loop counts up to its argument
define i32 @src(i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %i, %n
  br i1 %done, label %end, label %loop
end:
  ret i32 %i
}
define i32 @tgt(i32 noundef %n) { ret i32 %n }

;; undecided: a huge read may overlap a huge store anywhere
define <256 x i64> @src(ptr %p, ptr %q, <256 x i64> %v) {
  store <256 x i64> %v, ptr %p, align 8
  %r = load <256 x i64>, ptr %q, align 8
  ret <256 x i64> %r
}
define <256 x i64> @tgt(ptr %p, ptr %q, <256 x i64> %v) {
  store <256 x i64> %v, ptr %p, align 8
  ret <256 x i64> %v
}

;; refuted: an alloca holds poison before its lifetime
define i8 @src() {
  %a = alloca i8
  call void @llvm.lifetime.start.p0(ptr %a)
  %r = load i8, ptr %a
  ret i8 %r
}
define i8 @tgt() {
  %a = alloca i8
  %r = load i8, ptr %a
  call void @llvm.lifetime.start.p0(ptr %a)
  ret i8 %r
}

;; refuted: and after its function has returned
define ptr @g() {
  %a = alloca i8
  store i8 1, ptr %a
  ret ptr %a
}
define i8 @src() {
  ret i8 1
}
define i8 @tgt() {
  %p = call ptr @g()
  %r = load i8, ptr %p
  ret i8 %r
}
