; RUN: llc -mtriple=nvptx64 %s -o - | FileCheck %s

; A variable follows those that its initializer names.
; CHECK: .visible .const .align 4 .u32 table[2] = {1, 2};
; CHECK-NEXT: .visible .global .align 8 .u64 second[1] = {generic(table)+4};
@second = addrspace(1) global ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(4) @table to ptr), i64 4)
@table = addrspace(4) constant [2 x i32] [i32 1, i32 2]

; CHECK-NEXT: .shared .align 4 .b8 tile[64];
@tile = addrspace(3) global [16 x float] zeroinitializer, align 4
; CHECK-NEXT: .extern .shared .align 16 .b8 dynamic[];
@dynamic = external addrspace(3) global [0 x i8], align 16
