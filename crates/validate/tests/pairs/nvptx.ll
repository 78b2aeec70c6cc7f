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

;; undecided: an intrinsic with an odd parameter is unknown
declare i64 @llvm.nvvm.mulhi.ui(i32, {})
define i64 @src(i32 %x) {
  %r = call i64 @llvm.nvvm.mulhi.ui(i32 %x, {} poison)
  ret i64 %r
}
define i64 @tgt(i32 %x) {
  ret i64 0
}

;; undecided: so is one with an odd result
declare {i64,i8} @llvm.nvvm.mulhi.ui(i32, i32)
define i8 @src(i32 %x) {
  %r = call {i64,i8} @llvm.nvvm.mulhi.ui(i32 %x, i32 %x)
  %s = extractvalue {i64,i8} %r, 1
  ret i8 %s
}
define i8 @tgt(i32 %x) {
  ret i8 0
}
