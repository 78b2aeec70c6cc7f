; When AMDGPU may spread a 32-bit sum over fields that the chip zero-extends before it adds them.
; Each proved pair is one condition of `split` in the back end's `select/address.rs`.

;; proved: a sum with nuw
define i64 @src(i32 %a, i32 %b) {
  %sum = add nuw i32 %a, %b
  %offset = zext i32 %sum to i64
  ret i64 %offset
}
define i64 @tgt(i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %offset = add i64 %x, %y
  ret i64 %offset
}

;; proved: a disjoint or
define i64 @src(i32 %a, i32 %b) {
  %sum = or disjoint i32 %a, %b
  %offset = zext i32 %sum to i64
  ret i64 %offset
}
define i64 @tgt(i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %offset = add i64 %x, %y
  ret i64 %offset
}

;; proved: parts whose bounds add up to a word
define i64 @src(i32 noundef %a, i32 noundef %b, i32 noundef %most_a, i32 noundef %most_b) {
  %a_fits = icmp ule i32 %a, %most_a
  %b_fits = icmp ule i32 %b, %most_b
  %room = xor i32 %most_b, -1
  %bounds_fit = icmp ule i32 %most_a, %room
  call void @llvm.assume(i1 %a_fits)
  call void @llvm.assume(i1 %b_fits)
  call void @llvm.assume(i1 %bounds_fit)
  %sum = add i32 %a, %b
  %offset = zext i32 %sum to i64
  ret i64 %offset
}
define i64 @tgt(i32 noundef %a, i32 noundef %b, i32 noundef %most_a, i32 noundef %most_b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %offset = add i64 %x, %y
  ret i64 %offset
}

;; proved: a step with nusw that is not negative
target datalayout = "p5:32:32"
define i64 @src(ptr addrspace(5) noundef %base, i32 noundef range(i32 0, -2147483648) %b) {
  %sum = getelementptr nusw i8, ptr addrspace(5) %base, i32 %b
  %address = ptrtoint ptr addrspace(5) %sum to i64
  ret i64 %address
}
define i64 @tgt(ptr addrspace(5) noundef %base, i32 noundef range(i32 0, -2147483648) %b) {
  %x = ptrtoint ptr addrspace(5) %base to i64
  %y = zext i32 %b to i64
  %address = add i64 %x, %y
  ret i64 %address
}

;; refuted: a constant that is only known to be positive
define i64 @src(i32 %a, i32 range(i32 60, 61) %b) {
  %sum = add i32 %a, %b
  %offset = zext i32 %sum to i64
  ret i64 %offset
}
define i64 @tgt(i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %offset = add i64 %x, %y
  ret i64 %offset
}

;; refuted: a sum with nsw
define i64 @src(i32 %a, i32 %b) {
  %sum = add nsw i32 %a, %b
  %offset = zext i32 %sum to i64
  ret i64 %offset
}
define i64 @tgt(i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %offset = add i64 %x, %y
  ret i64 %offset
}
