; cpu: x86-64
; output: 8
; input: 0000000000000000
target triple = "x86_64-unknown-linux-gnu"

@far = global i32 0

define void @test(ptr %inputs, ptr %outputs) {
  %zero = load volatile i64, ptr %inputs, align 8
  %address = ptrtoint ptr @far to i64
  %product = mul i64 %zero, %address
  store i64 %product, ptr %outputs, align 8
  ret void
}
