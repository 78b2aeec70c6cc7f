; Nine blocks of a matrix product. Their 288 sums are more than gfx942 has VGPRs for.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @wide_product(ptr addrspace(1) noalias %rows, ptr addrspace(1) noalias %out, i32 %depth) "amdgpu-flat-work-group-size"="64,64" {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %step

step:
  %k = phi i32 [ 0, %entry ], [ %next, %step ]
  %sum0 = phi <32 x float> [ zeroinitializer, %entry ], [ %more0, %step ]
  %sum1 = phi <32 x float> [ zeroinitializer, %entry ], [ %more1, %step ]
  %sum2 = phi <32 x float> [ zeroinitializer, %entry ], [ %more2, %step ]
  %sum3 = phi <32 x float> [ zeroinitializer, %entry ], [ %more3, %step ]
  %sum4 = phi <32 x float> [ zeroinitializer, %entry ], [ %more4, %step ]
  %sum5 = phi <32 x float> [ zeroinitializer, %entry ], [ %more5, %step ]
  %sum6 = phi <32 x float> [ zeroinitializer, %entry ], [ %more6, %step ]
  %sum7 = phi <32 x float> [ zeroinitializer, %entry ], [ %more7, %step ]
  %sum8 = phi <32 x float> [ zeroinitializer, %entry ], [ %more8, %step ]
  %index = add i32 %k, %lane
  %row = getelementptr <4 x float>, ptr addrspace(1) %rows, i32 %index
  %factors = load <4 x float>, ptr addrspace(1) %row
  %f0 = extractelement <4 x float> %factors, i32 0
  %f1 = extractelement <4 x float> %factors, i32 1
  %f2 = extractelement <4 x float> %factors, i32 2
  %f3 = extractelement <4 x float> %factors, i32 3
  %more0 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f0, float %f1, <32 x float> %sum0, i32 0, i32 0, i32 0)
  %more1 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f1, float %f1, <32 x float> %sum1, i32 0, i32 0, i32 0)
  %more2 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f2, float %f1, <32 x float> %sum2, i32 0, i32 0, i32 0)
  %more3 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f0, float %f2, <32 x float> %sum3, i32 0, i32 0, i32 0)
  %more4 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f1, float %f2, <32 x float> %sum4, i32 0, i32 0, i32 0)
  %more5 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f2, float %f2, <32 x float> %sum5, i32 0, i32 0, i32 0)
  %more6 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f0, float %f3, <32 x float> %sum6, i32 0, i32 0, i32 0)
  %more7 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f1, float %f3, <32 x float> %sum7, i32 0, i32 0, i32 0)
  %more8 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %f2, float %f3, <32 x float> %sum8, i32 0, i32 0, i32 0)
  %next = add i32 %k, 1
  %goes_on = icmp ult i32 %next, %depth
  br i1 %goes_on, label %step, label %done

done:
  %to0 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 0
  store <32 x float> %more0, ptr addrspace(1) %to0, align 16
  %to1 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 1
  store <32 x float> %more1, ptr addrspace(1) %to1, align 16
  %to2 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 2
  store <32 x float> %more2, ptr addrspace(1) %to2, align 16
  %to3 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 3
  store <32 x float> %more3, ptr addrspace(1) %to3, align 16
  %to4 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 4
  store <32 x float> %more4, ptr addrspace(1) %to4, align 16
  %to5 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 5
  store <32 x float> %more5, ptr addrspace(1) %to5, align 16
  %to6 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 6
  store <32 x float> %more6, ptr addrspace(1) %to6, align 16
  %to7 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 7
  store <32 x float> %more7, ptr addrspace(1) %to7, align 16
  %to8 = getelementptr [9 x <32 x float>], ptr addrspace(1) %out, i32 %lane, i32 8
  store <32 x float> %more8, ptr addrspace(1) %to8, align 16
  ret void
}
