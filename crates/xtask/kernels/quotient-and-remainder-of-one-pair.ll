; cpu: sm_80
; output: 48
; input: 11000000000000000500000000000000
; input: efffffffffffffff0500000000000000
; input: 1100000000000000fbffffffffffffff
; input: e0ffffffffffffff1000000000000000
; input: ffffffff00000000ffffffff00000000
; input: 00000000010000000300000000000000
; input: 05000000000000000000000001000000
; input: 00000000000000800700000000000000
; input: ffffffff000000000100000000000000
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %inputs, ptr %outputs) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %in = getelementptr [2 x i64], ptr %inputs, i32 %thread
  %out = getelementptr [6 x i64], ptr %outputs, i32 %thread
  %pair = load [2 x i64], ptr %in
  %a = extractvalue [2 x i64] %pair, 0
  %b = extractvalue [2 x i64] %pair, 1
  %rest = srem i64 %a, %b
  %quotient = sdiv i64 %a, %b
  %whole = udiv i64 %a, %b
  %left = urem i64 %a, %b
  %q = sdiv i64 %a, 16
  %r = srem i64 %a, 16
  %signs = xor i64 %r, 16
  %differ = icmp slt i64 %signs, 0
  %inexact = icmp ne i64 %r, 0
  %adjusts = and i1 %inexact, %differ
  %below = add i64 %q, -1
  %floor = select i1 %adjusts, i64 %below, i64 %q
  %above = add i64 %r, 16
  %modulus = select i1 %adjusts, i64 %above, i64 %r
  %at0 = getelementptr i64, ptr %out, i32 0
  store i64 %rest, ptr %at0
  %at1 = getelementptr i64, ptr %out, i32 1
  store i64 %quotient, ptr %at1
  %at2 = getelementptr i64, ptr %out, i32 2
  store i64 %whole, ptr %at2
  %at3 = getelementptr i64, ptr %out, i32 3
  store i64 %left, ptr %at3
  %at4 = getelementptr i64, ptr %out, i32 4
  store i64 %floor, ptr %at4
  %at5 = getelementptr i64, ptr %out, i32 5
  store i64 %modulus, ptr %at5
  ret void
}
