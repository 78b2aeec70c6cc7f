; RUN: not compile -O0 %s | FileCheck %s
; CHECK: :6:3: error: `@_Z3sinf` is a builtin, but not with these arguments
target triple = "spirv64"

define i32 @f(float %x) {
  %r = call i32 @_Z3sinf(float %x)
  ret i32 %r
}

declare i32 @_Z3sinf(float)
