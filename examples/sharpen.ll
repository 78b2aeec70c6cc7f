; An OpenCL kernel: each pixel of an image moves away from the mean of its two neighbours in the row.
target triple = "spirv64-unknown-unknown"

define spir_kernel void @sharpen(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %in, target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1) %out, float %amount) {
  %column = call spir_func i64 @_Z13get_global_idj(i32 0)
  %row = call spir_func i64 @_Z13get_global_idj(i32 1)
  %x = trunc i64 %column to i32
  %y = trunc i64 %row to i32
  %width = call spir_func i32 @_Z15get_image_width14ocl_image2d_wo(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1) %out)
  %is_inside = icmp slt i32 %x, %width
  br i1 %is_inside, label %inside, label %done

inside:
  %partial = insertelement <2 x i32> poison, i32 %x, i32 0
  %here = insertelement <2 x i32> %partial, i32 %y, i32 1
  %before = add <2 x i32> %here, <i32 -1, i32 0>
  %after = add <2 x i32> %here, <i32 1, i32 0>
  ; CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST
  %sampler = call spir_func target("spirv.Sampler") @__translate_sampler_initializer(i32 18)
  %left = call spir_func <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %in, target("spirv.Sampler") %sampler, <2 x i32> %before)
  %own = call spir_func <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %in, target("spirv.Sampler") %sampler, <2 x i32> %here)
  %right = call spir_func <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0) %in, target("spirv.Sampler") %sampler, <2 x i32> %after)
  %sum = fadd <4 x float> %left, %right
  %mean = fmul <4 x float> %sum, splat (float 0.5)
  %sharp = call spir_func <4 x float> @_Z3mixDv4_fS_f(<4 x float> %mean, <4 x float> %own, float %amount)
  call spir_func void @_Z12write_imagef14ocl_image2d_woDv2_iDv4_f(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1) %out, <2 x i32> %here, <4 x float> %sharp)
  br label %done

done:
  ret void
}

declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func i32 @_Z15get_image_width14ocl_image2d_wo(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1))
declare spir_func target("spirv.Sampler") @__translate_sampler_initializer(i32)
declare spir_func <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0), target("spirv.Sampler"), <2 x i32>)
declare spir_func <4 x float> @_Z3mixDv4_fS_f(<4 x float>, <4 x float>, float)
declare spir_func void @_Z12write_imagef14ocl_image2d_woDv2_iDv4_f(target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 1), <2 x i32>, <4 x float>)
