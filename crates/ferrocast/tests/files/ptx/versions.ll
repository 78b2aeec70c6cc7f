; The PTX version rises to what the code needs, unless it was chosen.
; RUN: llc -mtriple=nvptx64 -mcpu=sm_90a %s -o - | FileCheck %s
; RUN: not llc -mtriple=nvptx64 -mcpu=sm_90a -mattr=+ptx80 %s -o - | FileCheck %s --check-prefix=PINNED
; RUN: not llc -mtriple=nvptx64 -mcpu=sm_80 %s -o - | FileCheck %s --check-prefix=EARLY
; RUN: not llc -mtriple=nvptx64 -mcpu=sm_100 %s -o - | FileCheck %s --check-prefix=LATE
define ptx_kernel void @f() "nvvm.reqntid"="128,1,1" {
  call void @llvm.nvvm.fence.proxy.tensormap_generic.release.gpu()
  call void @llvm.nvvm.wgmma.fence.sync.aligned()
  ret void
}

; CHECK: .version 8.3
; CHECK-NEXT: .target sm_90a
; CHECK: .reqntid 128, 1, 1
; PINNED: versions.ll:7:3: error: {{.*}} needs +ptx83 or later, not +ptx80
; EARLY: versions.ll:7:3: error: {{.*}} needs sm_90 or later, not sm_80
; LATE: versions.ll:8:3: error: {{.*}} needs sm_90a, not sm_100
