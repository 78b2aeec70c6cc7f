; y[i] = a * x[i] + y[i], one thread for each element.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @saxpy(i32 %n, float %a, ptr noalias %x, ptr noalias %y) {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = mul i32 %block, %size
  %i = add i32 %first, %thread
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %work, label %done

work:
  %x.at = getelementptr inbounds float, ptr %x, i32 %i
  %y.at = getelementptr inbounds float, ptr %y, i32 %i
  %x.i = load float, ptr %x.at
  %y.i = load float, ptr %y.at
  %product = fmul contract float %a, %x.i
  %sum = fadd contract float %product, %y.i
  store float %sum, ptr %y.at
  br label %done

done:
  ret void
}
