; -O0 PTX stops: PTX line 17: 8-byte write at Global address 0x30 is out of bounds (block [0, 0, 0], thread 0), in `st.v2.b32 [%rd0], {%r1, %r1};`
; cpu: sm_80
; output: 176
; input: ee4300000000000000000000000000009e0e0000000000000000000000000000512d0000000000000000000000000000
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @test(ptr %inputs, ptr %outputs) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %out = getelementptr [176 x i8], ptr %outputs, i32 %thread
  %r3.at = getelementptr i8, ptr %out, i32 48
  store <2 x i32> zeroinitializer, ptr %r3.at, align 16
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
