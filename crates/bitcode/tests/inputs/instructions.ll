target datalayout = "e-i64:64-A5"

%pair = type { i32, float }

declare i32 @variadic(ptr, ...)

declare fastcc float @scale(float)

declare void @sink(ptr, i32)

define i32 @integers(i32 %a, i32 %b) {
entry:
  %add = add nuw nsw i32 %a, -7
  %sub = sub nsw i32 %add, %b
  %mul = mul nuw i32 %sub, 2147483647
  %udiv = udiv exact i32 %mul, %b
  %sdiv = sdiv i32 %udiv, -2147483648
  %urem = urem i32 %sdiv, %a
  %srem = srem i32 %urem, %b
  %shl = shl nuw i32 %srem, 3
  %lshr = lshr exact i32 %shl, 1
  %ashr = ashr i32 %lshr, %a
  %and = and i32 %ashr, 255
  %or = or disjoint i32 %and, 256
  %xor = xor i32 %or, -1
  %less = icmp samesign ult i32 %xor, %a
  %frozen = freeze i1 %less
  %chosen = select i1 %frozen, i32 %xor, i32 poison
  ret i32 %chosen
}

define float @floats(float %a, half %h) {
  %1 = fadd fast float %a, 1.500000e+00
  %2 = fsub nnan ninf float %1, -0.000000e+00
  %3 = fmul reassoc contract float %2, 0x7FF8000000000000
  %4 = fdiv nsz arcp afn float %3, %a
  %5 = frem float %4, %a
  %6 = fneg nnan float %5
  %7 = fcmp ninf une float %6, %a
  %8 = fpext nnan half %h to float
  %9 = select nsz i1 %7, float %6, float %8
  %10 = tail call afn fastcc float @scale(float %9)
  ret float %10
}

define ptr addrspace(3) @casts(i64 %wide, double %d) {
  %narrow = trunc nuw nsw i64 %wide to i17
  %zero = zext nneg i17 %narrow to i128
  %sign = sext i17 %narrow to i32
  %unsigned = uitofp nneg i128 %zero to bfloat
  %signed = sitofp i32 %sign to fp128
  %shorter = fptrunc fp128 %signed to x86_fp80
  %back = fptoui bfloat %unsigned to i8
  %round = fptosi x86_fp80 %shorter to i64
  %bits = bitcast double %d to <2 x i32>
  %pointer = inttoptr i64 %round to ptr
  %number = ptrtoint ptr %pointer to i32
  %address = ptrtoaddr ptr %pointer to i64
  %shared = addrspacecast ptr %pointer to ptr addrspace(3)
  ret ptr addrspace(3) %shared
}

define <3 x i16> @lanes(<4 x i16> %v, <vscale x 2 x i64> %s, %pair %p, <2 x ptr> %bases) {
  %lane = extractelement <4 x i16> %v, i64 2
  %with = insertelement <4 x i16> %v, i16 %lane, i8 0
  %mixed = shufflevector <4 x i16> %with, <4 x i16> splat (i16 9), <3 x i32> <i32 7, i32 poison, i32 0>
  %spread = shufflevector <vscale x 2 x i64> %s, <vscale x 2 x i64> splat (i64 -3), <vscale x 2 x i32> zeroinitializer
  %field = extractvalue %pair %p, 1
  %nested = insertvalue { i8, [2 x float] } undef, float %field, 1, 1
  %fields = getelementptr nusw nuw %pair, <2 x ptr> %bases, <2 x i64> <i64 1, i64 2>, i32 1
  ret <3 x i16> %mixed
}

define void @memory(ptr %p, i32 %count) {
  %slot = alloca %pair, i32 %count, align 4294967296, addrspace(5)
  %field = getelementptr inbounds %pair, ptr addrspace(5) %slot, i32 0, i32 1
  %plain = load i32, ptr %p, align 2, !range !0, !made.up !1
  store volatile float 2.000000e+00, ptr addrspace(5) %field, align 4, !nontemporal !2
  %acquired = load atomic i64, ptr %p syncscope("block") acquire, align 8
  store atomic volatile i64 %acquired, ptr %p syncscope("singlethread") release, align 16
  %old = atomicrmw volatile uinc_wrap ptr %p, i32 %plain syncscope("device") monotonic, align 4
  %most = atomicrmw fmaximum ptr %p, <2 x half> zeroinitializer seq_cst, align 4
  %swapped = cmpxchg weak ptr %p, i32 %old, i32 1 acq_rel acquire, align 8
  fence syncscope("block") seq_cst
  %next = va_arg ptr %p, double
  ret void
}

define i32 @control(i32 %n, ptr %target) {
entry:
  br label %head

tail:
  %step = add i32 %later, 1
  br i1 true, label %head, label %exit, !prof !3

head:
  %i = phi i32 [ 0, %entry ], [ %step, %tail ]
  %x = phi nnan float [ 1.000000e+00, %entry ], [ %x, %tail ]
  %later = mul i32 %i, %i
  switch i32 %later, label %tail [
    i32 4, label %jump
    i32 -9, label %never
  ]

jump:
  store ptr blockaddress(@control, %exit), ptr %target, align 8
  indirectbr ptr %target, [label %exit, label %never]

never:
  unreachable

exit:
  ret i32 %n
}

define i32 @calls(ptr %f, i32 %a) {
  %sum = notail call i32 (ptr, ...) @variadic(ptr nonnull %f, i32 signext %a, double 1.000000e+00) #0
  call void %f(ptr null) [ "deopt"(i32 %sum, i8 1), "mine"(metadata !"note") ]
  %both = call { i32, i32 } asm sideeffect inteldialect "op $0, $1, $2", "=r,=r,*m,0"(ptr elementtype(i64) %f, i32 %a)
  callbr void asm "jump $0", "!i"()
          to label %on [label %off]

on:
  %again = musttail call i32 @calls(ptr %f, i32 %sum)
  ret i32 %again

off:
  ret i32 0
}

attributes #0 = { nounwind }

!0 = !{i32 0, i32 10}
!1 = distinct !{!1, null, !"text", ptr @sink}
!2 = !{i32 1}
!3 = !{!"branch_weights", i32 3, i32 1}
