; Modes, arguments, linkage, flags and lines. A name is text, whatever it holds.
; RUN: compile -O0 %s | FileCheck %s
; CHECK: OpEntryPoint Kernel {{%[0-9]+}} "say \"hi\"\\"
; CHECK: OpExecutionMode {{%[0-9]+}} LocalSize 8 4 1
; CHECK-NEXT: LocalSizeHint 16 1 1
; CHECK-NEXT: VecTypeHint 262149
; CHECK-NEXT: ContractionOff
; CHECK-NEXT: SubgroupSize 16
; CHECK: OpString "kernel_arg_type.say \"hi\"\\.float*,int,"
; CHECK: OpString "/work/k.cl"
; CHECK: OpSource OpenCL_C 200000
; CHECK: OpName {{%[0-9]+}} "samples"
; CHECK: LinkageAttributes "total" Export
; CHECK: Alignment 16
; CHECK-NEXT: FuncParamAttr NoAlias
; CHECK-NEXT: Volatile
; CHECK-NEXT: NoSignedWrap
; CHECK-NEXT: FPFastMathMode NotNaN|NSZ
; CHECK-NEXT: LinkageAttributes "elsewhere" Import
; CHECK: OpLine {{%[0-9]+}} 7 3
; CHECK-NEXT: OpIAdd
; CHECK-NEXT: OpNoLine
; RUN: compile -O0 --target spirv64v1.3 %s | FileCheck %s --check-prefix=OLD
; OLD-NOT: NoSignedWrap
target triple = "spirv64-unknown-unknown"

@total = addrspace(1) global i32 0

define spir_kernel void @"say \22hi\22\5C"(ptr addrspace(1) noalias align 16 %p, i32 %n) !dbg !12 !reqd_work_group_size !0 !work_group_size_hint !1 !vec_type_hint !2 !intel_reqd_sub_group_size !1 !kernel_arg_name !3 !kernel_arg_type !4 !kernel_arg_type_qual !5 {
  %next = add nsw i32 %n, 1, !dbg !13
  %x = load float, ptr addrspace(1) %p
  %y = fmul nnan nsz float %x, %x
  call void @elsewhere(i32 %next, float %y)
  ret void
}

declare void @elsewhere(i32, float)

!opencl.ocl.version = !{!6}
!llvm.dbg.cu = !{!10}
!llvm.module.flags = !{!7}
!0 = !{i32 8, i32 4, i32 1}
!1 = !{i32 16}
!2 = !{<4 x float> poison, i32 0}
!3 = !{!"samples", !"count"}
!4 = !{!"float*", !"int"}
!5 = !{!"restrict volatile", !""}
!6 = !{i32 2, i32 0}
!7 = !{i32 2, !"Debug Info Version", i32 3}
!10 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !11, emissionKind: LineTablesOnly)
!11 = !DIFile(filename: "k.cl", directory: "/work")
!12 = distinct !DISubprogram(name: "k", file: !11, line: 5, unit: !10, spFlags: DISPFlagDefinition)
!13 = !DILocation(line: 7, column: 3, scope: !12)
