; Raises complex numbers to the fourth power, written as a front end leaves it before
; optimization: structs on the stack, a call and a counted loop. None of them reach the PTX.
target triple = "nvptx64-nvidia-cuda"

%complex = type { float, float }

define internal void @square(ptr %z) {
  %im.at = getelementptr inbounds %complex, ptr %z, i32 0, i32 1
  %re = load float, ptr %z
  %im = load float, ptr %im.at
  %re.re = fmul contract float %re, %re
  %im.im = fmul contract float %im, %im
  %re.im = fmul contract float %re, %im
  %new.re = fsub contract float %re.re, %im.im
  %new.im = fadd contract float %re.im, %re.im
  store float %new.re, ptr %z
  store float %new.im, ptr %im.at
  ret void
}

define ptx_kernel void @complex_power(ptr %numbers) {
entry:
  %z = alloca %complex, align 8
  %round = alloca i32
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr inbounds %complex, ptr %numbers, i32 %thread
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %z, ptr align 8 %at, i64 8, i1 false)
  store i32 0, ptr %round
  br label %test

test:
  %k = load i32, ptr %round
  %again = icmp slt i32 %k, 2
  br i1 %again, label %step, label %done

step:
  call void @square(ptr %z)
  %next = add nsw i32 %k, 1
  store i32 %next, ptr %round
  br label %test

done:
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %at, ptr align 8 %z, i64 8, i1 false)
  ret void
}
