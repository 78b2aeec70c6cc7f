; cpu: sm_80
; output: 24
; input: 00000000000000000500000000000000
; input: 01000000000000000700000000000000
; input: fdffffffffffffff0200000000000000
; input: 0600000000000000fcffffffffffffff
; input: 09000000000000006400000000000000
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %inputs, ptr %outputs) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %in = getelementptr [2 x i64], ptr %inputs, i32 %thread
  %out = getelementptr [3 x i64], ptr %outputs, i32 %thread
  %pair = load [2 x i64], ptr %in
  %a = extractvalue [2 x i64] %pair, 0
  %b = extractvalue [2 x i64] %pair, 1
  br label %loop
loop:
  %left = phi i64 [ %a, %entry ], [ %left.next, %body ]
  %i = phi i64 [ %b, %entry ], [ %i.next, %body ]
  %sum = phi i64 [ 0, %entry ], [ %sum.next, %body ]
  %done = icmp slt i64 %left, 1
  %fewer = add i64 %left, -1
  %after = mul i64 %i, 3
  %left.next = select i1 %done, i64 %left, i64 %fewer
  %i.next = select i1 %done, i64 77, i64 %after
  %before.test = xor i64 %i.next, %sum
  br i1 %done, label %end, label %body
body:
  %sum.next = add i64 %before.test, %i.next
  %early = icmp eq i64 %sum.next, -128
  br i1 %early, label %end, label %loop
end:
  %at0 = getelementptr i64, ptr %out, i32 0
  store i64 %left.next, ptr %at0
  %at1 = getelementptr i64, ptr %out, i32 1
  store i64 %i.next, ptr %at1
  %at2 = getelementptr i64, ptr %out, i32 2
  store i64 %before.test, ptr %at2
  ret void
}
