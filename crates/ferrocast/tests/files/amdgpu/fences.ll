; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s --check-prefix=CDNA
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 %s -o - | FileCheck %s --check-prefix=RDNA

; CDNA-LABEL: publish:
; CDNA: global_store_dword
; CDNA: buffer_wbl2 sc1
; CDNA: s_waitcnt vmcnt(0)
; CDNA: global_store_dword {{.*}} sc1
; RDNA-LABEL: publish:
; RDNA: global_store_b32
; RDNA: s_waitcnt_vscnt null, 0{{$}}
; RDNA: global_store_b32
define void @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag) {
  store i32 7, ptr addrspace(1) %data
  store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") release, align 4
  ret void
}

; CDNA-LABEL: observe:
; CDNA: global_load_dword {{.*}} sc0 sc1
; CDNA-NEXT: s_waitcnt vmcnt(0)
; CDNA-NEXT: buffer_inv sc0 sc1
; RDNA-LABEL: observe:
; RDNA: global_load_b32 {{.*}} glc
; RDNA-NEXT: s_waitcnt vmcnt(0)
; RDNA-NEXT: buffer_gl1_inv
; RDNA-NEXT: buffer_gl0_inv
define i32 @observe(ptr addrspace(1) %flag) {
  %seen = load atomic i32, ptr addrspace(1) %flag acquire, align 4
  ret i32 %seen
}
