source_filename = "globals.c"
target datalayout = "e-i64:64"

module asm "first line"
module asm "second line"

%node = type { ptr, %inner }
%inner = type <{ i8, i64 }>
%hidden = type opaque
%0 = type { i1 }

$group = comdat largest
$kernel = comdat any

@0 = private unnamed_addr constant [6 x i8] c"a\22\00\FFz\00", align 1
@"a name" = weak_odr hidden global %node { ptr @"a name", %inner <{ i8 -128, i64 -9223372036854775808 }> }, section "data", partition "part", comdat($group), align 16, !note !0
@numbered = linkonce protected local_unnamed_addr global %0 { i1 true }
@outside = external dllimport global %hidden
@maybe = extern_weak addrspace(1) global i8
@own = thread_local(initialexec) externally_initialized global i200 -123456789012345678901234567890123456789012345, code_model "large", no_sanitize_address #0
@shared = common dso_local global [4 x i32] zeroinitializer
@numbers = internal constant { [3 x i16], <2 x double>, [2 x bfloat], i128, <2 x i1> } { [3 x i16] [i16 1, i16 -2, i16 3], <2 x double> <double 5.000000e-01, double -1.000000e+300>, [2 x bfloat] [bfloat 0xR3F80, bfloat undef], i128 18446744073709551616, <2 x i1> <i1 true, i1 poison> }
@wide = available_externally constant { x86_fp80, fp128, ppc_fp128, half } { x86_fp80 0xKC000C90FDAA22168C235, fp128 0xL00000000000000014000921FB54442D1, ppc_fp128 0xM400921FB54442D183CA1A62633145C06, half 0xH7C01 }
@addresses = global [5 x ptr] [ptr getelementptr inbounds inrange(-4, 8) ([4 x i32], ptr @shared, i64 0, i64 1), ptr addrspacecast (ptr addrspace(1) @maybe to ptr), ptr dso_local_equivalent @kernel, ptr no_cfi @kernel, ptr ptrauth (ptr @shared, i32 2, i64 7)]
@distance = global i32 trunc (i64 sub nsw (i64 ptrtoint (ptr @shared to i64), i64 ptrtoint (ptr @own to i64)) to i32)
@everywhere = global <2 x ptr> splat (ptr @shared)
@llvm.used = appending global [1 x ptr] [ptr @numbers], section "llvm.metadata"
@other = weak thread_local unnamed_addr alias i32, ptr @own
@chosen = ifunc void (), ptr @resolve

define ptr @resolve() prefix i32 7 prologue i8 -112 {
  ret ptr null
}

define ptx_kernel void @kernel(ptr noalias readonly align 16 captures(none) dereferenceable(64) %in, ptr byval(%node) %copy, ptr initializes((0, 4), (8, 12)) %out) #1 section "code" comdat align 32 gc "shadow-stack" !note !0 {
  ret void
}

declare !note !1 range(i8 -3, 9) i8 @ranges(i128 range(i128 -1, 36893488147419103232), float nofpclass(nan ninf), target("spirv.Image", void, 1, 2)) #2

attributes #0 = { "bss-section"="mine" }
attributes #1 = { convergent nounwind memory(argmem: readwrite, errnomem: write) uwtable(sync) vscale_range(1,4) "flag" "nvvm.maxntid"="128,1" }
attributes #2 = { allockind("alloc,zeroed") allocsize(0) memory(read) }

!list = !{!0, !1}

!0 = !{!"note", i64 -1}
!1 = distinct !{!0, !1}
