; NVPTX's windows.
target triple = "nvptx64-nvidia-cuda"

;; proved: an access through a generic pointer is one in its window
define void @src(ptr addrspace(3) noundef %p) {
  %g = addrspacecast ptr addrspace(3) %p to ptr
  store i32 1, ptr %g
  ret void
}
define void @tgt(ptr addrspace(3) noundef %p) {
  store i32 1, ptr addrspace(3) %p
  ret void
}

;; refuted: a generic pointer need not be global
define void @src(ptr noundef %p) {
  store i32 1, ptr %p
  ret void
}
define void @tgt(ptr noundef %p) {
  %g = addrspacecast ptr %p to ptr addrspace(1)
  store i32 1, ptr addrspace(1) %g
  ret void
}

;; proved: a cluster's pointer is in the cluster's window
define i1 @src(ptr addrspace(7) noundef %p) {
  %g = addrspacecast ptr addrspace(7) %p to ptr
  %r = call i1 @llvm.nvvm.isspacep.shared.cluster(ptr %g)
  ret i1 %r
}
define i1 @tgt(ptr addrspace(7) noundef %p) { ret i1 true }

;; refuted: a cluster's pointer may be in the block's own shared memory
define i1 @src(ptr addrspace(7) noundef %p) {
  %g = addrspacecast ptr addrspace(7) %p to ptr
  %r = call i1 @llvm.nvvm.isspacep.shared(ptr %g)
  ret i1 %r
}
define i1 @tgt(ptr addrspace(7) noundef %p) { ret i1 false }
