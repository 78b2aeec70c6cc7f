; RUN: not compile -O0 %s | FileCheck %s
; CHECK: :6:3: error: the capability GroupNonUniform needs SPIR-V 1.3
target triple = "spirv64v1.2"

define i32 @f() {
  %r = call i32 @_Z15sub_group_electv()
  ret i32 %r
}

declare i32 @_Z15sub_group_electv()
