; RUN: not compile -O0 %s | FileCheck %s
; CHECK: :5:1: error: in SPIR-V an initializer cannot lead back to its own variable
target triple = "spirv64"

@ring = addrspace(1) global ptr addrspace(1) @ring
