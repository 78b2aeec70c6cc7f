; Names that PTX cannot spell are escaped, and never take the name of another global.
; RUN: llc -mtriple=nvptx64 %s -o - | FileCheck %s

; CHECK: .b8 a_$_b$0[4];
@a.b = addrspace(1) global i32 0
; CHECK-NEXT: .b8 a_$_b[4];
@"a_$_b" = addrspace(1) global i32 0
; CHECK-NEXT: .b8 gr_$C3_$B6_$C3_$9Fe_$201[4];
@"größe 1" = addrspace(1) global i32 0
; CHECK-NEXT: .b8 _$_7up[4];
@"7up" = addrspace(1) global i32 0
; CHECK-NEXT: .b8 _$_func_retval0[4];
@func_retval0 = addrspace(1) global i32 0
; CHECK-NEXT: .b8 _$_f_param_0[4];
@f_param_0 = addrspace(1) global i32 0
; CHECK-NEXT: .b8 _$_function_name[4];
@function_name = addrspace(1) global i32 0
; CHECK-NEXT: .b8 _$_inlined_at[4];
@inlined_at = addrspace(1) global i32 0
; CHECK-NEXT: .b8 _$_A7[4];
@A7 = addrspace(1) global i32 0

; CHECK: .func f(
; CHECK-NEXT: f_param_0
define void @f(i32 %x) {
  ret void
}
