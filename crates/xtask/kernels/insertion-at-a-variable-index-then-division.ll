; cpu: x86-64
; output: 528
; input: f71300001b000000f9ffffff00000020030000000000004001000020364360390300000000000080801d5a44ebda81f6b50000006ec74039000010001b000000
target triple = "x86_64-unknown-linux-gnu"

define void @test(ptr %inputs, ptr %outputs, i32 %uniform) {
b0:
  %v190 = or <2 x i8> zeroinitializer, splat (i8 1)
  %v197 = and i32 0, 1
  %v198 = insertelement <2 x i8> zeroinitializer, i8 1, i32 %v197
  %v199 = udiv <2 x i8> %v198, %v190
  store <2 x i8> %v199, ptr %outputs, align 16
  ret void
}
