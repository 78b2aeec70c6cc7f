; cpu: gfx942
; output: 8
; input: 05000000111111112222222233333333
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @test(ptr addrspace(4) %inputs, ptr addrspace(1) %outputs, i32 %five) {
  %base = getelementptr i8, ptr addrspace(4) %inputs, i32 %five
  %after = getelementptr i8, ptr addrspace(4) %base, i64 7
  %before = getelementptr i8, ptr addrspace(4) %base, i64 -1
  %fourth = load i32, ptr addrspace(4) %after, align 4
  %second = load i32, ptr addrspace(4) %before, align 4
  %next = getelementptr i32, ptr addrspace(1) %outputs, i64 1
  store i32 %fourth, ptr addrspace(1) %outputs, align 4
  store i32 %second, ptr addrspace(1) %next, align 4
  ret void
}
