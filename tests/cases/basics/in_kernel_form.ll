; Written by hand in the kernel form, with no metadata: zeroes the negative elements.
define spir_kernel void @in_kernel_form(ptr addrspace(1) %xs) {
  %id = call i64 @ks.global_id.x()
  %at = getelementptr i32, ptr addrspace(1) %xs, i64 %id
  %x = load i32, ptr addrspace(1) %at
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %clear, label %done
clear:
  store i32 0, ptr addrspace(1) %at
  br label %done
done:
  ret void
}

declare i64 @ks.global_id.x()
