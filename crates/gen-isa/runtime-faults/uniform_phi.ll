; kernelsmith run FILE --global 45,1,1 --local 32,4,1 --offset 0,0,0 --sub-group-size 8 --arg 0=bytes:noise.bin --arg 1=bytes:noise.bin --arg 2=bytes:noise.bin --arg 3=bytes:noise.bin --arg 4=7 --arg 5=-1 --arg 6=-2147483697 --arg 7=-124
; On opencl: Mismatch: 20 bytes of `a` differ; byte 24592 is 0xe0, and 0xe1 on sim
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown"

define spir_kernel void @fuzz(ptr addrspace(1) noalias "ks.name"="a" "ks.type"="uint" %a, ptr addrspace(1) noalias "ks.name"="b" "ks.type"="uint" %b, ptr addrspace(1) noalias "ks.const" "ks.name"="input" "ks.type"="uint" %input, ptr addrspace(2) noalias "ks.const" "ks.name"="table" "ks.type"="uint" %table, i32 "ks.name"="small" "ks.type"="int" %small, i32 "ks.name"="edge" "ks.type"="int" %edge, i64 "ks.name"="long" "ks.type"="long" %long, i8 "ks.name"="byte" "ks.type"="char" %byte) #0 {
entry:
  %0 = call i64 @ks.global_id.x()
  %1 = trunc i64 %0 to i32
  %2 = and i32 %1, 4
  %3 = icmp eq i32 %2, 0
  br i1 %3, label %then, label %else

then:                                             ; preds = %entry
  %4 = and i32 %1, 3
  %5 = add nuw nsw i32 %4, 2
  br label %loop

loop:                                             ; preds = %body, %then
  %.03 = phi i32 [ 0, %then ], [ %18, %body ]
  %.02 = phi i32 [ 0, %then ], [ %19, %body ]
  %6 = icmp slt i32 %.02, %5
  br i1 %6, label %body, label %summary

body:                                             ; preds = %loop
  %7 = call i64 @ks.global_id.z()
  %8 = call i64 @ks.global_id.y()
  %9 = call i64 @ks.global_size.y()
  %10 = mul nsw i64 %7, %9
  %11 = add nsw i64 %10, %8
  %12 = call i64 @ks.global_size.x()
  %13 = mul nsw i64 %11, %12
  %14 = add nsw i64 %13, %0
  %15 = trunc i64 %14 to i32
  %16 = and i32 %15, 255
  %17 = mul i32 %.03, 31
  %18 = add i32 %17, %16
  %19 = add i32 %.02, 1
  br label %loop

else:                                             ; preds = %entry
  %20 = and i32 %1, 3
  %21 = add nuw nsw i32 %20, 2
  br label %loop1

loop1:                                            ; preds = %exit8, %else
  %.2 = phi i32 [ 0, %else ], [ %28, %exit8 ]
  %.01 = phi i32 [ 0, %else ], [ %29, %exit8 ]
  br label %loop5

loop5:                                            ; preds = %loop5, %loop1
  %.0 = phi i32 [ 0, %loop1 ], [ %22, %loop5 ]
  %22 = add i32 %.0, 1
  %23 = icmp slt i32 %22, 0
  br i1 %23, label %loop5, label %exit8

exit8:                                            ; preds = %loop5
  %24 = call i64 @ks.global_id.y()
  %25 = trunc i64 %24 to i8
  %26 = call i8 @llvm.uadd.sat.i8(i8 %25, i8 1)
  %27 = mul i32 %.2, 31
  %28 = add i32 %27, %22
  %29 = add i32 %.01, 1
  %30 = icmp slt i32 %29, %21
  br i1 %30, label %loop1, label %summary

summary:                                          ; preds = %exit8, %loop
  %.04 = phi i8 [ 0, %loop ], [ %26, %exit8 ]
  %.1 = phi i32 [ %.03, %loop ], [ %28, %exit8 ]
  %31 = zext i8 %.04 to i32
  %32 = mul i32 %.1, 31
  %33 = add i32 %32, %31
  %34 = getelementptr i8, ptr addrspace(1) %a, i64 24576
  %35 = call i64 @ks.global_id.z()
  %36 = call i64 @ks.global_id.y()
  %37 = call i64 @ks.global_size.y()
  %38 = mul nsw i64 %35, %37
  %39 = add nsw i64 %38, %36
  %40 = call i64 @ks.global_size.x()
  %41 = mul nsw i64 %39, %40
  %42 = getelementptr i32, ptr addrspace(1) %34, i64 %41
  %43 = getelementptr i32, ptr addrspace(1) %42, i64 %0
  store i32 %33, ptr addrspace(1) %43, align 4
  ret void
}

declare i64 @ks.global_id.x() #1

declare i64 @ks.global_id.z() #1

declare i64 @ks.global_id.y() #1

declare i64 @ks.global_size.y() #1

declare i64 @ks.global_size.x() #1

declare i8 @llvm.uadd.sat.i8(i8, i8) #2

attributes #0 = { convergent "uniform-work-group-size"="false" }
attributes #1 = { nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
