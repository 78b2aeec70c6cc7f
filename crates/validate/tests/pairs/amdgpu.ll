; AMDGPU's 32-bit windows.
target triple = "amdgcn-amd-amdhsa"

;; proved: an object does not reach beyond its window
define i32 @src(ptr addrspace(3) noundef %p) {
  %g = addrspacecast ptr addrspace(3) %p to ptr
  %r = load i32, ptr %g
  ret i32 %r
}
define i32 @tgt(ptr addrspace(3) noundef %p) {
  %r = load i32, ptr addrspace(3) %p
  ret i32 %r
}

;; refuted: the access moves within its window
define i32 @src(ptr addrspace(3) noundef %p) {
  %g = addrspacecast ptr addrspace(3) %p to ptr
  %r = load i32, ptr %g
  ret i32 %r
}
define i32 @tgt(ptr addrspace(3) noundef %p) {
  %q = getelementptr i32, ptr addrspace(3) %p, i32 1
  %r = load i32, ptr addrspace(3) %q
  ret i32 %r
}

;; refuted: the window's address 0 is not null
define i1 @src(ptr addrspace(3) noundef %p) {
  %g = addrspacecast ptr addrspace(3) %p to ptr
  %r = icmp eq ptr %g, null
  ret i1 %r
}
define i1 @tgt(ptr addrspace(3) noundef %p) {
  %r = icmp eq ptr addrspace(3) %p, null
  ret i1 %r
}
