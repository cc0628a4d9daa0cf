; kernelsmith run FILE --global 1 --local 1 --offset 0 --sub-group-size 8 --arg 0=bytes:noise.bin
; LLVM leaves this constant unfolded, and `sim` refused it.
define spir_kernel void @fuzz(ptr addrspace(1) "ks.name"="a" "ks.type"="uint" %a) {
  store i16 extractelement (<2 x i16> bitcast (<1 x float> splat (float 6.0e4) to <2 x i16>), i32 1), ptr addrspace(1) %a
  ret void
}
