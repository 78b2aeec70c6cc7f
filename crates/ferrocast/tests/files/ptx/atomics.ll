; The emulator runs one thread at a time, so only the text shows an ordering.
; RUN: llc -mtriple=nvptx64 -mcpu=sm_70 %s -o - | FileCheck %s
; RUN: llc -mtriple=nvptx64 -mcpu=sm_52 %s -o - | FileCheck %s --check-prefix=OLD

; CHECK-LABEL: sequential(
; CHECK: fence.sc.sys;
; CHECK-NEXT: atom.acquire.sys.global.add.u32
; OLD-LABEL: sequential(
; OLD: membar.sys;
; OLD-NEXT: atom.global.add.u32
; OLD-NEXT: membar.sys;
define void @sequential(ptr addrspace(1) %p) {
  %old = atomicrmw add ptr addrspace(1) %p, i32 1 seq_cst
  ret void
}

; CHECK-LABEL: relaxed(
; CHECK-NOT: fence
; CHECK: atom.relaxed.cta.shared.min.s32
; OLD-LABEL: relaxed(
; OLD-NOT: membar
; OLD: ret;
define void @relaxed(ptr addrspace(3) %p) {
  %old = atomicrmw min ptr addrspace(3) %p, i32 1 syncscope("block") monotonic
  ret void
}

; CHECK-LABEL: publish(
; CHECK: ld.acquire.gpu.b32
; CHECK-NEXT: st.release.gpu.b32
; OLD-LABEL: publish(
; OLD: ld.volatile.b32
; OLD-NEXT: membar.gl;
; OLD-NEXT: membar.gl;
; OLD-NEXT: st.volatile.b32
define void @publish(ptr %from, ptr %to) {
  %flag = load atomic i32, ptr %from syncscope("device") acquire, align 4
  store atomic i32 %flag, ptr %to syncscope("device") release, align 4
  ret void
}
