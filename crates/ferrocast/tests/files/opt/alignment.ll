; RUN: opt -S -passes=load-store-vectorizer %s -o - | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

; Merging raises an alignment, and never states one below that of the type.
; CHECK: @floats = {{.*}}, align 8
; CHECK: @vectors = {{.*}}, align 16
@floats = internal addrspace(3) global [8 x float] undef
@vectors = internal addrspace(3) global [8 x <4 x float>] undef

; CHECK: store <2 x float> {{.*}} @floats, align 8
; CHECK: store <2 x float> {{.*}} @vectors, align 8
define void @pairs(float %x) {
  store float %x, ptr addrspace(3) @floats
  store float %x, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @floats, i64 4)
  store float %x, ptr addrspace(3) @vectors
  store float %x, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @vectors, i64 4)
  ret void
}
