; RUN: not llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 %s -o - | FileCheck %s

; The stack pointer is `s32`.
; CHECK: an operand of inline assembly does not fit its registers
define void @clobbers() {
  call void asm sideeffect "s_mov_b32 s32, 0", "~{s[28:35]}"()
  ret void
}
