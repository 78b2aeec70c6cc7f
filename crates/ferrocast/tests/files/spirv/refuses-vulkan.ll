; RUN: not compile -O0 %s | FileCheck %s
; CHECK: error: `spirv-unknown-vulkan1.3-compute` is for Vulkan shaders
target triple = "spirv-unknown-vulkan1.3-compute"

define void @main() {
  ret void
}
