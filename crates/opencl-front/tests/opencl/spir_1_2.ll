; A module in the style of SPIR 1.2: images are pointers, samplers are integers, and the kernel's
; metadata is under !opencl.kernels.
target triple = "spir64-unknown-unknown"

%opencl.image2d_t = type opaque

define spir_func <4 x float> @corner(%opencl.image2d_t addrspace(1)* %image, i32 %sampler) noinline {
  %slot = alloca i32
  store i32 %sampler, i32* %slot
  %again = load i32, i32* %slot
  %texel = call spir_func <4 x float> @_Z11read_imagef11ocl_image2d11ocl_samplerDv2_i(%opencl.image2d_t addrspace(1)* %image, i32 %again, <2 x i32> zeroinitializer)
  ret <4 x float> %texel
}

define spir_kernel void @blend(%opencl.image2d_t addrspace(1)* %0, i32 %1, <4 x float> addrspace(1)* %2) {
  %first = call spir_func <4 x float> @corner(%opencl.image2d_t addrspace(1)* %0, i32 %1)
  %second = call spir_func <4 x float> @corner(%opencl.image2d_t addrspace(1)* %0, i32 18)
  %sum = fadd <4 x float> %first, %second
  store <4 x float> %sum, <4 x float> addrspace(1)* %2
  ret void
}

declare spir_func <4 x float> @_Z11read_imagef11ocl_image2d11ocl_samplerDv2_i(%opencl.image2d_t addrspace(1)*, i32, <2 x i32>)

!opencl.kernels = !{!0}
!0 = !{void (%opencl.image2d_t addrspace(1)*, i32, <4 x float> addrspace(1)*)* @blend, !1, !2, !3, !4}
!1 = !{!"kernel_arg_access_qual", !"read_only", !"none", !"none"}
!2 = !{!"kernel_arg_type", !"image2d_t", !"sampler_t", !"float4*"}
!3 = !{!"kernel_arg_name", !"picture", !"chosen", !"out"}
!4 = !{!"reqd_work_group_size", i32 8, i32 8, i32 1}
