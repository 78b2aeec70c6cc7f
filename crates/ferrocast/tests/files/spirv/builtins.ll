; The builtins that the operation matrix does not run, and the other spellings.
; RUN: compile -O0 %s | FileCheck %s
; CHECK: OpCapability GroupNonUniformClustered
; CHECK: OpExtension "SPV_EXT_shader_atomic_float_add"
; CHECK: BuiltIn GlobalInvocationId
; CHECK: FPRoundingMode RTZ
; CHECK: SpecId 7
; CHECK: OpCompositeExtract {{.*}} 1
; CHECK: OpExtInst {{.*}} native_exp
; CHECK: OpExtInst {{.*}} frexp
; CHECK: OpConvertUToF
; CHECK: OpGroupNonUniformUMax {{.*}} ClusteredReduce
; CHECK: OpGroupFAdd {{.*}} ExclusiveScan
; CHECK: OpAtomicFAddEXT
; CHECK: OpGroupAsyncCopy
; CHECK: OpGroupWaitEvents
; CHECK: OpExtInst {{.*}} vstore_half_r {{.*}} RTP
; CHECK: OpImageRead {{.*}} ZeroExtend
; CHECK: OpExtInst {{.*}} printf
target triple = "spirv64-unknown-unknown"

@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
@format = internal addrspace(2) constant [7 x i8] c"%d %f\0A\00"

define spir_kernel void @all(ptr addrspace(1) %p, ptr addrspace(3) %tile, float %x, target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 0) %image) {
  %exponent = alloca i32
  %events = alloca target("spirv.Event")
  %row = load i64, ptr addrspace(4) getelementptr (i8, ptr addrspace(4) addrspacecast (ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId to ptr addrspace(4)), i64 8)
  %power = call float @_Z22__spirv_ocl_native_expf(float %x)
  %fraction = call float @_Z5frexpfPi(float %power, ptr %exponent)
  %real = call float @_Z17convert_float_rtzm(i64 %row)
  %tuned = call i32 @_Z20__spirv_SpecConstantii(i32 7, i32 42)
  %most = call i32 @_Z30sub_group_clustered_reduce_maxjj(i32 %tuned, i32 4)
  %before = call float @_Z29work_group_scan_exclusive_addf(float %real)
  %old = call float @_Z21__spirv_AtomicFAddEXTPU3AS1fiif(ptr addrspace(1) %p, i32 1, i32 0, float %before)
  %event = call target("spirv.Event") @_Z21async_work_group_copyPU3AS3Dv4_fPU3AS1KS_m9ocl_event(ptr addrspace(3) %tile, ptr addrspace(1) %p, i64 %row, target("spirv.Event") zeroinitializer)
  store target("spirv.Event") %event, ptr %events
  call void @_Z17wait_group_eventsiP9ocl_event(i32 1, ptr %events)
  call void @_Z15vstore_half_rtpfmPU3AS1Dh(float %fraction, i64 %row, ptr addrspace(1) %p)
  %texel = call <4 x i32> @_Z12read_imageui14ocl_image1d_roi(target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 0) %image, i32 %most)
  %red = extractelement <4 x i32> %texel, i32 0
  %status = call i32 (ptr addrspace(2), ...) @printf(ptr addrspace(2) @format, i32 %red, float %old)
  ret void
}

declare float @_Z22__spirv_ocl_native_expf(float)
declare float @_Z5frexpfPi(float, ptr)
declare float @_Z17convert_float_rtzm(i64)
declare i32 @_Z20__spirv_SpecConstantii(i32, i32)
declare i32 @_Z30sub_group_clustered_reduce_maxjj(i32, i32)
declare float @_Z29work_group_scan_exclusive_addf(float)
declare float @_Z21__spirv_AtomicFAddEXTPU3AS1fiif(ptr addrspace(1), i32, i32, float)
declare target("spirv.Event") @_Z21async_work_group_copyPU3AS3Dv4_fPU3AS1KS_m9ocl_event(ptr addrspace(3), ptr addrspace(1), i64, target("spirv.Event"))
declare void @_Z17wait_group_eventsiP9ocl_event(i32, ptr)
declare void @_Z15vstore_half_rtpfmPU3AS1Dh(float, i64, ptr addrspace(1))
declare <4 x i32> @_Z12read_imageui14ocl_image1d_roi(target("spirv.Image", void, 0, 0, 0, 0, 0, 0, 0), i32)
declare i32 @printf(ptr addrspace(2), ...)
