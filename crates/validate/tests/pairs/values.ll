; Integers, vectors, poison and undef.

;; proved: a product distributes
define i8 @src(i8 noundef %x, i8 %y, i8 %z) {
  %s = add i8 %y, %z
  %r = mul i8 %x, %s
  ret i8 %r
}
define i8 @tgt(i8 noundef %x, i8 %y, i8 %z) {
  %a = mul i8 %x, %y
  %b = mul i8 %x, %z
  %r = add i8 %a, %b
  ret i8 %r
}

;; refuted: one input in four billion
define i1 @src(i32 %x) {
  %m = mul i32 %x, 40503
  %r = icmp eq i32 %m, 305419896
  ret i1 %r
}
define i1 @tgt(i32 %x) { ret i1 false }

;; refuted: a second use of an undef argument
define i32 @src(i32 %x) {
  %r = shl i32 %x, 1
  ret i32 %r
}
define i32 @tgt(i32 %x) {
  %r = add i32 %x, %x
  ret i32 %r
}

;; proved: a sum with undef is anything
define i32 @src(i32 %x) {
  %r = add i32 %x, undef
  ret i32 %r
}
define i32 @tgt(i32 %x) { ret i32 undef }

;; refuted: a masked undef is not anything
define i32 @src() {
  %r = and i32 undef, 6
  ret i32 %r
}
define i32 @tgt() { ret i32 undef }

;; refuted: a frozen value is steady, and undef is not
define i32 @src() {
  %r = freeze i32 undef
  ret i32 %r
}
define i32 @tgt() { ret i32 undef }

;; proved: frozen poison may be any value that the target likes
define i32 @src(i32 noundef %x) {
  %f = freeze i32 poison
  %r = xor i32 %f, %x
  ret i32 %r
}
define i32 @tgt(i32 noundef %x) { ret i32 77 }

;; refuted: a bitcast spreads poison to the neighbouring lane
define <2 x i8> @src(<2 x i8> %v) { ret <2 x i8> %v }
define <2 x i8> @tgt(<2 x i8> %v) {
  %w = bitcast <2 x i8> %v to i16
  %r = bitcast i16 %w to <2 x i8>
  ret <2 x i8> %r
}

;; refuted: a division leaves its guard
define i32 @src(i32 %x, i32 %y) {
entry:
  %z = icmp eq i32 %y, 0
  br i1 %z, label %skip, label %divide
divide:
  %q = udiv i32 %x, %y
  ret i32 %q
skip:
  ret i32 0
}
define i32 @tgt(i32 %x, i32 %y) {
  %z = icmp eq i32 %y, 0
  %q = udiv i32 %x, %y
  %r = select i1 %z, i32 0, i32 %q
  ret i32 %r
}

;; proved: a range decides a comparison
define i1 @src(i32 range(i32 3, 9) %x) {
  %r = icmp ult i32 %x, 9
  ret i1 %r
}
define i1 @tgt(i32 range(i32 3, 9) %x) { ret i1 true }

;; proved: adding minus zero changes no number
define float @src(float %x) {
  %r = fadd float %x, -0.0
  ret float %r
}
define float @tgt(float %x) { ret float %x }

;; refuted: rounding twice
define half @src(double %x) {
  %r = fptrunc double %x to half
  ret half %r
}
define half @tgt(double %x) {
  %f = fptrunc double %x to float
  %r = fptrunc float %f to half
  ret half %r
}

;; undecided: a licence to approximate is added
define float @src(float %x, float %y) {
  %r = fdiv float %x, %y
  ret float %r
}
define float @tgt(float %x, float %y) {
  %r = fdiv arcp float %x, %y
  ret float %r
}

;; undecided: a function that is not modelled
define float @src() {
  %r = call float @llvm.sin.f32(float 0.0)
  ret float %r
}
define float @tgt() { ret float 0.0 }

;; undecided: a choice that makes the source loop for long is no match
define i8 @src() {
e:
  %n = freeze i8 poison
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %l]
  %j = add i8 %i, 1
  %c = icmp eq i8 %i, %n
  br i1 %c, label %x, label %l
x:
  ret i8 1
}
define i8 @tgt() {
  ret i8 2
}
