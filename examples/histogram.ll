; Counts bytes in LDS, and then adds each workgroup's counts to the totals.
target triple = "amdgcn-amd-amdhsa"

@counts = internal addrspace(3) global [64 x i32] poison

define amdgpu_kernel void @histogram(ptr addrspace(1) noalias %bytes, ptr addrspace(1) noalias %totals, i32 %length) "amdgpu-flat-work-group-size"="64,64" !reqd_work_group_size !0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) @counts, i32 %item
  store i32 0, ptr addrspace(3) %own
  call void @synchronize()
  br label %test

test:
  %at = phi i32 [ %item, %entry ], [ %next, %count ]
  %is_inside = icmp ult i32 %at, %length
  br i1 %is_inside, label %count, label %done

count:
  %from = getelementptr i8, ptr addrspace(1) %bytes, i32 %at
  %byte = load i8, ptr addrspace(1) %from
  %bin = lshr i8 %byte, 2
  %counter = getelementptr i32, ptr addrspace(3) @counts, i8 %bin
  %before = atomicrmw add ptr addrspace(3) %counter, i32 1 syncscope("workgroup") monotonic
  %next = add i32 %at, 64
  br label %test

done:
  call void @synchronize()
  %found = load i32, ptr addrspace(3) %own
  %total = getelementptr i32, ptr addrspace(1) %totals, i32 %item
  %earlier = atomicrmw add ptr addrspace(1) %total, i32 %found syncscope("agent") monotonic
  ret void
}

define internal void @synchronize() convergent {
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

!0 = !{i32 64, i32 1, i32 1}
