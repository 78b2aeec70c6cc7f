; Adds up an array: shuffles within each warp, shared memory between warps, one atomic a block.
; Launch it with 256 threads a block.
target triple = "nvptx64-nvidia-cuda"

@warp_sums = internal addrspace(3) global [8 x i32] undef

define internal i32 @warp_sum(i32 %own) convergent {
entry:
  br label %step

step:
  %distance = phi i32 [ 16, %entry ], [ %half, %step ]
  %sum = phi i32 [ %own, %entry ], [ %both, %step ]
  %other = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %sum, i32 %distance, i32 31)
  %both = add i32 %sum, %other
  %half = lshr i32 %distance, 1
  %again = icmp ne i32 %half, 0
  br i1 %again, label %step, label %done

done:
  ret i32 %both
}

define ptx_kernel void @block_sum(ptr %numbers, ptr %total) "nvvm.reqntid"="256" {
entry:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = shl i32 %block, 8
  %i = add i32 %first, %thread
  %at = getelementptr inbounds i32, ptr %numbers, i32 %i
  %number = load i32, ptr %at
  %of_warp = call i32 @warp_sum(i32 %number)
  %sums = addrspacecast ptr addrspace(3) @warp_sums to ptr
  %lane = and i32 %thread, 31
  %leads_warp = icmp eq i32 %lane, 0
  br i1 %leads_warp, label %publish, label %wait

publish:
  %warp = lshr i32 %thread, 5
  %slot = getelementptr inbounds i32, ptr %sums, i32 %warp
  store i32 %of_warp, ptr %slot
  br label %wait

wait:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %leads_block = icmp eq i32 %thread, 0
  br i1 %leads_block, label %gather, label %done

gather:
  %k = phi i32 [ 0, %wait ], [ %next, %gather ]
  %sum = phi i32 [ 0, %wait ], [ %more, %gather ]
  %part.at = getelementptr inbounds i32, ptr %sums, i32 %k
  %part = load i32, ptr %part.at
  %more = add i32 %sum, %part
  %next = add nuw i32 %k, 1
  %again = icmp ult i32 %next, 8
  br i1 %again, label %gather, label %report

report:
  %old = atomicrmw add ptr %total, i32 %more syncscope("device") monotonic
  br label %done

done:
  ret void
}
